"""What the earlier changes of a series mean for a later one, where they made no commit."""

from dataclasses import dataclass, replace

from pipeline.patching.changes import Change
from pipeline.patching.landing.attempt import Attempt
from pipeline.patching.landing.originals import Originals
from pipeline.patching.merge.hunks import edits_in
from pipeline.patching.structure.language import NAME

# A path, the lines that an edit removes from it, and those that it adds.
_Edit = tuple[str | None, frozenset[bytes], frozenset[bytes]]


@dataclass
class EarlierChanges:
    originals: Originals
    upstreamed: list[Change]
    absent: list[Change]  # skipped, or stopped by a conflict

    def with_doubt_of_revert(self, change: Change, attempt: Attempt) -> Attempt:
        """A patch that took back one of ours would now take back upstream's work."""
        results = list(attempt.results)
        inverse = (
            {(path, added, removed) for path, removed, added in self._edits(change)}
            if self.upstreamed
            else set()
        )
        for earlier in self.upstreamed if attempt.files else ():
            paths = {path for path, *_ in inverse & self._edits(earlier)}.intersection(attempt.files)
            doubt = f"it undoes {earlier.name}, which is now upstream's own code"
            results = [replace(each, doubt=doubt) if each.job.path in paths else each for each in results]
        return replace(attempt, results=tuple(results))

    def needed_by(self, attempt: Attempt) -> list[str]:
        """The absent changes that add lines which a stopped one expects."""
        missing = {(result.job.path, line) for result in attempt.results for line in result.disputed_lines}
        return [
            change.name
            for change in self.absent
            if missing
            and any((path, line) in missing for path, _, added in self._edits(change) for line in added)
        ]

    def _edits(self, change: Change) -> set[_Edit]:
        found: set[_Edit] = set()
        for file in change.files:
            for hunk in self.originals.hunks(change, file):
                for edit in edits_in(hunk):
                    sides = hunk.before[edit.start : edit.end], hunk.after[edit.new_start : edit.new_end]
                    removed, added = (
                        frozenset(map(bytes.strip, filter(NAME.search, side))) for side in sides
                    )
                    found |= {(file.new_path or file.old_path, removed, added)} if removed or added else set()
        return found
