"""Where a companion's build differs from torch's: its version, its settings, and torch in its environment."""

from dataclasses import dataclass, fields, replace

from packaging.version import Version

from pipeline.build.costs import NO_RECORD, Costs
from pipeline.build.target import DEFAULT_SETTINGS, BuildTarget, TorchWheel
from pipeline.build.workspace import Workspace
from pipeline.project.fork_yaml import CompanionLine
from pipeline.project.loading import Project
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
        same = cls(**{each.name: getattr(target, each.name) for each in fields(target)})
        return replace(same, line_name=name, line=line, toolchain=toolchain, torch=torch)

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

    def prepare(self, repo: Repository, commit: str, fork_commit: str) -> None:
        self.empty()
        self.check_out(repo, commit, fork_commit)

    def costs(self) -> Costs:
        return NO_RECORD

    def configured_features(self) -> tuple[str, ...]:
        return ()

    def tool_settings(self) -> dict[str, str]:
        """Scripts, since PyTorch takes the first word of CXX for the compiler."""
        scripts = {"CC": "cc", "CXX": "c++", "PYTORCH_NVCC": "hipcc"}
        return {variable: str(self.hook.with_name(name)) for variable, name in scripts.items()}
