"""Trying the patches that are marked `superseded` on a new base, since upstream may have reverted them."""

from functools import partial

from msgspec.structs import replace

from pipeline.fork.series import make_fork
from pipeline.fork.source import Base, fetch_base, is_at_hand
from pipeline.maintain.forks import Forks, by_patch
from pipeline.patching.land.results import Status
from pipeline.patching.land.series import LandOptions
from pipeline.patching.resolve.series import accept_suggestion, land_or_resolve
from pipeline.project.draft import Draft, Slot
from pipeline.project.fork_yaml import Line
from pipeline.project.ranges import intersect, is_for, is_superseded, minor, release, takes
from pipeline.support.console import warn
from pipeline.support.errors import TorchforkError


def bring_back_reverted(forks: Forks, line_name: str, old: Line) -> None:
    """A patch is back if it lands here, and did not land on another base that it is superseded for.

    One that lands everywhere was marked by a person, who knew of another fix.
    """
    draft, new = forks.draft, forks.draft.lines[line_name]
    others = list(draft.other_lines(line_name).values())
    retired = [slot for slot in _retired(draft, new) if new.source != old.source]
    now = _statuses(draft, new, retired, forks.base(line_name)) if retired else {}
    for slot in retired:
        status = now.get(slot.name)
        if status == Status.CONFLICT:
            warn(f"{slot.name} is marked superseded, but its lines have changed. Check that the fix holds.")
        elif status == Status.APPLIED and _was_upstream(draft, slot, [old, *others]):
            warn(f"Upstream no longer has {slot.name}, so it is back in line {line_name}.")
            slot.entry = replace(slot.entry, superseded=_without(slot, new, others), superseded_by="")
        elif status == Status.APPLIED:
            warn(f"{slot.name} is marked superseded, but upstream lacks it. Check that it is not needed.")


def _retired(draft: Draft, line: Line) -> list[Slot]:
    """One entry for each superseded patch that the line takes no variant of."""
    slots = [slot for slots in draft.slots.values() for slot in slots]
    taken = {slot.name for slot in slots if takes(line, slot.entry)}
    return list({s.name: s for s in slots if is_for(s.entry, line) and s.name not in taken}.values())


def _statuses(draft: Draft, line: Line, slots: list[Slot], base: Base) -> dict[str, Status]:
    """How those patches fare at their place in the series: `applied` if any part of one lands."""
    go_back = draft.checkpoint()
    for slot in slots:
        slot.entry = replace(slot.entry, superseded="")
    land_layer = partial(
        land_or_resolve,
        base.repo,
        options=LandOptions(keep_going=True, explain=False, choose=accept_suggestion),
    )
    try:
        fork = make_fork(draft.as_project(), "", line, base=base, land_layer=land_layer)
    except TorchforkError as error:
        warn(f"The superseded patches could not be tried again: {error.problem}")
        return {}
    finally:
        go_back()
    return {
        name: Status.APPLIED if any(each.commit for each in parts) else min(each.status for each in parts)
        for name, parts in by_patch(fork).items()
    }


def _was_upstream(draft: Draft, slot: Slot, lines: list[Line]) -> bool:
    """`lines` starts with the one that is being rebased, whose base is fetched in any case."""
    root = draft.project.root
    for line in lines:
        if is_superseded(slot.entry, line) and (line is lines[0] or is_at_hand(line.source, root)):
            entry = slot.entry
            slot.entry = replace(entry, torch="")  # its pin may have moved on
            try:
                status = _statuses(draft, line, [slot], fetch_base(line.source, root)).get(slot.name)
            except TorchforkError:
                status = None
            slot.entry = entry
            if status != Status.APPLIED:
                return True
    return False


def _without(slot: Slot, line: Line, others: list[Line]) -> str:
    """The patch's `superseded` range from before `line`, as far as the other lines allow."""
    version = release(line)
    if any(is_superseded(slot.entry, other) and release(other) > version for other in others):
        return intersect(slot.entry.superseded, f"!={version}")
    return intersect(slot.entry.superseded, f"<{version if version.micro else minor(version)}")
