"""A rebase as JSON and as text, for `rebase` and for the preview of `status`."""

from dataclasses import asdict

from pipeline.maintain.rebase import Rebased
from pipeline.patching.landing import landing_json, landing_text
from pipeline.project.yamlstyle import stated_keys

_WAYS_ON = """\
The {what} is in {folder}. No file of the project has changed.
  torchfork rebase --continue   {when}
  torchfork rebase --skip       to leave this patch out of the line
  torchfork rebase --abort      to give up"""
_MARKED = ("conflict", "after you have resolved it there")
_SUGGESTED = ("suggestion", "to accept it, with any edits that you make there")


def rebased_json(rebased: Rebased) -> dict[str, object]:
    result = landing_json(rebased.fork.landing, rebased.move.new_line, rebased.fork.repo)
    result |= {"torch": rebased.move.torch, "source": stated_keys(rebased.move.source)}
    return {
        "results": [result],
        "dry_run": rebased.dry_run,
        "work_tree": rebased.work_tree,
        "changes": asdict(rebased.saved) if rebased.saved else None,
    }


def rebased_text(rebased: Rebased) -> str:
    parts = [landing_text(rebased.fork.landing, f"{rebased.move.new_line} on torch {rebased.move.torch}")]
    if rebased.saved:
        parts.append(rebased.saved.text(done=not rebased.dry_run))
    if rebased.work_tree:
        is_suggested = rebased.fork.landing.conflicts[0].is_suggested
        what, when = _SUGGESTED if is_suggested else _MARKED
        parts.append(_WAYS_ON.format(what=what, when=when, folder=rebased.work_tree))
    return "\n".join(parts)
