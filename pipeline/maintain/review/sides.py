"""What `diff` compares: a wheel, or a line as the project has it now or had it at a commit."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from pipeline.checks.declared import FILE_NAME, read_checks
from pipeline.fork.selection import choose_series, patch_name
from pipeline.fork.series import Fork, make_fork
from pipeline.fork.source import fetch_base, shared_repository
from pipeline.maintain.review.interdiff import Span
from pipeline.project.fork_yaml import Source
from pipeline.project.loading import Project
from pipeline.suites.suite import read_known_failures
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.files import files_under, sha256_of
from pipeline.support.folders import scratch_folder
from pipeline.support.git import Repository
from pipeline.support.trees import sync_folder
from pipeline.wheel.provenance import PatchFate, Provenance

_WHEEL_SETTINGS = "toolchain rocm python archs profile optimised features features_off external_libraries"


@dataclass(frozen=True)
class Side:
    label: str
    line: str = ""  # empty where nothing is known of its series
    version: str = ""  # upstream's
    revision: int | None = None  # None where it has only a part of its series
    source: Source | None = None
    base: str = ""
    fates: Mapping[str, PatchFate] = field(default_factory=dict)
    sets: Mapping[str, int] = field(default_factory=dict)
    # By kind and name, as JSON's types. A kind is compared only where both sides have it.
    facts: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    spans: Mapping[str, Span] = field(default_factory=dict)  # of the patches whose commits are at hand
    no_source: str = ""  # why some are not
    wheel: Path | None = None
    project: Project | None = None
    fork: Fork | None = None


def project_at(project: Project, revision: str, stack: ExitStack) -> Project:
    """A copy, which lasts as long as `stack`."""
    try:
        repo = Repository.open(project.root)
        inside = project.root.resolve().relative_to(Path(str(repo.api.working_tree_dir)).resolve())
        commit = repo.resolve(revision)
    except BadInput as error:
        raise BadInput(
            f"{revision!r} is no wheel, line or commit of the project.",
            f"The lines are: {', '.join(project.config.lines)}.",
        ) from error
    if repo.read(f"{commit}:{inside / 'fork.yaml'}") is None:
        raise BadInput(f"{revision} has no {inside / 'fork.yaml'}.", "Give a later commit.")
    folder = stack.enter_context(scratch_folder("diff"))
    sync_folder(repo, commit, folder / "tree", folder / "index")
    return Project.load(folder / "tree" / inside)


def side_of_wheel(path: Path, stated: Provenance | None) -> Side:
    side = side_of_provenance(path.name, stated) if stated else Side(path.name)
    return replace(side, wheel=path)


def side_of_provenance(label: str, stated: Provenance) -> Side:
    repo, landed = shared_repository(), [fate for fate in stated.patches if fate.landed]
    is_here = repo.find(stated.commit) and stated.base and repo.find(stated.base)
    commits = repo.text("rev-list", "--reverse", stated.commit, f"^{stated.base}").split() if is_here else []
    # The counts differ where patches lie in submodules or follow hipify, and the wheel does not say which.
    spans = (
        _spans(zip((fate.name for fate in landed), commits, strict=True))
        if len(commits) == len(landed)
        else {}
    )
    settings = {name: msgspec.to_builtins(getattr(stated, name)) for name in _WHEEL_SETTINGS.split()}
    return Side(
        label,
        stated.line,
        stated.torch,
        None if stated.partial or stated.unpatched else stated.revision,
        stated.source,
        stated.base,
        # A file of several commits counts as there if any of them is.
        {patch_name(fate.name): fate for fate in (*stated.patches, *landed)},
        stated.sets,
        {"wheel": settings},
        spans,
        f"the commits of {label} are not at hand",
    )


def side_of_line(label: str, project: Project, name: str) -> Side:
    """A patch that `set.yaml` gives the line counts as applied, until `landed` knows more."""
    line = project.line(name)
    fates = {
        each.name: PatchFate(
            each.name,
            "applied" if each.verdict == "land" else each.verdict,
            each.reason,
            sha256_of(each.file),
        )
        for each in choose_series(project, line.torch, line.source.kind)
    }
    facts = {
        "checks": dict(_checks(project)),
        "known_failures": dict(_known_failures(project)),
        "settings": dict(_settings(project, name)),
    }
    sets = {name: each.version for name, each in project.sets.items()}
    return Side(label, name, line.torch, line.revision, line.source, "", fates, sets, facts, project=project)


def landed(side: Side, root: Path) -> Side:
    """With its fork, if its source can be had. A source's path starts from `root`, and not from a copy."""
    if not (side.project and side.source):
        return side
    try:
        return with_fork(
            side, make_fork(side.project, side.line, base=fetch_base(side.source, root), keep_going=True)
        )
    except (BadInput, MachineLacks) as error:
        return replace(side, no_source=f"{side.label} could not be landed: {error.problem}")


def with_fork(side: Side, fork: Fork) -> Side:
    spans = _spans((each.name, each.commit) for each in fork.patches if each.commit)
    taken = {patch_name(each.name): each for each in fork.patches if each.status == "upstreamed"}
    fates = {
        name: PatchFate(name, "upstreamed", taken[name].reason, fate.sha256)
        if name in taken and name not in spans
        else fate
        for name, fate in side.fates.items()
    }
    unlanded = f"not every patch of {side.label} lands"
    return replace(side, base=fork.base.commit, fates=fates, spans=spans, no_source=unlanded, fork=fork)


def _spans(commits: Iterable[tuple[str, str]]) -> dict[str, Span]:
    spans: dict[str, Span] = {}
    for change, commit in commits:
        spans[patch_name(change)] = (spans.get(patch_name(change), (f"{commit}^",))[0], commit)
    return spans


def _checks(project: Project) -> Iterator[tuple[str, object]]:
    """With the scripts and probes that they run."""
    for name in project.sets:
        yield from ((f"{name}/{each.name}", msgspec.to_builtins(each)) for each in read_checks(project, name))
    series = {project.set_folder(name) / e.file for name, each in project.sets.items() for e in each.patches}
    for file in files_under(project.root / "patches"):
        if file not in series and file.suffix != ".patch" and file.name not in ("set.yaml", FILE_NAME):
            yield _text_of(file, project.root)


def _known_failures(project: Project) -> Iterator[tuple[str, object]]:
    by_test: dict[str, list[object]] = {}
    for failure in read_known_failures(project.root):
        stated = {
            key: value for key, value in msgspec.to_builtins(failure).items() if value and key != "test"
        }
        for test in failure.tests:
            by_test.setdefault(test, []).append(stated)
    yield from by_test.items()


def _settings(project: Project, line_name: str) -> Iterator[tuple[str, object]]:
    config = msgspec.to_builtins(project.config)
    yield (
        "line",
        {k: v for k, v in config["lines"][line_name].items() if k not in ("torch", "version")},
    )
    yield from ((key, config[key]) for key in ("sets", "default_line", "matrix", "release", "bot"))
    for kind in ("toolchain", "profile", "suite", "device"):
        yield from ((f"{kind} {name}", value) for name, value in config[f"{kind}s"].items())
    for name, each in project.sets.items():
        yield f"set {name}", {k: v for k, v in msgspec.to_builtins(each).items() if k != "patches"}
    for name, toolchain in project.config.toolchains.items():
        if toolchain.debian and toolchain.debian.lock:
            lock = project.package_lock(toolchain)
            locked = chain(lock.packages, *lock.suites.values())
            yield f"lock of {name}", [f"{each.name} {each.version} {each.sha256[:12]}" for each in locked]
    tests = (file for file in files_under(project.root / "suites") if file.name != "known-failures.yaml")
    yield from (_text_of(file, project.root) for file in tests)


def _text_of(file: Path, root: Path) -> tuple[str, object]:
    content = file.read_bytes()
    lines = [sha256_of(file)] if b"\0" in content else content.decode(errors="replace").splitlines()
    return str(file.relative_to(root)), lines
