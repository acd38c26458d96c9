"""Moving a line to another upstream. The project's files change once, at the end, or not at all."""

from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from pipeline.fork.series import Fork
from pipeline.fork.source import fetch_base
from pipeline.maintain import stopped
from pipeline.maintain.checked import checked
from pipeline.maintain.forks import Forks, content_of
from pipeline.maintain.history import remember_resolutions
from pipeline.maintain.refresh import move_pins, refresh
from pipeline.maintain.replay_series import ReplayedSeries, SeriesReplay
from pipeline.maintain.stopped import Progress
from pipeline.maintain.superseded import bring_back_reverted
from pipeline.maintain.target import Move, Request, find_move
from pipeline.maintain.upstream_history import UpstreamHistory
from pipeline.patching.landing import landing_text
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


def start(
    project: Project, request: Request, dry_run: bool = False, accept_suggestions: bool = False
) -> Rebased:
    if not dry_run:
        project.require_writable()
    with drafting(project) as draft:
        if stopped.in_progress(project) and not dry_run:
            raise BadInput(
                "Another rebase is in progress.", "Run `torchfork rebase` with --continue, --skip or --abort."
            )
        move = find_move(draft.project, request)
        return _run(draft, Progress(1, move, accept_suggestions=accept_suggestions), dry_run)


def go_on(project: Project, line: str | None, skip: bool, accept_suggestions: bool = False) -> Rebased:
    """Take the work tree as the conflict's resolution, or with `skip` leave that patch out."""
    with drafting(project) as draft:
        progress = _progress_of(project, line)
        if accept_suggestions:
            progress = structs.replace(progress, accept_suggestions=True)
        stop = progress.stop
        if stop and skip:
            progress = structs.replace(progress, skipped=(*progress.skipped, stop.name), stop=None)
        elif stop and stopped.tree_of_conflict(project).exists:
            shared = fetch_base(progress.move.source, project.root).repo
            if shared.find(stop.parent) is None:  # the home folder was cleaned; landing again brings it back
                tree = stopped.tree_of_conflict(project)
                tree.connect(shared)
                tree.hand_over_own_objects(shared)
                _replay(Forks(draft), progress, keep_going=False)
                draft = Draft(draft.project, draft.folder / "again")
            if resolved := stopped.take_resolution(project, shared, stop):
                progress = structs.replace(
                    progress, by_hand=progress.by_hand | {stop.name: resolved}, stop=None
                )
            else:
                warn(f"Git has discarded {stop.name}, so its conflict starts over. --skip leaves it out.")
            stopped.save(project, progress)
        return _run(draft, progress, dry_run=False)


def abort(project: Project) -> bool:
    """Whether there was a rebase to give up."""
    found = stopped.in_progress(project)
    if not project.read_only:
        stopped.forget(project)
    return found


def _progress_of(project: Project, line: str | None) -> Progress:
    progress = stopped.load(project)
    if line not in (None, progress.move.line, progress.move.new_line):
        raise BadInput(f"The rebase in progress is of line {progress.move.line}.", "Leave out --line.")
    return progress


def _run(draft: Draft, progress: Progress, dry_run: bool) -> Rebased:
    project, move, forks = draft.project, progress.move, Forks(draft)
    old = project.line(move.line)
    replayed = _replay(forks, progress, keep_going=dry_run)
    if replayed.fork.commit:
        replayed = replace(replayed, fork=checked(draft.as_project(), replayed.fork))
    if replayed.fork.commit is None:
        folder = None if dry_run else _stop(project, progress, replayed)
        return Rebased(move, replayed.fork, None, dry_run, folder)
    refresh(forks, move.new_line, old, replayed)
    fork = _as_fork_makes_it(forks, replayed.fork)
    saved = draft.save(dry_run)
    if not dry_run:
        stopped.forget(project)
        remember_resolutions(project, move.new_line, fork.patches)
    return Rebased(move, fork, saved, dry_run)


def _replay(forks: Forks, progress: Progress, keep_going: bool) -> ReplayedSeries:
    draft, move = forks.draft, progress.move
    old = draft.project.line(move.line)
    base = fetch_base(move.source, draft.project.root)
    forks.know(move.source, base)
    old_fork = _old_fork(forks, move.line)
    draft.lines[move.new_line] = structs.replace(old, torch=move.torch, source=move.source)
    move_pins(draft, move.new_line, old, progress.skipped)
    bring_back_reverted(forks, move.new_line, old)
    history = UpstreamHistory(old_fork.base if old_fork else None, base, may_download=not keep_going)
    decided = progress.skipped, progress.by_hand
    return SeriesReplay(
        forks, move.new_line, old_fork, *decided, keep_going, progress.accept_suggestions, history
    ).replay()


def _old_fork(forks: Forks, line_name: str) -> Fork | None:
    """Landing it puts the blobs that the patches were written against into the repository."""
    try:
        return forks.make(line_name)
    except (BadInput, MachineLacks) as error:
        warn(f"{error.problem}\nWithout the line's old fork, patches are merged from their context.")
        return None


def _stop(project: Project, progress: Progress, replayed: ReplayedSeries) -> Path:
    landed = replayed.fork.landing.conflicts[0]
    stopped.save(project, structs.replace(progress, stop=None))
    parent, change = replayed.parents[landed.name], replayed.fork.changes[landed.name]
    stop = stopped.lay_out(project, replayed.fork.repo, parent, change, landed)
    stopped.save(project, structs.replace(progress, stop=stop))
    return stopped.tree_of_conflict(project).folder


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
