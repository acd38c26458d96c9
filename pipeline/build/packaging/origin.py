"""The provenance of a wheel that is being built."""

from msgspec.structs import replace

from pipeline.build.workspace import Workspace
from pipeline.fork.selection import patch_name
from pipeline.fork.series import Fork
from pipeline.patching.land.results import Status
from pipeline.project.fork_yaml import Source
from pipeline.project.loading import Project
from pipeline.support.files import sha256_of
from pipeline.support.privacy import portable_location
from pipeline.wheel.provenance import PatchFate, Provenance

_OFF = ("0", "OFF", "FALSE", "NO", "N")


def provenance_of(project: Project, fork: Fork, workspace: Workspace) -> Provenance:
    target = workspace.target
    choices = {choice.name: choice for choice in fork.series}
    fates = tuple(
        PatchFate(
            patch.name,
            patch.status.value,
            patch.reason,
            sha256_of(choices[patch_name(patch.name)].file),
        )
        for patch in fork.patches
    )
    in_wheel = {patch.name.partition("/")[0] for patch in fork.patches if patch.status != Status.SKIPPED}
    source = fork.base.source
    switches = {name: value for name, value in target.settings.items() if name.startswith("USE_")}
    return Provenance(
        line=fork.line_name,
        commit=fork.require_commit(),
        toolchain=target.toolchain.name,
        archs=target.archs,
        package=project.package,
        torch=fork.line.torch,
        built_against=target.torch.identity if target.torch else None,
        revision=fork.line.revision,
        source=public_source(source, project),
        base=fork.base.commit,
        submodules=dict(fork.submodules),
        after_hipify=fork.after_hipify,
        sets={name: each.version for name, each in project.sets.items() if name in in_wheel},
        patches=fates,
        unpatched=target.unpatched,
        partial=target.partial,
        rocm=target.toolchain.rocm_version,
        toolchain_packages=target.toolchain.packages,
        python=target.python,
        profile=target.profile_name,
        optimised=target.profile.optimise,
        network=target.line.network,
        arch_subsets=workspace.arch_subsets(),
        features=workspace.configured_features(),
        features_off=tuple(
            sorted(name for name, value in switches.items() if value.upper() in _OFF and name != "USE_CCACHE")
        ),
    )


def public_source(source: Source, project: Project) -> Source:
    git, tarball = (
        portable_location(each, project.root, or_name=True) for each in (source.git, source.tarball)
    )
    return replace(source, git=git, tarball=tarball)
