"""Publishing wheels to a channel: all of them, or none if one fails a gate."""

import hashlib
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import replace

from pipeline.project.loading import Project
from pipeline.release.candidate import ReleaseCandidate
from pipeline.release.gates import CHANNELS, missing_gpu_results, objections, required_suites
from pipeline.release.index import Index, IndexEntry, SetFacts
from pipeline.release.notes import release_notes
from pipeline.support.errors import Failed, unknown_name
from pipeline.support.files import delete_drafts, locked


@dataclass(frozen=True)
class Published:
    index: Index
    entry: IndexEntry
    is_new: bool
    install: str


@dataclass(frozen=True)
class Channel:
    root: Path
    name: str
    url: str = ""  # where `root` is served

    def publish(
        self, candidates: Sequence[ReleaseCandidate], project: Project, waiver: str
    ) -> list[Published]:
        self._require_gates(candidates, project, waiver)  # first, so that a refusal creates no folder
        with locked(self.root / ".lock", str(self.root)):
            for channel in CHANNELS:
                delete_drafts(self.root / channel)
            self._require_gates(candidates, project, waiver)
            return [self._add(candidate, project, waiver) for candidate in candidates]

    def yank(self, wheels: Sequence[Path], reason: str | None) -> list[Index]:
        """By name, in every index that has it. With no reason, take the yank back."""
        indexes, names = Index.all_in(self.root / self.name), {wheel.name for wheel in wheels}
        listed = [entry.file for index in indexes for entry in index.entries()]
        for name in names - set(listed):
            raise unknown_name("wheel", name, listed, f"channel {self.name}")
        changed = []
        with locked(self.root / ".lock", str(self.root)):
            for index in indexes:
                entries = index.entries()
                if any(entry.file in names for entry in entries):
                    index.write([replace(e, yanked=reason) if e.file in names else e for e in entries])
                    changed.append(index)
        return changed

    def _index(self, candidate: ReleaseCandidate) -> Index:
        return Index(self.root / self.name / candidate.place)

    def _require_gates(self, candidates: Sequence[ReleaseCandidate], project: Project, waiver: str) -> None:
        lines = []
        for candidate in candidates:
            if found := list(self._objections(candidate, candidates, project, waiver)):
                lines += [f"{self.name} does not take {candidate.path}:", *(f"  {line}" for line in found)]
        if lines:
            raise Failed("\n".join(lines), "Nothing was published.")

    def _objections(
        self, candidate: ReleaseCandidate, batch: Sequence[ReleaseCandidate], project: Project, waiver: str
    ) -> Iterator[str]:
        name, sha256 = candidate.path.name, candidate.audit.sha256
        twins = (each for each in batch if (each.place, each.path.name) == (candidate.place, name))
        if self._index(candidate).holds_another(name, sha256) or any(t.audit.sha256 != sha256 for t in twins):
            yield "another file has that name, and files are never replaced; raise the line's revision"
        listed = [entry for index in Index.all_in(self.root / self.name) for entry in index.entries()]
        if any(entry.sha256 == sha256 for entry in listed) and candidate.audit.ok:
            return  # it passed its gates then
        others = [each.provenance for each in listed] + [each.provenance for each in batch]
        yield from objections(candidate, self.name, project, waiver, filter(None, others))

    def _add(self, candidate: ReleaseCandidate, project: Project, waiver: str) -> Published:
        index, stated = self._index(candidate), candidate.provenance
        entry = IndexEntry(
            file=candidate.path.name,
            version=candidate.version,
            sha256=candidate.audit.sha256,
            metadata_sha256=hashlib.sha256(candidate.metadata).hexdigest(),
            requires_python=candidate.requires_python,
            published=datetime.now(UTC).isoformat(timespec="seconds"),
            provenance=stated and replace(stated, toolchain_packages=()),  # long, and in the wheel
            sets={
                name: SetFacts(each.category, each.purpose, each.upstream)
                for name, each in project.sets.items()
                if stated and name in stated.sets
            },
        )
        install = self._install_command(candidate)
        notes = release_notes(
            candidate, entry, index.entries(), install, _untested(candidate, project), waiver
        )
        return Published(index, entry, index.add(candidate.path, entry, candidate.metadata, notes), install)

    def _install_command(self, candidate: ReleaseCandidate) -> str:
        """Dependencies come from the public index, which cannot have this torch: it bars `+` versions."""
        base = self.url.rstrip("/") or self.root.as_uri()
        url, pip = f"{base}/{quote(f'{self.name}/{candidate.place}')}/", ["pip", "install"]
        if "+" not in candidate.version:
            return shlex.join(
                [*pip, f"{url}torch/{quote(candidate.path.name)}#sha256={candidate.audit.sha256}"]
            )
        return shlex.join([*pip, "--extra-index-url", url, f"torch=={candidate.version}"])


def _untested(candidate: ReleaseCandidate, project: Project) -> list[str]:
    if not project.config.suites:
        return []
    ran = {result.suite for result in candidate.suites if result.status != "not-run"}
    on_cpu = [name for name, suite in required_suites(project).items() if not suite.gpus and name not in ran]
    return on_cpu + missing_gpu_results(candidate, project)
