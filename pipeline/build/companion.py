"""Where a companion's build differs from torch's: its version, its settings, and torch in its environment."""

import shlex
import shutil
from dataclasses import dataclass, replace

from packaging.version import Version

from pipeline.build.costs import NO_RECORD, Costs
from pipeline.build.target import DEFAULT_SETTINGS, BuildTarget, TorchWheel
from pipeline.build.tools import ccache_settings
from pipeline.build.workspace import Workspace
from pipeline.project.fork_yaml import CompanionLine
from pipeline.project.loading import Project
from pipeline.support.files import write_atomically
from pipeline.support.git import Repository
from pipeline.toolchain import provider_of


@dataclass(frozen=True)
class CompanionTarget(BuildTarget):
    line: CompanionLine

    @classmethod
    def beside(cls, project: Project, target: BuildTarget, torch: TorchWheel) -> "CompanionTarget":
        """For the same toolchain, Python and GPUs. `project` is the companion's."""
        name = project.own_line_name(target.line_name)
        line = project.line(name)
        assert isinstance(line, CompanionLine)
        toolchain = provider_of(project, target.toolchain.name).extended(target.toolchain, line.packages)
        return replace(cls(**vars(target)), line_name=name, line=line, toolchain=toolchain, torch=torch)

    @property
    def version(self) -> str:
        """torch's local version, followed by the companion's own revision from the second on."""
        assert self.torch
        revision = f".{self.line.revision}" * (self.line.revision > 1)
        return f"{Version(self.line.torch).public}+{Version(self.torch.identity.version).local}{revision}"

    @property
    def requirements(self) -> list[str]:
        assert self.torch
        return [*self.line.requirements, f"torch=={self.torch.identity.version}"]

    @property
    def build_requirements(self) -> tuple[str, ...]:
        return self.line.build_requirements

    @property
    def settings(self) -> dict[str, str]:
        assert self.torch
        return {
            **DEFAULT_SETTINGS,
            **self.toolchain.env,
            **self.line.env,
            "PYTORCH_ROCM_ARCH": ";".join(self.archs),
            "PYTORCH_VERSION": self.torch.identity.version,
            "BUILD_VERSION": self.version,
        }


class CompanionWorkspace(Workspace):
    """Each build starts on a clean tree, and ccache makes that cheap.

    An extension writes its HIP copies among its sources and finds them by globs, and PyTorch's rule for
    hipcc tracks no headers. A kept tree could therefore ship stale code.
    """

    def prepare(self, repo: Repository, commit: str, fork_commit: str) -> str:
        shutil.rmtree(self.tree, ignore_errors=True)
        (self.folder / "index").unlink(missing_ok=True)
        self.check_out(repo, commit, fork_commit)
        return ""

    def costs(self) -> Costs:
        return NO_RECORD

    def configured_features(self) -> tuple[str, ...]:
        return ()

    def tool_settings(self) -> dict[str, str]:
        cache = ccache_settings(self.target, self.folder) if self.accelerate else {}
        if not cache:
            return {}
        settings = self.target.settings
        return cache | {
            "CC": self._cached("cc", settings.get("CC", "cc")),
            "CXX": self._cached("c++", settings.get("CXX", "c++")),
            "PYTORCH_NVCC": self._cached("hipcc", shlex.quote(self.target.toolchain.hipcc)),
        }

    def _cached(self, name: str, compiler: str) -> str:
        """A script, since PyTorch takes the first word of CXX for the compiler."""
        script = self.folder / "tools" / name
        write_atomically(script, f'#!/bin/sh\nexec ccache {compiler} "$@"\n')
        script.chmod(0o755)
        return str(script)
