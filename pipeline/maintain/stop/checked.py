"""A resolution that looks right may still undo a fix, so its set's checks get the last word."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pipeline.checks.output import evidence_text
from pipeline.checks.results import CheckResult, Conclusion
from pipeline.checks.run import verify
from pipeline.fork.selection import patch_name
from pipeline.fork.series import Fork
from pipeline.patching.land.commits import change_from_commit
from pipeline.patching.land.results import FileConflict, FileEdit, PatchResult, Status, Step
from pipeline.project.loading import Project
from pipeline.support.console import warn
from pipeline.support.git import Repository


def stopped_by_checks(project: Project, fork: Fork) -> Fork:
    """The fork, or where a check fails after the engine has adapted or dropped a patch, the conflict."""
    tried = {choice.name for choice in fork.series if choice.verdict == "land"}
    guessed = [
        patch
        for patch in fork.patches
        if patch.status in (Status.RESOLVED, Status.UPSTREAMED)
        and patch.step != Step.RECORDED
        and patch_name(patch.name) in tried
    ]
    failed = failed_checks(project, fork, {patch.name.partition("/")[0] for patch in guessed})
    refused: dict[str, list[CheckResult]] = {}
    for check in failed:
        of_set = [patch.name for patch in guessed if patch.name.startswith(f"{check.set}/")]
        # Where the check's own patch landed as it is, another of the set may have undone it.
        for name in [name for name in of_set if patch_name(name) == check.patch] or of_set:
            refused.setdefault(name, []).append(check)
    patches = (
        refused_by_checks(fork.repo, p, refused[p.name]) if p.name in refused else p for p in fork.patches
    )
    return replace(fork, commit=None, patches=tuple(patches)) if refused else fork


def failed_checks(project: Project, fork: Fork, sets: Collection[str]) -> Sequence[CheckResult]:
    if not sets:
        return ()
    verification = verify(project, fork, sets)
    for check in verification.not_run:
        warn(f"check {check.set}/{check.name} did not run on the resolution: {check.explanation}")
    return verification.failed


def refused_by_checks(repo: Repository, patch: PatchResult, failed: Sequence[CheckResult]) -> PatchResult:
    reason = f"check {failed[0].set}/{failed[0].name} fails after it was {patch.status} automatically"
    return as_conflict(repo, patch, reason, "\n".join(map(evidence_text, failed)))


def as_conflict(repo: Repository, patch: PatchResult, reason: str, advice: str) -> PatchResult:
    """Its edits are the refused result, so that a person starts from that."""
    edits = []
    for file in change_from_commit(repo, patch.commit).files if patch.commit else ():
        if file.old_path and file.old_path != file.new_path and not file.is_copy:
            edits.append(FileEdit(file.old_path, None, None))
        if file.new_path and file.new_blob:
            content = file.new_blob.encode() if file.new_mode == "160000" else repo.read(file.new_blob)
            edits.append(FileEdit(file.new_path, file.new_mode, content))
    return replace(
        patch,
        status=Status.CONFLICT,
        reason=reason,
        commit=None,
        differences=(),
        edits=tuple(edits),
        conflicts=tuple(FileConflict(edit.path, reason) for edit in edits if edit.content is not None),
        advice=advice,
        choices=(),
    )


def check_that_turns(project: Project, fork: Fork, patch: str, parent: str, commit: str) -> str:
    """The patch's checks that fail on `parent` and pass on `commit`, in words. Empty if any of them fails."""
    patched = replace(fork, base=replace(fork.base, commit=parent), commit=commit)
    checks = verify(project, replace(patched, patches=(PatchResult(patch, Status.RESOLVED),)))
    turned = [f"{each.set}/{each.name}" for each in checks.checks if each.conclusion == Conclusion.WORKS]
    return (
        f"check {', '.join(turned)} fails without it, and passes with it"
        if turned and not checks.failed
        else ""
    )


def touched_files_compile(project: Project, fork: Fork, commit: str) -> bool:
    from pipeline.build.request import Request
    from pipeline.build.target import choose_archs
    from pipeline.build.touched import compile_touched

    request = Request(fork.line_name, fork.line, choose_archs([], fork.line), profile="quick")
    return not compile_touched(project, replace(fork, commit=commit), request).errors
