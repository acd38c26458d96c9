"""Landing changes with every automatic step, and with what a person decided where they stopped before."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from tempfile import NamedTemporaryFile

from pipeline.maintain.stop.progress import Importing, Progress, digests
from pipeline.patching.changes import Change
from pipeline.patching.land.commits import change_from_commit
from pipeline.patching.land.records import record_resolution
from pipeline.patching.land.results import NOT_REACHED, Landing, PatchResult, Status, Step, UpstreamCommit
from pipeline.patching.land.series import LandOptions, land_exactly
from pipeline.patching.patchfile import format_patch, read_patches
from pipeline.patching.resolve.series import SeriesContext, land_or_resolve
from pipeline.support.console import abbreviated_list, warn
from pipeline.support.git import Repository

BY_HAND = "resolved by hand"


@dataclass(frozen=True)
class Decisions:
    repo: Repository
    progress: Progress
    options: LandOptions
    found_upstream: Callable[[Change], UpstreamCommit | None] | None = None

    def record(self, folder: Path, changes: Sequence[Change], resolved: Mapping[str, str]) -> list[Path]:
        """Store the resolutions, which then also serve where an earlier patch has changed since."""
        files = []
        for change in changes:
            commit = resolved.get(change.name)
            parent = self.repo.find(f"{commit}^") if commit and not self._edited(change) else None
            if commit and parent and self.repo.find(parent, "tree") != self.repo.find(commit, "tree"):
                files.append(record_resolution(self.repo, folder, change, parent, commit))
        return [file for file in files if file]

    def land(
        self, onto: str, changes: Sequence[Change], to_try: Callable[[Change], Change] = lambda change: change
    ) -> Landing:
        """The engine lands each run of changes between the decided ones. `to_try` stands in for a change."""
        patches: list[PatchResult] = []
        tip, stopped = onto, False
        decided = {*self.progress.skipped, *self.progress.by_hand}
        for _, group in groupby(changes, lambda change: change.name if change.name in decided else ""):
            run = list(group)
            if stopped and not self.options.keep_going:
                patches += [PatchResult(change.name, Status.SKIPPED, reason=NOT_REACHED) for change in run]
                continue
            if landed := self._decision(run[0], tip):
                patches.append(landed)
            else:
                patches += self._by_engine(tip, list(map(to_try, run)), changes, patches, to_try)
            tip = next((each.commit for each in reversed(patches) if each.commit), onto)
            stopped = any(each.status == Status.CONFLICT for each in patches)
        return Landing(onto, None if stopped else tip, tip, tuple(patches))

    def _by_engine(
        self,
        onto: str,
        run: list[Change],
        changes: Sequence[Change],
        done: list[PatchResult],
        to_try: Callable[[Change], Change],
    ) -> tuple[PatchResult, ...]:
        absent = [
            (to_try(c), landed.status) for c, landed in zip(changes, done, strict=False) if not landed.commit
        ]
        if isinstance(self.progress, Importing) and self.progress.strict:
            return land_exactly(self.repo, onto, run, self.options).patches
        context = SeriesContext(
            [change for change, status in absent if status == Status.UPSTREAMED],
            [change for change, status in absent if status != Status.UPSTREAMED],
            self.found_upstream,
        )
        return land_or_resolve(self.repo, onto, run, self.options, context).patches

    def _decision(self, change: Change, parent: str) -> PatchResult | None:
        if change.name in self.progress.skipped:
            reason = self.progress.reasons.get(change.name, "left out with --skip")
            return PatchResult(change.name, Status.SKIPPED, reason=reason)
        resolved, edited = self.progress.by_hand.get(change.name), self._edited(change)
        if not resolved or (self.repo.find(f"{resolved}^") != parent and not edited):
            return None  # an earlier patch has changed since; the recorded resolution may still fit
        done = replace(
            change_from_commit(self.repo, resolved),
            name=change.name,
            message=change.message,
            author=change.author,
        )
        if edited:
            done = self._with_edited_files(done, change, edited)
        (landed,) = (
            (land_or_resolve if edited else land_exactly)(self.repo, parent, [done]).patches
            if done.files
            else (None,)
        )
        if landed is None or landed.status == Status.UPSTREAMED:
            return PatchResult(
                change.name, Status.SKIPPED, reason=f"{BY_HAND} in upstream's favour, so it is left out"
            )
        if landed.commit is None:
            return landed if edited else None
        return replace(landed, status=Status.RESOLVED, step=Step.RECORDED, reason=BY_HAND, portable=False)

    def _with_edited_files(self, resolution: Change, change: Change, edited: set[str]) -> Change:
        warn(
            f"{change.name} was edited after it stopped, so its new text counts for "
            f"{abbreviated_list(sorted(edited))}. This shows your earlier resolution:\n"
            f"  git --git-dir={self.repo.git_dir} show {resolution.commit}"
        )
        kept = []
        if resolution.files:
            with NamedTemporaryFile() as text:  # as hunks, which is the form that the other files have
                Path(text.name).write_bytes(format_patch(self.repo, str(resolution.commit)))
                kept = [file for file in read_patches(Path(text.name))[0].files if file.path not in edited]
        return replace(change, files=(*kept, *(file for file in change.files if file.path in edited)))

    def _edited(self, change: Change) -> set[str]:
        """The files in which the patch is no longer the one that the person resolved."""
        now = digests(change)
        then = self.progress.stopped_on.get(change.name, now)
        return {path for path in now | then if now.get(path) != then.get(path)}
