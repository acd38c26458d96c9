"""A rebase or an import as JSON and as text."""

from dataclasses import asdict
from pathlib import Path

from pipeline.maintain.adopt.importing import Imported
from pipeline.maintain.forks import Layer
from pipeline.maintain.rebase.run import Rebased
from pipeline.patching.land.render import landing_json, landing_text
from pipeline.patching.land.results import Landing
from pipeline.project.yamlstyle import stated_keys

_WAYS_ON = """\
The {what} is in {folder}. No file of the project has changed.
  torchfork {command} --continue   {when}
  torchfork {command} --take NAME  to land one of the choices
  torchfork {command} --skip       to leave this patch out
  torchfork {command} --abort      to give up"""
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


def rebased_text(rebased: Rebased, details: bool) -> str:
    parts = [
        landing_text(
            rebased.fork.landing, f"{rebased.move.new_line} on torch {rebased.move.torch}", not details
        )
    ]
    if not details and rebased.fork.landing.conflicts:
        parts.append("--details shows each conflict, with its choices.")
    if rebased.saved:
        parts.append(rebased.saved.text(done=not rebased.dry_run))
    if rebased.work_tree:
        parts.append(_ways_on("rebase", rebased.fork.landing, rebased.work_tree))
    return "\n".join(parts)


def layers_json(imported: Imported, target: str) -> dict[str, object]:
    results = (
        landing_json(each.landing, _name(target, each.layer), imported.repo) for each in imported.layers
    )
    return {"results": list(results)}


def layers_text(imported: Imported, target: str) -> str:
    shown = imported.layers if imported.stored else imported.layers[-1:]
    return "\n".join(landing_text(each.landing, _name(target, each.layer)) for each in shown)


def imported_json(imported: Imported) -> dict[str, object]:
    if imported.stored:
        return {"stored": imported.stored.json(), "broken": imported.broken}
    return {"work_tree": imported.work_tree}


def imported_text(imported: Imported, command: str) -> str:
    if imported.work_tree:
        return _ways_on(command, imported.layers[-1].landing, imported.work_tree)
    if not imported.stored:
        return "Nothing was stored."
    if not imported.broken:
        return imported.stored.text()
    broken = f"{', '.join(imported.broken)} no longer lands"
    line = imported.job.line
    return f"{imported.stored.text()}\n{broken}. Run `torchfork rebase --line {line}`."


def _name(target: str, layer: Layer) -> str:
    return f"{target} {'after hipify' if layer.after_hipify else layer.submodule}".rstrip()


def _ways_on(command: str, landing: Landing, folder: Path) -> str:
    what, when = _SUGGESTED if (best := landing.conflicts[0].suggestion) and best.edits else _MARKED
    return _WAYS_ON.format(what=what, when=when, folder=folder, command=command)
