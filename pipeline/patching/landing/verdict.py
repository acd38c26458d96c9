"""An attempt, put in words."""

from pipeline.patching.changes import Change
from pipeline.patching.landing.attempt import Attempt
from pipeline.patching.landing.files import FileResult
from pipeline.patching.landing.model import Difference, FileConflict, FileEdit, Landed, Status
from pipeline.patching.merge.hunks import hunks_between, show
from pipeline.patching.merge.result import Merge, Step, boldest

_EXCERPT_LINES = 60
_REASONS = {
    Step.UPSTREAM: "upstream already has part of it",
    Step.RECORDED: "a recorded resolution was replayed",
    Step.STYLE: "upstream changed white space, quotes or line wrapping",
    Step.ADJACENT: "upstream changed neighbouring lines",
    Step.TOKENS: "upstream changed other parts of the same lines",
    Step.MOVED: "upstream moved the code",
}


def verdict(change: Change, attempt: Attempt) -> Landed:
    if attempt.stopped:
        return _conflict(change, attempt)
    portable = all(result.portable for result in attempt.results)
    if not attempt.files:
        reason = "upstream has every line of it" if change.files else "it changes no file"
        return Landed(change.name, Status.UPSTREAMED, Step.UPSTREAM, reason, portable=portable)
    steps = {step for result in attempt.results for step in result.steps}
    step = boldest(steps)
    if step not in _REASONS:
        return Landed(change.name, Status.APPLIED, step, portable=portable)
    reason = "; ".join(text for each, text in _REASONS.items() if each in steps)
    differences = tuple(_difference(result) for result in attempt.results if _was_adapted(result))
    return Landed(change.name, Status.RESOLVED, step, reason, portable=portable, differences=differences)


def _was_adapted(result: FileResult) -> bool:
    return bool(result.steps & _REASONS.keys())


def _difference(result: FileResult) -> Difference:
    job = result.job
    original = job.change.hunks or (hunks_between(*job.versions) if job.versions else ())
    landed = hunks_between(*(file.content if file else b"" for file in (job.ours, result.file)))
    return Difference(job.path, job.change.old_path or job.path, show(original), show(landed))


def _conflict(change: Change, attempt: Attempt) -> Landed:
    conflicts = tuple(_file_conflict(result) for result in attempt.results if result.stopped)
    edits = tuple(FileEdit(path, *(file or (None, None))) for path, file in attempt.files.items())
    return Landed(
        change.name,
        Status.CONFLICT,
        reason="; ".join(f"{conflict.path}: {conflict.reason}" for conflict in conflicts),
        conflicts=conflicts,
        edits=edits,
        suggestion=" ".join(dict.fromkeys(c.suggestion for c in conflicts if c.suggestion)),
    )


def _file_conflict(result: FileResult) -> FileConflict:
    merge = result.merge or Merge([])
    reason = result.problem or "; ".join(f"line {clash.start + 1}: {clash.reason}" for clash in merge.clashes)
    lines = b"".join(map(merge.excerpt, merge.clashes)).decode(errors="replace").splitlines()
    if len(lines) > _EXCERPT_LINES:
        lines[_EXCERPT_LINES:] = [f"... and {len(lines) - _EXCERPT_LINES} more lines"]
    suggestion = next((clash.suggestion for clash in merge.clashes if clash.suggestion), "")
    return FileConflict(result.job.path, reason, "\n".join(lines), suggestion)
