"""A release on GitHub: the fork's tag, the wheels, their checksums and the notes.

Every step looks first, so the same command finishes an interrupted upload.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.github.hosted import Hosted
from pipeline.github.markdown import shortened
from pipeline.github.releases import Releases
from pipeline.project.loading import Project
from pipeline.release.index import Index, IndexEntry
from pipeline.release.tag import push_tag
from pipeline.security.vex import VEX_ENDING
from pipeline.support.files import sha256_of
from pipeline.support.folders import scratch_folder

LARGEST_ASSET = 2**31 - 1
_LONGEST_NOTES = 125_000
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Uploader:
    hosted: Hosted
    project: Project
    prerelease: bool
    largest_asset: int = LARGEST_ASSET

    def upload(self, index: Index, entry: IndexEntry, beside: Sequence[IndexEntry] = ()) -> str:
        """The release's address. Wheels that differ only in their Python share one while it takes more."""
        assert entry.provenance, "the command refuses a wheel without one"
        releases, waiting, number = Releases(self.hosted), [*beside, entry], 0
        while waiting:
            number += 1
            tag = f"v{entry.version}-{index.folder.name}" + f"-{number}" * (number > 1)
            push_tag(self.project, releases.clone_url(), tag, entry.provenance, index.file(entry.file))
            release = releases.find(tag) or releases.create_draft(tag)
            held = releases.assets(release)
            here = [each for each in waiting if not release.immutable or f"{each.file}.sha256" in held]
            with scratch_folder("upload") as scratch:
                for wheel in here:
                    vex = index.file(wheel.file + VEX_ENDING)  # only the index gets its later versions
                    if vex.exists() and f"{wheel.file}.sha256" not in held:
                        releases.upload(release, vex)
                    for file in self._assets(index.file(wheel.file), wheel.sha256, scratch):
                        releases.upload(release, file)
            if here:
                held = releases.assets(release)
                listed = [each for each in index.entries() if f"{each.file}.sha256" in held]
                notes = self._notes(index, sorted(listed, key=lambda each: each.package != entry.package))
                # A wheel that stable has taken stays a full release when dev takes it too.
                prerelease = self.prerelease and (release.draft or release.prerelease)
                release = releases.publish(release, notes, prerelease)
            waiting = [each for each in waiting if each not in here]
        return release.html_url

    def _assets(self, wheel: Path, sha256: str, scratch: Path) -> Iterator[Path]:
        """A wheel above GitHub's limit goes in parts, of which one at a time is on the disk."""
        sums, size = [f"{sha256}  {wheel.name}\n"], wheel.stat().st_size
        if size <= self.largest_asset:
            yield wheel
        else:
            with wheel.open("rb") as source:
                for number, start in enumerate(range(0, size, self.largest_asset), 1):
                    part, end = (
                        scratch / f"{wheel.name}.part{number:02}",
                        min(size, start + self.largest_asset),
                    )
                    with part.open("wb") as copy:
                        while chunk := source.read(min(_CHUNK, end - source.tell())):
                            copy.write(chunk)
                    sums.append(f"{sha256_of(part)}  {part.name}\n")
                    yield part
                    part.unlink()
        checksums = scratch / f"{wheel.name}.sha256"
        checksums.write_text("".join(sums))
        yield checksums

    def _notes(self, index: Index, entries: Sequence[IndexEntry]) -> str:
        parts = [index.notes(entry.file).read_text(encoding="utf-8") for entry in entries]
        for entry in entries:
            if index.file(entry.file).stat().st_size > self.largest_asset:
                parts.insert(0, f"Join the parts of the wheel: `cat {entry.file}.part* > {entry.file}`\n")
        return shortened("\n".join(parts), _LONGEST_NOTES)
