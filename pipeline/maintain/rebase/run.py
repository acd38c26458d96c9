"""Moving a line to another upstream. The project's files change once, at the end, or not at all."""

from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from pipeline.fork.series import Fork
from pipeline.fork.source import fetch_base
from pipeline.maintain.forks import Forks, content_of
from pipeline.maintain.rebase.last_resolutions import remember_resolutions
from pipeline.maintain.rebase.refresh import move_pins, refresh
from pipeline.maintain.rebase.replay import ReplayedSeries, SeriesReplay
from pipeline.maintain.rebase.superseded import bring_back_reverted
from pipeline.maintain.rebase.target import Move, Request, find_move
from pipeline.maintain.rebase.upstream import UpstreamHistory
from pipeline.maintain.stop import work_tree as stopped
from pipeline.maintain.stop.checked import stopped_by_checks
from pipeline.maintain.stop.choosing import NO_WISHES, Chooser, Wishes
from pipeline.maintain.stop.progress import Rebasing
from pipeline.patching.land.render import landing_text
from pipeline.project.draft import Draft, Saved, drafting
from pipeline.project.loading import Project
from pipeline.support.console import warn
from pipeline.support.errors import BadInput, Failed, MachineLacks


@dataclass(frozen=True)
class Rebased:
    move: Move
    fork: Fork  # its patches say how each came over; its commit is the one that `fork` makes from now on
    saved: Saved | None  # None after a conflict
    dry_run: bool = False
    work_tree: Path | None = None  # where the conflict waits


def start(project: Project, request: Request, dry_run: bool = False, wishes: Wishes = NO_WISHES) -> Rebased:
    if not dry_run:
        project.require_writable()
    with drafting(project) as draft:
        move = find_move(draft.project, request)
        if not dry_run and not stopped.free_for_new_stop(project):
            raise BadInput(
                "Another rebase or an import is in progress.",
                "Run `torchfork rebase` with --continue, --skip or --abort.",
            )
        return _run(draft, Rebasing(format=1, move=move, wishes=wishes), dry_run)


def go_on(draft: Draft, progress: Rebasing, answer: stopped.Answer) -> Rebased:
    def land_again() -> None:
        _replay(Forks(Draft(draft.project, draft.folder / "again")), progress, keep_going=False)

    shared = fetch_base(progress.move.source, draft.project.root).repo
    return _run(draft, stopped.with_answer(draft.project, progress, answer, shared, land_again), False)


def _run(draft: Draft, progress: Rebasing, dry_run: bool) -> Rebased:
    project, move, forks = draft.project, progress.move, Forks(draft)
    old = project.line(move.line)
    replayed = _replay(forks, progress, keep_going=dry_run)
    if replayed.fork.commit:
        replayed = replace(replayed, fork=stopped_by_checks(draft.as_project(), replayed.fork))
    if replayed.fork.commit is None:
        folder = None if dry_run else _stop(project, progress, replayed)
        return Rebased(move, replayed.fork, None, dry_run, folder)
    refresh(forks, move.new_line, old, replayed, progress.reasons)
    fork = _as_fork_makes_it(forks, replayed.fork)
    saved = draft.save(dry_run)
    if not dry_run:
        stopped.forget(project)
        remember_resolutions(project, move.new_line, fork.patches)
    return Rebased(move, fork, saved, dry_run)


def _replay(forks: Forks, progress: Rebasing, keep_going: bool) -> ReplayedSeries:
    draft, move = forks.draft, progress.move
    old = draft.project.line(move.line)
    base = fetch_base(move.source, draft.project.root)
    forks.know(move.source, base)
    old_fork = _old_fork(forks, move.line)
    draft.lines[move.new_line] = structs.replace(old, torch=move.torch, source=move.source)
    move_pins(draft, move.new_line, old, set(progress.skipped) - progress.reasons.keys())
    bring_back_reverted(forks, move.new_line, old)
    history = UpstreamHistory(old_fork.base if old_fork else None, base, may_download=not keep_going)
    wishes = structs.replace(progress.wishes, command=progress.wishes.command or old.try_command)
    chooser = Chooser(base.repo, wishes, dict(progress.chosen))
    return SeriesReplay(forks, move.new_line, old_fork, progress, keep_going, history, chooser).replay()


def _old_fork(forks: Forks, line_name: str) -> Fork | None:
    """Landing it puts the blobs that the patches were written against into the repository."""
    try:
        return forks.make(line_name)
    except (BadInput, MachineLacks) as error:
        warn(f"{error.problem}\nWithout the line's old fork, patches are merged from their context.")
        return None


def _stop(project: Project, progress: Rebasing, replayed: ReplayedSeries) -> Path:
    landed = replayed.fork.landing.conflicts[0]
    parent, change = replayed.parents[landed.name], replayed.fork.changes[landed.name]
    progress = progress.after(replayed.chooser)
    return stopped.stop_at(
        project, progress, replayed.fork.repo, parent, change, landed, replayed.history.repo
    )


def _as_fork_makes_it(forks: Forks, rebased: Fork) -> Fork:
    """Land the drafted files strictly: they must give the rebased code without any help."""
    fork = forks.make(rebased.line_name)
    if content_of(fork) != content_of(rebased):
        raise Failed(
            "The refreshed files would not give the rebased code:\n"
            + landing_text(fork.landing, fork.line_name),
            "Nothing was written. Please report this, with the patch files that it names.",
        )
    commits = {landed.name: landed.commit for landed in fork.patches}
    patches = (
        replace(each, commit=each.commit and commits.get(each.name, each.commit)) for each in rebased.patches
    )
    return replace(fork, patches=tuple(patches))
