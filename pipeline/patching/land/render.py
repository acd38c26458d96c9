"""A landing as JSON and as text, the same for every command."""

import textwrap
from collections import Counter
from dataclasses import asdict

from pipeline.patching.land.results import (
    NOT_REACHED,
    Choice,
    Difference,
    FileConflict,
    Landing,
    PatchResult,
    Status,
    Step,
)
from pipeline.support.console import abbreviated_list, printable
from pipeline.support.git import Repository

_LINES_SHOWN = 8  # of a message, and of a choice


def landing_json(landing: Landing, target: str, repo: Repository) -> dict[str, object]:
    return {
        "target": target,
        "repo": str(repo.work_tree or repo.git_dir),
        "base": landing.base,
        "commit": landing.commit,
        "choices": [_choice_json(each) for patch in landing.conflicts[:1] for each in patch.choices],
        "patches": [_patch_json(patch) for patch in landing.patches],
    }


def landing_text(landing: Landing, target: str, in_brief: bool = False) -> str:
    """`in_brief` gives a line for each patch."""
    counts = Counter("not reached" if p.reason == NOT_REACHED else p.status for p in landing.patches)
    words = (*Status, "not reached")
    summary = ", ".join(f"{counts[word]} {word}" for word in words if counts[word]) or "no patches"
    end = f"{target}: {summary}; " + (f"commit {landing.commit}" if landing.commit else "stopped")
    lines = [
        *(
            map(_patch_line, landing.patches)
            if in_brief
            else map(_patch_text, landing.conflicts or landing.patches)
        ),
        end,
    ]
    if landing.commit and (
        accepted := [patch.name for patch in landing.patches if patch.step == Step.SUGGESTED]
    ):
        lines.append(f"Accepted suggestions, to review: {', '.join(accepted)}")
    return printable("\n".join(lines))


def _patch_json(patch: PatchResult) -> dict[str, object]:
    suggestion = patch.suggestion if patch.conflicts else None
    conflicts = (
        {"path": each.path, "reason": each.reason, "excerpt": each.excerpt}
        | {"suggestion": each.advice, "suggested": suggestion is not None}
        for each in patch.conflicts
    )
    return {
        "name": patch.name,
        "status": patch.status.value,
        "step": patch.step and patch.step.value,
        "reason": patch.reason,
        "commit": patch.commit,
        "differences": [asdict(each) for each in (suggestion or patch).differences],
        "conflicts": list(conflicts),
        "upstream_commits": [asdict(commit) for commit in patch.upstream_commits],
        "suggestion": _advice(patch),
        "suggested": suggestion is not None or patch.step == Step.SUGGESTED,
        "choices": list(map(_choice_json, patch.choices)),
        "choice": patch.choice,
        "evidence": patch.evidence,
    }


def _choice_json(choice: Choice) -> dict[str, object]:
    facts = ("name", "description", "commit", "drops_patch", "drops_upstream", "objection")
    return {name: getattr(choice, name) for name in facts} | {"diff": diff_of(choice)}


def diff_of(choice: Choice) -> str:
    return "\n".join(f"{each.path}:\n{each.landed}" for each in choice.differences if each.landed)


def _advice(patch: PatchResult) -> str:
    if patch.conflicts and patch.suggestion:
        return f"{patch.suggestion.name} is likely, but not proven. --accept-suggestions lands it."
    return " ".join(dict.fromkeys(filter(None, [patch.advice, *(each.advice for each in patch.conflicts)])))


def _title(patch: PatchResult) -> str:
    return f"{patch.status:11}{patch.name}" + (f" ({patch.step})" if patch.status == Status.RESOLVED else "")


def _patch_line(patch: PatchResult) -> str:
    files = abbreviated_list([each.path.rpartition("/")[2] for each in patch.conflicts])
    best = f"; first choice: {patch.choices[0].name}" if patch.choices else ""
    return _title(patch) + (f": {files}{best}" if patch.conflicts else "")


def _patch_text(patch: PatchResult) -> str:
    details = [f"| {line}".rstrip() for line in patch.message.splitlines()[:_LINES_SHOWN]]
    details += [*map(_conflict_text, patch.conflicts)] or [patch.reason]
    details += map(_difference_text, patch.differences)
    details += (f"upstream commit {commit.id[:12]} {commit.subject}" for commit in patch.upstream_commits)
    if patch.conflicts and patch.choices:
        details += ["The choices, best first. --take NAME lands one.", *map(_choice_text, patch.choices)]
    return "\n".join([_title(patch), *(_indented(text) for text in [*details, _advice(patch)] if text)])


def _choice_text(choice: Choice) -> str:
    changed = [line for line in diff_of(choice).splitlines() if not line.startswith((" ", "@@"))]
    more = [f"... `git show {choice.commit[:12]}` has all"] if len(changed) > _LINES_SHOWN else []
    title = f"{choice.name}: {choice.description}" + (choice.objection and f", but {choice.objection}")
    return "\n".join([title, *map(_indented, changed[:_LINES_SHOWN] + more)])


def _difference_text(difference: Difference) -> str:
    sides = (
        (f"the patch had, in {difference.original_path}:", difference.original),
        (f"what landed, in {difference.path}:", difference.landed),
    )
    return "\n".join(f"{title}\n{_indented(hunks or '(nothing)')}" for title, hunks in sides)


def _conflict_text(conflict: FileConflict) -> str:
    return f"{conflict.path}: {conflict.reason}\n{_indented(conflict.excerpt)}".rstrip()


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")
