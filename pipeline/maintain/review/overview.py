"""Which patch is in which line: the table of `status` and of the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pipeline.fork.selection import SeriesEntry, choose_series
from pipeline.fork.series import Fork, make_fork
from pipeline.fork.source import is_at_hand
from pipeline.maintain.forks import by_patch
from pipeline.patching.land.results import PatchResult, Status
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput, MachineLacks

NOT_TRIED = "not-tried"

# A set or a file of several commits shows the first of these that it has.
_PRECEDENCE = (Status.CONFLICT, NOT_TRIED, Status.RESOLVED, Status.APPLIED, Status.UPSTREAMED, Status.SKIPPED)


@dataclass(frozen=True)
class Cell:
    status: str  # a landing's status, or NOT_TRIED
    reason: str
    file: str  # the variant for this line


@dataclass(frozen=True)
class PatchRow:
    name: str
    lines: Mapping[str, Cell]


@dataclass(frozen=True)
class SetRow:
    name: str
    version: int
    purpose: str
    lines: Mapping[str, str]  # a status by line
    patches: tuple[PatchRow, ...]


@dataclass(frozen=True)
class Column:
    name: str
    torch: str
    revision: int
    base: str | None  # None where the line was not tried
    commit: str | None
    note: str  # why it was not tried


@dataclass(frozen=True)
class Overview:
    lines: tuple[Column, ...]
    sets: tuple[SetRow, ...]


def overview(project: Project, lines: Sequence[str] = (), fetch: bool = False) -> Overview:
    """Land `lines` (default: all) strictly. Without `fetch`, one that needs a download is not tried."""
    columns, cells = [], {}
    for name in lines or project.config.lines:
        line = project.line(name)
        series = choose_series(project, line.torch, line.source.kind)
        fork, note = _try(project, name, fetch)
        results = by_patch(fork) if fork else {}
        cells[name] = {choice.name: _cell(choice, results.get(choice.name, []), note) for choice in series}
        base, commit = (fork.base.commit, fork.commit) if fork else (None, None)
        columns.append(Column(name, line.torch, line.revision, base, commit, note))
    return Overview(tuple(columns), tuple(_set_row(project, name, cells) for name in project.sets))


def _try(project: Project, name: str, fetch: bool) -> tuple[Fork | None, str]:
    source = project.line(name).source
    if not (fetch or is_at_hand(source, project.root)):
        return None, "its source is not fetched; --fetch gets it"
    try:
        return make_fork(project, name, keep_going=True), ""
    except (BadInput, MachineLacks) as error:  # one line's trouble must not hide the others
        return None, error.problem


def _cell(choice: SeriesEntry, results: Sequence[PatchResult], note: str) -> Cell:
    if choice.verdict != "land":
        return Cell(choice.verdict, choice.reason, choice.entry.file)
    worst = min(results, key=lambda landed: _PRECEDENCE.index(landed.status), default=None)
    if worst is None or worst.status == Status.SKIPPED:
        return Cell(NOT_TRIED, worst.reason if worst else note, choice.entry.file)
    return Cell(worst.status.value, worst.reason, choice.entry.file)


def _set_row(project: Project, name: str, cells: Mapping[str, Mapping[str, Cell]]) -> SetRow:
    patch_set = project.sets[name]
    names = dict.fromkeys(f"{name}/{entry.label}" for entry in patch_set.patches)
    patches = tuple(PatchRow(patch, {line: cells[line][patch] for line in cells}) for patch in names)
    statuses = {
        line: min((row.lines[line].status for row in patches), key=_PRECEDENCE.index, default="skipped")
        for line in cells
    }
    return SetRow(name, patch_set.version, patch_set.purpose, statuses, patches)
