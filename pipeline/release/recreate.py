"""From a wheel's provenance back to what builds it again."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from pipeline.build.packaging.origin import public_source
from pipeline.build.request import Request
from pipeline.fork.selection import patch_name
from pipeline.fork.series import Fork, make_fork
from pipeline.project.loading import Project
from pipeline.support.console import say, warn
from pipeline.support.errors import BadInput
from pipeline.support.files import sha256_of
from pipeline.toolchain import provider_of
from pipeline.wheel.archive import read_provenance
from pipeline.wheel.provenance import Provenance

_GO_BACK = "Check out the project as it was when that wheel was built."


def request_from_wheel(project: Project, path: Path) -> Request:
    """Its fork has been made again, and has the wheel's commit id."""
    stated = read_provenance(path)
    if not stated or not stated.source:
        raise BadInput(f"{path.name} does not say where it came from.", "Give a wheel that torchfork built.")
    if stated.built_against:
        raise BadInput(
            f"{path.name} is a companion.",
            f"Give {stated.built_against.file}, with --companion {stated.package}.",
        )
    if stated.line not in project.config.lines:
        raise BadInput(f"{path.name} is of line {stated.line}, which fork.yaml lacks.", _GO_BACK)
    source, own = stated.source, project.line(stated.line).source
    public = public_source(own, project)
    if (public.git, public.tarball) == (source.git, source.tarball):  # the project has the whole address
        source = replace(source, git=own.git, tarball=own.tarball)
    if source.git:  # a branch may have moved since
        source = replace(source, ref=stated.base)
    line = replace(project.line(stated.line), source=source, torch=stated.torch, revision=stated.revision)
    fork = make_fork(project, stated.line, line, stated.unpatched)
    if fork.series_key != stated.series:
        missing = list(_missing_inputs(stated, fork)) or ["the same patches land in another order or way"]
        heading = f"Fork commit {stated.commit} cannot be made again:"
        raise BadInput("\n  ".join([heading, *missing]), _GO_BACK)
    say(f"Made fork commit {stated.commit} again")
    toolchain = provider_of(project, stated.toolchain).find()
    if toolchain and (gone := set(stated.toolchain_packages) - set(toolchain.packages)):
        warn(f"the toolchain now differs in {', '.join(sorted(package.name for package in gone))}")
    return Request(
        stated.line, line, stated.archs, stated.toolchain, stated.profile, stated.python, stated.unpatched
    )


def _missing_inputs(stated: Provenance, fork: Fork) -> Iterator[str]:
    if fork.base.commit != stated.base:
        yield f"its source gives base {fork.base.commit}, not {stated.base}"
    then = {patch_name(fate.name): fate.sha256 for fate in stated.patches if fate.landed}
    now = {choice.name: sha256_of(choice.file) for choice in fork.series if choice.verdict == "land"}
    for name, sha256 in then.items():
        if now.get(name) != sha256:
            state = "has changed" if name in now else "is missing"
            version = stated.sets.get(name.partition("/")[0])
            yield f"patch {name} {state}: the wheel has sha256 {sha256[:12]}, from the set's v{version}"
    tried = {patch_name(fate.name) for fate in stated.patches if fate.status != "skipped"}
    yield from (f"patch {name} is not in the wheel" for name in now if name not in tried)
