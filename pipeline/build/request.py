"""From what was asked for to a target, refusing early whatever would fail an hour into the build."""

import shutil
from dataclasses import dataclass, replace

from pipeline.build.doctor import examine, require_healthy
from pipeline.build.target import Target
from pipeline.config.fork import Line
from pipeline.config.project import Project
from pipeline.errors import BadInput, MachineLacks
from pipeline.toolchain import Toolchain, require_toolchain


@dataclass(frozen=True)
class Request:
    line_name: str
    line: Line
    archs: tuple[str, ...]
    toolchain: str | None = None  # the line's by default
    profile: str = "release"
    python: str | None = None  # major.minor, or an interpreter on the host
    unpatched: bool = False

    @property
    def toolchain_name(self) -> str:
        return self.toolchain or self.line.toolchain


def check_request(project: Project, request: Request) -> None:
    """All that can be refused before anything is downloaded."""
    spec, profile = project.toolchain(request.toolchain_name), project.profile(request.profile)
    if not request.line.buildable:
        problem = f"Line {request.line_name} cannot be built. {request.line.note}"
        raise BadInput(problem.strip(), "Choose another with --line.")
    require_healthy(examine(request.line, request.toolchain_name, spec, profile))


def resolve_target(project: Project, request: Request) -> Target:
    """Provisions the toolchain if need be."""
    toolchain = require_toolchain(request.toolchain_name, project.toolchain(request.toolchain_name))
    toolchain, python = _with_python(toolchain, request.python)
    profile = project.profile(request.profile)
    target = Target(
        request.line_name,
        request.line,
        toolchain,
        python,
        request.archs,
        request.profile,
        profile,
        request.unpatched,
    )
    _require_compiler_knows(toolchain, target.archs)
    return target


def _with_python(toolchain: Toolchain, wanted: str | None) -> tuple[Toolchain, str]:
    version = _python_version(toolchain)
    if wanted in (None, version):
        return toolchain, version
    found = None if toolchain.root else shutil.which(f"python{wanted}") or shutil.which(str(wanted))
    if not found:
        raise MachineLacks(
            f"Toolchain {toolchain.name} has Python {version}, and no {wanted}.",
            "Leave --python out, or put that interpreter on the PATH and use `--toolchain host`.",
        )
    toolchain = replace(toolchain, python=found)
    return toolchain, _python_version(toolchain)


def _python_version(toolchain: Toolchain) -> str:
    script = "import sys; print(*sys.version_info[:2], sep='.')"
    return toolchain.run([toolchain.python, "-IS", "-c", script]).output.strip()


def _require_compiler_knows(toolchain: Toolchain, archs: tuple[str, ...]) -> None:
    hipcc = f"{toolchain.env['ROCM_PATH']}/bin/hipcc"
    targets = [f"--offload-arch={arch}" for arch in archs]
    probe = toolchain.run(
        [hipcc, *targets, "-nogpuinc", "-fsyntax-only", "-x", "hip", "/dev/null"], check=False
    )
    if probe.code and any(arch in probe.output for arch in archs):
        raise BadInput(
            f"ROCm {toolchain.rocm_version} cannot compile for {', '.join(archs)}:\n{probe.tail}",
            "Choose another --arch, or a newer toolchain.",
        )
    if probe.code:
        raise MachineLacks(
            f"{hipcc} does not work:\n{probe.tail}", "Repair that ROCm, or choose another toolchain."
        )
