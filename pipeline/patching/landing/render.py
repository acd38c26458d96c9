"""A landing as JSON and as text, the same for every command."""

import textwrap
from collections import Counter
from dataclasses import asdict

from pipeline.patching.landing.model import NOT_REACHED, Difference, FileConflict, Landed, Landing, Status
from pipeline.patching.merge.result import Step
from pipeline.support.console import printable
from pipeline.support.git import Repository


def landing_json(landing: Landing, target: str, repo: Repository) -> dict[str, object]:
    return {
        "target": target,
        "repo": str(repo.work_tree or repo.git_dir),
        "base": landing.base,
        "commit": landing.commit,
        "patches": [_patch_json(patch) for patch in landing.patches],
    }


def landing_text(landing: Landing, target: str) -> str:
    counts = Counter("not reached" if p.reason == NOT_REACHED else p.status for p in landing.patches)
    words = (*Status, "not reached")
    summary = ", ".join(f"{counts[word]} {word}" for word in words if counts[word]) or "no patches"
    end = f"{target}: {summary}; " + (f"commit {landing.commit}" if landing.commit else "stopped")
    lines = [*map(_patch_text, landing.conflicts or landing.patches), end]
    if landing.commit and (
        accepted := [patch.name for patch in landing.patches if patch.step == Step.SUGGESTED]
    ):
        lines.append(f"Accepted suggestions, to review: {', '.join(accepted)}")
    return printable("\n".join(lines))


def _patch_json(patch: Landed) -> dict[str, object]:
    return {
        "name": patch.name,
        "status": patch.status.value,
        "step": patch.step and patch.step.value,
        "reason": patch.reason,
        "commit": patch.commit,
        "differences": [asdict(difference) for difference in patch.differences],
        "conflicts": [asdict(conflict) for conflict in patch.conflicts],
        "upstream_commits": [asdict(commit) for commit in patch.upstream_commits],
        "suggestion": patch.suggestion,
        "suggested": patch.is_suggested or patch.step == Step.SUGGESTED,
    }


def _patch_text(patch: Landed) -> str:
    details = [*map(_conflict_text, patch.conflicts)] or [patch.reason]
    details += (_difference_text(each, patch.is_suggested) for each in patch.differences)
    details += (f"upstream commit {commit.id[:12]} {commit.subject}" for commit in patch.upstream_commits)
    details.append(patch.suggestion)
    step = f" ({patch.step})" if patch.status == Status.RESOLVED else ""
    return "\n".join([f"{patch.status:11}{patch.name}{step}", *(_indented(text) for text in details if text)])


def _difference_text(difference: Difference, is_suggested: bool) -> str:
    sides = (
        (f"the patch had, in {difference.original_path}:", difference.original),
        (f"{'the suggestion' if is_suggested else 'what landed'}, in {difference.path}:", difference.landed),
    )
    return "\n".join(f"{title}\n{_indented(hunks or '(nothing)')}" for title, hunks in sides)


def _conflict_text(conflict: FileConflict) -> str:
    return f"{conflict.path}: {conflict.reason}\n{_indented(conflict.excerpt)}".rstrip()


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")
