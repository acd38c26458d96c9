"""From what was asked for to a target, refusing early whatever would fail an hour into the build."""

from dataclasses import dataclass

from pipeline.build.doctor import examine, require_healthy
from pipeline.build.runtime.support import describe_support
from pipeline.build.target import BuildTarget
from pipeline.project.fork_yaml import Line
from pipeline.project.loading import TORCH, Project
from pipeline.support.console import say
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.offline import offline_folder
from pipeline.support.versions import major_minor
from pipeline.toolchain import Toolchain, provider_of


@dataclass(frozen=True)
class Request:
    line_name: str
    line: Line
    archs: tuple[str, ...]
    toolchain: str | None = None  # the line's by default
    profile: str = "release"
    python: str | None = None  # major.minor, or an interpreter on the host
    unpatched: bool = False
    companions: tuple[str, ...] = ()

    @property
    def toolchain_name(self) -> str:
        return self.toolchain or self.line.toolchain


def check_request(project: Project, request: Request) -> None:
    """All that can be refused before anything is downloaded."""
    provider, profile = provider_of(project, request.toolchain_name), project.profile(request.profile)
    if project.package != TORCH:
        raise BadInput(
            f"{project.package} is compiled only against a torch wheel.",
            f"Run `torchfork build --line {project.torch_line_name(request.line_name)} "
            f"--companion {project.package}`.",
        )
    if not request.line.buildable:
        problem = f"Line {request.line_name} cannot be built. {request.line.note}"
        raise BadInput(problem.strip(), "Choose another with --line.")
    if request.line.network and offline_folder():
        raise BadInput(
            f"Line {request.line_name} has `network: true`, so it cannot be built offline.",
            "Unset TORCHFORK_OFFLINE, or give the build its files and take that key out.",
        )
    require_healthy(examine(request.line, provider, profile))


def resolve_target(project: Project, request: Request) -> BuildTarget:
    """Provisions the toolchain if need be."""
    provider = provider_of(project, request.toolchain_name)
    toolchain = provider.require().with_python(request.python)
    python = major_minor(toolchain.python_version())
    if waived := [feature for feature in request.line.features if feature in provider.spec.lacks]:
        say(f"Toolchain {provider.name} builds without {', '.join(waived)}")
    profile = project.profile(request.profile)
    target = BuildTarget(
        request.line_name,
        request.line,
        toolchain,
        python,
        request.archs,
        request.profile,
        profile,
        request.unpatched,
        tuple(feature for feature in request.line.features if feature not in waived),
        project.partial,
        ships_runtime=provider.ships_runtime,
    )
    toolchain.require_build_tools(target.settings.get("CXX", ""))
    _require_compiler_knows(toolchain, target.archs)
    if toolchain.sdk:
        say(f"The wheel will require {', '.join(toolchain.sdk.requirements(target.archs))}")
    for line in describe_support(toolchain, target.archs):
        say(line)
    return target


def _require_compiler_knows(toolchain: Toolchain, archs: tuple[str, ...]) -> None:
    hipcc = toolchain.hipcc
    targets = [f"--offload-arch={arch}" for arch in archs]
    probe = toolchain.inspect(hipcc, *targets, "-nogpuinc", "-fsyntax-only", "-x", "hip", "/dev/null")
    if probe.code and any(arch in probe.output for arch in archs):
        raise BadInput(
            f"ROCm {toolchain.rocm_version} cannot compile for {', '.join(archs)}:\n{probe.tail}",
            "Choose another --arch, or a newer toolchain.",
        )
    if probe.code:
        raise MachineLacks(
            f"{hipcc} does not work:\n{probe.tail}", "Repair that ROCm, or choose another toolchain."
        )
