"""An attempt, put in words."""

from pipeline.patching.changes import Change
from pipeline.patching.landing.attempt import Attempt
from pipeline.patching.landing.files import FileResult
from pipeline.patching.landing.model import Difference, FileConflict, FileEdit, Landed, Status
from pipeline.patching.merge.hunks import hunks_between, show
from pipeline.patching.merge.result import Merge, Step, boldest

_EXCERPT_LINES = 60
_ACCEPT = "That result is likely, but not proven. If it is right, --accept-suggestions lands it."
_REASONS = {
    Step.UPSTREAM: "upstream already has part of it",
    Step.RECORDED: "a recorded resolution was replayed",
    Step.STYLE: "upstream changed white space, quotes or line wrapping",
    Step.ADJACENT: "upstream changed neighbouring lines",
    Step.TOKENS: "upstream changed other parts of the same lines",
    Step.MOVED: "upstream moved the code",
}


def verdict(change: Change, attempt: Attempt, strict: bool, accept_suggestions: bool) -> Landed:
    """A strict landing adapts nothing, so a doubt is only noted there: the patch fits as it was written."""
    if attempt.stopped or (attempt.has_doubts and not strict and not accept_suggestions):
        return _conflict(change, attempt, strict)
    portable = all(result.portable for result in attempt.results)
    doubts = "; ".join(f"{result.job.path}: {doubt}" for result in attempt.results for doubt in result.doubts)
    if doubts and not strict:
        status = Status.RESOLVED if attempt.files else Status.UPSTREAMED
        return Landed(change.name, status, Step.SUGGESTED, doubts, differences=_differences(attempt))
    if not attempt.files:
        reason = doubts or ("upstream has every line of it" if change.files else "it changes no file")
        return Landed(change.name, Status.UPSTREAMED, Step.UPSTREAM, reason, portable=portable)
    steps = {step for result in attempt.results for step in result.steps}
    step = boldest(steps)
    if step not in _REASONS:
        return Landed(change.name, Status.APPLIED, step, doubts, portable=portable)
    reason = "; ".join(filter(None, [*(text for each, text in _REASONS.items() if each in steps), doubts]))
    return Landed(
        change.name, Status.RESOLVED, step, reason, portable=portable, differences=_differences(attempt)
    )


def _differences(attempt: Attempt) -> tuple[Difference, ...]:
    adapted = (result for result in attempt.results if result.doubts or result.steps & _REASONS.keys())
    return tuple(_difference(result) for result in adapted if not result.stopped)


def _difference(result: FileResult) -> Difference:
    job = result.job
    original = job.change.hunks or (hunks_between(*job.versions) if job.versions else ())
    landed = hunks_between(*(file.content if file else b"" for file in (job.ours, result.file)))
    return Difference(job.path, job.change.old_path or job.path, show(original), show(landed))


def _conflict(change: Change, attempt: Attempt, strict: bool) -> Landed:
    conflicts = tuple(
        _file_conflict(result)
        for result in attempt.results
        if result.stopped or (result.doubts and not strict)
    )
    return Landed(
        change.name,
        Status.CONFLICT,
        reason="; ".join(f"{conflict.path}: {conflict.reason}" for conflict in conflicts),
        differences=() if attempt.stopped else _differences(attempt),
        conflicts=conflicts,
        edits=tuple(FileEdit(path, *(file or (None, None))) for path, file in attempt.files.items()),
        suggestion=" ".join(dict.fromkeys(c.suggestion for c in conflicts if c.suggestion))
        if attempt.stopped
        else _ACCEPT,
    )


def _file_conflict(result: FileResult) -> FileConflict:
    merge = result.merge or Merge([])
    stops = (
        [result.problem] if result.problem else [f"line {c.start + 1}: {c.reason}" for c in merge.conflicts]
    )
    lines = b"".join(map(merge.excerpt, merge.conflicts)).decode(errors="replace").splitlines()
    if len(lines) > _EXCERPT_LINES:
        lines[_EXCERPT_LINES:] = [f"... and {len(lines) - _EXCERPT_LINES} more lines"]
    advice = next((conflict.advice for conflict in merge.conflicts if conflict.advice), result.advice)
    return FileConflict(
        result.job.path, "; ".join(stops + result.doubts), "\n".join(lines), advice, not result.stopped
    )
