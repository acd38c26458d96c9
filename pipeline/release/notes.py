"""Release notes: what changed in the series since the last release, and what was tested."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from pipeline.github.markdown import FILTERS
from pipeline.release.candidate import ReleaseCandidate
from pipeline.release.difference import differences
from pipeline.release.index import IndexEntry, SetFacts
from pipeline.release.wheel_set import WheelSet
from pipeline.support import templating
from pipeline.wheel.provenance import PatchFate


@dataclass(frozen=True)
class SetChanges:
    name: str
    facts: SetFacts
    patches: Sequence[tuple[str, str, str]]  # added, changed or retired; the patch; why


def release_notes(
    wheel: ReleaseCandidate,
    wheels: WheelSet,
    entry: IndexEntry,
    earlier: Sequence[IndexEntry],
    install: str,
    untested: Sequence[str],
    waiver: str,
) -> str:
    if not wheel.is_torch and not wheel.provenance:
        return templating.render("notes-beside.md.j2", FILTERS, wheel=wheel, install=install)
    own = (each for each in earlier if each.provenance and each.package == entry.package)
    previous = max(
        (each for each in own if Version(each.version) < Version(entry.version)),
        key=lambda each: Version(each.version),
        default=None,
    )
    categories = defaultdict(list)
    for changes in _changes(previous, entry) if entry.provenance else ():
        categories[changes.facts.category].append(changes)
    return templating.render(
        "notes.md.j2",
        FILTERS,
        wheel=wheel,
        others=[each for each in wheels.wheels if each is not wheel],
        lacking=wheels.lacking(earlier),
        previous=previous,
        categories=dict(sorted(categories.items())),
        install=install,
        untested=untested,
        waiver=waiver,
    )


def _changes(previous: IndexEntry | None, entry: IndexEntry) -> Iterator[SetChanges]:
    by_set = defaultdict(list)
    for kind, name, why in differences(_fates(previous), _fates(entry)):
        set_name, _, patch = name.partition("/")
        by_set[set_name].append((kind.replace("dropped", "retired"), patch, why))
    facts = (previous.sets if previous else {}) | entry.sets
    return (SetChanges(name, facts.get(name, SetFacts()), patches) for name, patches in by_set.items())


def _fates(entry: IndexEntry | None) -> dict[str, PatchFate]:
    return {fate.name: fate for fate in entry.provenance.patches} if entry and entry.provenance else {}
