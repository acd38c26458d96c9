"""Landing new patches and storing them in a set. The project changes once, at the end, or not at all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from pipeline.fork.hipify import hipify, late_edits
from pipeline.maintain.adopt.incoming import by_layer, read_incoming
from pipeline.maintain.adopt.store import Stored, add_to_set
from pipeline.maintain.forks import Forks, Layer
from pipeline.maintain.pick.histories import joint_repository
from pipeline.maintain.stop import progress
from pipeline.maintain.stop import work_tree as stopped
from pipeline.maintain.stop.checked import as_conflict, failed_checks, refused_by_checks
from pipeline.maintain.stop.choosing import Chooser
from pipeline.maintain.stop.decided import Decisions
from pipeline.maintain.stop.progress import Importing
from pipeline.patching.changes import Change
from pipeline.patching.land.commits import change_from_commit
from pipeline.patching.land.results import NOT_REACHED, Landing, PatchResult, Status, Step
from pipeline.patching.land.series import LandOptions
from pipeline.patching.patchfile import tree_of
from pipeline.project.draft import Draft, drafting
from pipeline.project.loading import RESOLUTIONS, Project
from pipeline.support.console import warn
from pipeline.support.files import sha256_of
from pipeline.support.git import Repository


@dataclass(frozen=True)
class LandedLayer:
    layer: Layer
    changes: Sequence[Change]
    landing: Landing
    files: tuple[str, ...] = ()  # the new patch files


@dataclass(frozen=True)
class Imported:
    job: Importing
    repo: Repository
    layers: Sequence[LandedLayer]  # up to the one that stopped
    stored: Stored | None = None  # None after a conflict
    broken: Sequence[str] = ()  # the patches of later sets that no longer land
    work_tree: Path | None = None  # where the conflict waits


def start(project: Project, job: Importing) -> Imported:
    with drafting(project) as draft:
        has_room = stopped.free_for_new_stop(project)
        imported = _land_and_store(Forks(draft), job)
        if imported.stored:
            return imported
        if not has_room:
            warn("work/rebase is in use, so this conflict cannot wait there. Finish or abort that one first.")
        elif not all(Path(each.path).is_file() or Path(each.path).is_dir() for each in job.files):
            warn("A pipe cannot be read again. Save it as a file to resolve this conflict in a work tree.")
        else:
            return _stop(project, imported)
        return imported


def is_stored(project: Project, job: Importing) -> bool:
    """Whether a run that was killed had stored the patches already."""
    files = {project.root / file: sha256 for file, sha256 in job.storing.items()}
    return bool(files) and all(file.is_file() and sha256_of(file) == sha256 for file, sha256 in files.items())


def go_on(draft: Draft, job: Importing, answer: stopped.Answer) -> Imported:
    def land_again() -> None:
        again = Forks(Draft(draft.project, draft.folder / "again"))
        repo = _repository(again, job)
        list(_land_layers(again, job, repo, Chooser(repo, job.wishes, dict(job.chosen))))

    project, forks = draft.project, Forks(draft)
    answered = stopped.with_answer(project, job, answer, _repository(forks, job), land_again)
    imported = _land_and_store(forks, answered, was_stopped=True)
    if not imported.stored:
        return _stop(project, imported)
    stopped.forget(project)
    return imported


def _repository(forks: Forks, job: Importing) -> Repository:
    if job.onto:
        return Repository(Path(job.repo))
    shared = forks.base(str(job.line)).repo
    return joint_repository(shared, Repository(Path(job.repo))) if job.repo else shared


def _land_and_store(forks: Forks, job: Importing, was_stopped: bool = False) -> Imported:
    draft, repo = forks.draft, _repository(forks, job)
    chooser = Chooser(repo, job.wishes, dict(job.chosen))
    layers = list(_land_layers(forks, job, repo, chooser))
    job = job.after(chooser)
    if layers[-1].landing.commit is None:
        return Imported(job, repo, layers)
    files = tuple(file for each in layers for file in each.files)
    broken = forks.make(job.line).landing.conflicts if files and job.line and not job.onto else ()
    version = draft.version_of(job.set) if job.set in draft.slots else 0
    if was_stopped:  # a kill may come between storing the patches and forgetting the stop
        storing = {file: sha256_of(draft.folder / file) for file in files}
        progress.save(draft.project, msgspec.structs.replace(job, storing=storing))
    saved = draft.save()
    stored = Stored(job.set, saved.versions.get(job.set, version), files, saved)
    return Imported(job, repo, layers, stored, [patch.name for patch in broken])


def _land_layers(forks: Forks, job: Importing, repo: Repository, chooser: Chooser) -> Iterator[LandedLayer]:
    """Each layer's patches go into the draft before the next one's tree is made."""
    draft, line, names = forks.draft, str(job.line), set[str]()
    options = LandOptions(draft.folder / RESOLUTIONS, job.committer, choose=chooser)
    decisions = Decisions(repo, job, options)
    on_fork = job.files and not job.onto
    layers = by_layer(job.files, forks.up_to(line, job.set)) if on_fork else {Layer(): list(job.files)}
    for layer, files in layers.items():
        onto = job.onto or layer.tip(forks.up_to(line, job.set))
        changes = job.picked or read_incoming(files, layer, tree_of(repo, onto), job.strip)
        changes = [_with_own_name(change, names) for change in changes]
        decisions.record(draft.folder / RESOLUTIONS, changes, job.by_hand)
        landing = decisions.land(onto, changes)
        if layer.after_hipify:
            landing = _refuse_late_edits(forks, job, repo, landing)
        stated = {change.name: change.origin for change in changes} | job.origins
        origins = {each.commit: stated.get(each.name, "") for each in landing.patches if each.commit}
        added = []
        if landing.commit and origins:
            added = add_to_set(draft, job.set, repo, onto, origins, job.line, layer)
            landing = _stopped_by_checks(forks, job, repo, landing) if added else landing
        yield LandedLayer(layer, changes, landing, tuple(slot.path for slot in added))
        if landing.commit is None:
            return


def _with_own_name(change: Change, taken: set[str]) -> Change:
    """Decisions are kept by name, and two folders may each hold a 0001-fix.patch."""
    name, number = change.name, 1
    while name in taken:
        number += 1
        name = f"{change.name} ({number})"
    taken.add(name)
    return replace(change, name=name)


def _refuse_late_edits(forks: Forks, job: Importing, repo: Repository, landing: Landing) -> Landing:
    hipified = hipify(repo, forks.up_to(str(job.line), job.set).whole_tree())
    landed = [replace(change_from_commit(repo, p.commit), name=p.name) for p in landing.patches if p.commit]
    faults = late_edits(repo, hipified, landed)
    advice = "Make that edit in the copy too, and `git add` both. Or skip it, and import it before hipify."
    refused = [
        as_conflict(repo, p, f"it {faults[p.name]}", advice) for p in landing.patches if p.name in faults
    ]
    return _with_conflict(landing, refused[0]) if refused else landing


def _stopped_by_checks(forks: Forks, job: Importing, repo: Repository, landing: Landing) -> Landing:
    guessed = [p for p in landing.patches if p.status == Status.RESOLVED and p.step != Step.RECORDED]
    if not guessed or not job.line or not (fork := forks.make(job.line)).commit:
        return landing
    failed = failed_checks(forks.draft.as_project(), fork, {job.set})
    return _with_conflict(landing, refused_by_checks(repo, guessed[0], failed)) if failed else landing


def _with_conflict(landing: Landing, refused: PatchResult) -> Landing:
    at = [each.name for each in landing.patches].index(refused.name)
    later = (PatchResult(each.name, Status.SKIPPED, reason=NOT_REACHED) for each in landing.patches[at + 1 :])
    return Landing(
        landing.base, None, landing.parents[refused.name], (*landing.patches[:at], refused, *later)
    )


def _stop(project: Project, imported: Imported) -> Imported:
    last = imported.layers[-1]
    landed = last.landing.conflicts[0]
    change = next(change for change in last.changes if change.name == landed.name)
    folder = stopped.stop_at(project, imported.job, imported.repo, last.landing.last_good, change, landed)
    return replace(imported, work_tree=folder)
