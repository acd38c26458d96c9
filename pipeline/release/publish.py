"""Publishing wheels to a channel: all of them, or none if one fails a gate."""

import dataclasses
import hashlib
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import replace

from pipeline.build.packaging.origin import public_source
from pipeline.github.markdown import FILTERS
from pipeline.project.loading import Project
from pipeline.release.candidate import ReleaseCandidate
from pipeline.release.gates import CHANNELS, missing_gpu_results, objections, suites_for
from pipeline.release.index import Index, IndexEntry, SetFacts
from pipeline.release.notes import release_notes
from pipeline.release.wheel_set import WheelSet, misfits, sets_of
from pipeline.security.vex import VEX_ENDING, write_vex
from pipeline.support import templating
from pipeline.support.errors import Failed, unknown_name
from pipeline.support.files import delete_drafts, locked
from pipeline.support.privacy import for_others, without_secrets
from pipeline.wheel.provenance import Provenance


@dataclass(frozen=True)
class Published:
    index: Index
    entry: IndexEntry
    is_new: bool
    install: str
    lacking: Sequence[str] = ()  # of a torch: what its set requires, and no index of ours or the public's has
    beside: Sequence[IndexEntry] = ()


@dataclass(frozen=True)
class Channel:
    root: Path
    name: str
    url: str = ""  # where `root` is served

    def publish(self, candidates: Sequence[ReleaseCandidate], waiver: str) -> list[Published]:
        self._require_gates(candidates, waiver)  # first, so that a refusal creates no folder
        with locked(self.root / ".lock", str(self.root)):
            for channel in CHANNELS:
                delete_drafts(self.root / channel)
            self._require_gates(candidates, waiver)
            return [each for wheels in sets_of(candidates) for each in self._add(wheels, waiver)]

    def yank(self, wheels: Sequence[Path], reason: str | None) -> list[Index]:
        """By name, in every index that has it. With no reason, take the yank back."""
        indexes, names = Index.all_in(self.root / self.name), {wheel.name for wheel in wheels}
        listed = [entry.file for index in indexes for entry in index.entries()]
        for name in names - set(listed):
            raise unknown_name("wheel", name, listed, f"channel {self.name}")
        changed, reason = [], reason and for_others(reason)
        with locked(self.root / ".lock", str(self.root)):
            for index in indexes:
                entries = index.entries()
                if any(entry.file in names for entry in entries):
                    index.write([replace(e, yanked=reason) if e.file in names else e for e in entries])
                    changed.append(index)
        return changed

    def _index(self, wheels: WheelSet) -> Index:
        return Index(self.root / self.name / wheels.torch.place)

    def _require_gates(self, candidates: Sequence[ReleaseCandidate], waiver: str) -> None:
        lines, sets = [], sets_of(candidates)
        for candidate in candidates:
            found = list(self._set_objections(candidate, sets))
            found += self._objections(candidate, sets, waiver)
            if found:
                lines += [f"{self.name} does not take {candidate.path}:", *(f"  {line}" for line in found)]
        if lines:
            raise Failed("\n".join(lines), "Nothing was published.")

    def _set_objections(self, candidate: ReleaseCandidate, sets: Sequence[WheelSet]) -> Iterator[str]:
        name, sha256 = candidate.path.name, candidate.audit.sha256
        own = [wheels for wheels in sets if sha256 in (each.audit.sha256 for each in wheels.wheels)]
        if not sets:
            yield "name the torch wheel that it goes with too, even one that is published already"
        elif not own:
            yield from dict.fromkeys(why for wheels in sets for why in misfits(candidate, wheels.torch))
        elif candidate.is_torch:
            yield from own[0].disagreements()
            yield from self._twins_for_other_gpus(candidate, sets)
        indexes = set(map(self._index, own))
        twins = (each for wheels in sets if self._index(wheels) in indexes for each in wheels.wheels)
        if any(index.holds_another(name, sha256) for index in indexes) or any(
            each.path.name == name and each.audit.sha256 != sha256 for each in twins
        ):
            advice = (
                "raise the line's revision"
                if candidate.is_torch or candidate.provenance
                else "give it a new version"
            )
            yield f"another file has that name, and files are never replaced; {advice}"

    def _twins_for_other_gpus(self, torch: ReleaseCandidate, sets: Sequence[WheelSet]) -> Iterator[str]:
        """pip would keep the wrong one of two such wheels. One that is published already stays so."""
        channel = self.root / self.name
        listed = [(index.folder, entry) for index in Index.all_in(channel) for entry in index.entries()]
        if any(entry.sha256 == torch.audit.sha256 for _, entry in listed):
            return
        places = {
            folder for folder, entry in listed if (entry.package, entry.version) == ("torch", torch.version)
        }
        places |= {channel / each.torch.place for each in sets if each.torch.version == torch.version}
        for other in sorted(places - {channel / torch.place}):
            yield f"the torch for {other.name} has this version too; a new build puts its GPUs into it"

    def _objections(
        self, candidate: ReleaseCandidate, sets: Sequence[WheelSet], waiver: str
    ) -> Iterator[str]:
        listed = [entry for index in Index.all_in(self.root / self.name) for entry in index.entries()]
        if any(entry.sha256 == candidate.audit.sha256 for entry in listed) and candidate.audit.ok:
            return  # it passed its gates then
        others = [each.provenance for each in listed] + [
            each.provenance for wheels in sets for each in wheels.wheels
        ]
        yield from objections(candidate, self.name, waiver, filter(None, others))

    def _add(self, wheels: WheelSet, waiver: str) -> list[Published]:
        """torch goes in last, so that it is never listed without what it pins."""
        index, torch, install = (
            self._index(wheels),
            wheels.torch,
            self._install_command(wheels, self.root.as_uri()),
        )
        for_notes = self._install_command(wheels, "INDEX_URL")  # others cannot use a folder of this machine
        earlier = index.entries()
        lacking = wheels.lacking(earlier)

        def add(wheel: ReleaseCandidate) -> Published:
            entry = _entry(wheel)
            notes = release_notes(wheel, wheels, index, entry, earlier, for_notes, _untested(wheel), waiver)
            if wheel.advisory_records is not None:  # apart, so that a project's own template cannot lack it
                notes += templating.render("notes-security.md.j2", FILTERS, wheel=wheel)
            upstream = wheel.package, wheel.upstream_version
            write_vex(
                index.file(entry.file + VEX_ENDING), wheel.version, entry.sha256, upstream, wheel.advisories
            )
            return Published(index, entry, index.add(wheel.path, entry, wheel.metadata, notes), install)

        others = list(map(add, wheels.others))
        return [
            dataclasses.replace(add(torch), lacking=lacking, beside=[each.entry for each in others]),
            *others,
        ]

    def _install_command(self, wheels: WheelSet, without_url: str) -> str:
        """Dependencies come from the public index. It bars `+` versions, so only those are safe as pins."""
        base = without_secrets(self.url).rstrip("/") or without_url
        url = f"{base}/{quote(f'{self.name}/{wheels.torch.place}')}/"
        wanted = [
            f"{each.package}=={each.version}"
            if "+" in each.version
            else f"{url}{each.package}/{quote(each.path.name)}#sha256={each.audit.sha256}"
            for each in wheels.wheels
        ]
        needs_index = any(
            "+" in str(version)
            for each in wheels.wheels
            for version in (each.version, *(pin.specifier for pin in each.requirements))
        )
        return shlex.join(["pip", "install", *(["--extra-index-url", url] if needs_index else []), *wanted])


def _entry(candidate: ReleaseCandidate) -> IndexEntry:
    stated = candidate.provenance
    return IndexEntry(
        file=candidate.path.name,
        version=candidate.version,
        sha256=candidate.audit.sha256,
        metadata_sha256=hashlib.sha256(candidate.metadata).hexdigest(),
        requires_python=candidate.requires_python,
        published=datetime.now(UTC).isoformat(timespec="seconds"),
        provenance=stated and _for_the_record(stated, candidate.project),
        sets={
            name: SetFacts(each.category, each.purpose, each.upstream)
            for name, each in candidate.project.sets.items()
            if stated and name in stated.sets
        },
    )


def _for_the_record(stated: Provenance, project: Project) -> Provenance:
    """The packages are many, and in the wheel. An earlier release left a source's folder in it."""
    source = stated.source and public_source(stated.source, project)
    return replace(stated, toolchain_packages=(), source=source)


def _untested(candidate: ReleaseCandidate) -> list[str]:
    if not candidate.project.config.suites:
        return []
    ran = {result.suite for result in candidate.suites if result.counts_as_run}
    on_cpu = [name for name, suite in suites_for(candidate).items() if not suite.gpus and name not in ran]
    return on_cpu + missing_gpu_results(candidate)
