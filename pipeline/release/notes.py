"""Release notes: what changed in the series since the last release, and what was tested."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from pipeline.github.markdown import FILTERS
from pipeline.maintain.review.difference import Review
from pipeline.maintain.review.sections import kernel_sections
from pipeline.maintain.review.sides import side_of_wheel
from pipeline.release.candidate import ReleaseCandidate
from pipeline.release.difference import since_release
from pipeline.release.index import Index, IndexEntry, SetFacts
from pipeline.release.wheel_set import WheelSet
from pipeline.support import templating


@dataclass(frozen=True)
class SetChanges:
    name: str
    facts: SetFacts
    patches: Sequence[tuple[str, str, str]]  # added, changed or retired; the patch; why


def release_notes(
    wheel: ReleaseCandidate,
    wheels: WheelSet,
    index: Index,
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
    found = since_release(index, previous, side_of_wheel(wheel.path, wheel.provenance))
    for changes in _changes(found, previous, entry):
        categories[changes.facts.category].append(changes)
    return templating.render(
        "notes.md.j2",
        FILTERS,
        wheel=wheel,
        others=[each for each in wheels.wheels if each is not wheel],
        lacking=wheels.lacking(earlier),
        previous=previous,
        categories=dict(sorted(categories.items())),
        base=previous and found.base,
        kernels=list(kernel_sections(found)),
        not_compared=found.notes if previous else (),
        install=install,
        untested=untested,
        waiver=waiver,
    )


def _changes(found: Review, previous: IndexEntry | None, entry: IndexEntry) -> Iterator[SetChanges]:
    by_set = defaultdict(list)
    for each in found.patches:
        set_name, _, patch = each.name.partition("/")
        by_set[set_name].append((each.change.replace("dropped", "retired"), patch, each.reason))
    facts = (previous.sets if previous else {}) | entry.sets
    return (SetChanges(name, facts.get(name, SetFacts()), patches) for name, patches in by_set.items())
