"""A project with changes that are not written yet. Saving it raises versions and revisions by itself."""

import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from pipeline.project.document import parse_document
from pipeline.project.fork_yaml import ForkConfig, Line
from pipeline.project.loading import TORCH, Project
from pipeline.project.ranges import takes
from pipeline.project.sets import PatchEntry, PatchSet
from pipeline.project.transaction import content_of, write_together
from pipeline.project.yamlstyle import block, changed_keys, stated_keys
from pipeline.project.yamltext import Item, YamlText
from pipeline.support.files import key_of, locked
from pipeline.support.folders import home

FORK_FILE = "fork.yaml"


@dataclass(eq=False)
class Slot:
    """An entry of a set, which stays the same object while its values and its place change."""

    set: str
    entry: PatchEntry
    was: int | None = None  # its index in set.yaml

    @property
    def name(self) -> str:
        return f"{self.set}/{self.entry.label}"

    @property
    def path(self) -> str:
        return f"patches/{self.set}/{self.entry.file}"


@dataclass(frozen=True)
class Saved:
    written: tuple[str, ...]
    deleted: tuple[str, ...]
    versions: Mapping[str, int]  # of the sets that changed
    revisions: Mapping[str, int]  # of the lines that changed

    def text(self, done: bool = True) -> str:
        wrote, deleted, now = (
            ("wrote", "deleted", "is now") if done else ("would write", "would delete", "would be")
        )
        lines = [f"{wrote} {path}" for path in self.written] + [f"{deleted} {path}" for path in self.deleted]
        lines += [f"set {name} {now} version {version}" for name, version in self.versions.items()]
        lines += [f"line {name} {now} revision {revision}" for name, revision in self.revisions.items()]
        return "\n".join(lines) or "No file changed."


@contextmanager
def drafting(project: Project) -> Iterator["Draft"]:
    """A draft of the project as it is on disk, with other writers kept out."""
    with (
        locked(home("locks", f"project-{key_of(project.root.resolve())}"), str(project.root)),
        tempfile.TemporaryDirectory(prefix="torchfork-") as scratch,
    ):
        yield Draft(Project.load(project.root, project.read_only).of_package(project.package), Path(scratch))


class Draft:
    def __init__(self, project: Project, scratch: Path) -> None:
        self.project = project
        self.lines = dict(project.config.lines)
        self.slots = self._original_slots()
        self.folder = scratch  # holds patches/ as drafted
        self._sets = dict(project.sets)
        self._files: dict[str, bytes | None] = {}
        self._disk: dict[str, bytes | None] = {}
        for path in (FORK_FILE, *map(_set_file, project.sets)):
            self._on_disk(path)
        if (project.root / "patches").is_dir():
            shutil.copytree(
                project.root / "patches",
                scratch / "patches",
                ignore_dangling_symlinks=True,
                copy_function=shutil.copyfile,
            )

    def as_project(self) -> Project:
        """The draft for stages that read a project. Paths of sources still start from the real root."""
        sets = {
            name: replace(self._sets[name], patches=tuple(slot.entry for slot in slots))
            for name, slots in self.slots.items()
        }
        config = replace(self.project.config, lines=self.lines, sets=tuple(sets))
        return Project(self.folder, config, sets, self.project.whole, package=self.project.package)

    def other_lines(self, line_name: str) -> dict[str, Line]:
        """A line with the same version and source makes the same fork, so it does not count."""
        ours = self.lines[line_name]
        return {
            name: line
            for name, line in self.lines.items()
            if (line.torch, line.source) != (ours.torch, ours.source)
        }

    def content(self, path: str) -> bytes | None:
        return self._files[path] if path in self._files else self._on_disk(path)

    def put(self, path: str, content: bytes | None) -> None:
        self._on_disk(path)
        self._files[path] = content
        if content is None:
            (self.folder / path).unlink(missing_ok=True)
        else:
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(content)

    def checkpoint(self) -> Callable[[], None]:
        """A function that takes the sets back to how they are now."""
        files = dict(self._files)
        entries = {name: [(slot, slot.entry) for slot in slots] for name, slots in self.slots.items()}

        def go_back() -> None:
            for path in list(self._files):
                self.put(path, files.get(path, self._disk[path]))
            for name, pairs in entries.items():
                self.slots[name] = [slot for slot, _ in pairs]
                for slot, entry in pairs:
                    slot.entry = entry

        return go_back

    def add_set(self, name: str, purpose: str) -> None:
        """Take a set into fork.yaml: the one in that folder, or a new one."""
        path = _set_file(name)
        content = self._on_disk(path)
        self._sets[name] = parse_document(content, PatchSet, path) if content else PatchSet(1, 0, purpose)
        self.slots[name] = [Slot(name, entry, at) for at, entry in enumerate(self._sets[name].patches)]

    def free_file(self, set_name: str, stem: str) -> str:
        """A file name that is not in use, and whose stem is no other patch's name."""
        labels = {slot.entry.label.lower() for slot in self.slots[set_name]}
        stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        return next(
            f"{free}.patch"
            for free in stems
            if free.lower() not in labels and self.content(f"patches/{set_name}/{free}.patch") is None
        )

    def inputs(self, line: Line) -> list[object]:
        """All that decides the line's fork."""
        return self._inputs(line, self.slots, self.content)

    def version_of(self, set_name: str) -> int:
        return self._sets[set_name].version

    def save(self, dry_run: bool = False) -> Saved:
        new = {path: content for path, content in self._files.items() if content != self._disk[path]}
        versions = {name: self.version_of(name) + 1 for name in self.slots if self._set_changed(name, new)}
        for name, version in versions.items():
            new[_set_file(name)] = self._set_text(name, version)
        revisions = {name: line.revision + 1 for name, line in self.lines.items() if self._line_changed(name)}
        revisions |= {name: 1 for name in self.lines if name not in self.project.config.lines}
        if revisions or tuple(self.slots) != self.project.config.sets:
            new[FORK_FILE] = self._fork_text(revisions)
        if new and not dry_run:
            self.project.require_writable()
            write_together(self.project.root, self._disk, new)
        written = tuple(path for path in sorted(new) if new[path] is not None)
        return Saved(written, tuple(sorted(new.keys() - set(written))), versions, revisions)

    def _on_disk(self, path: str) -> bytes | None:
        if path not in self._disk:
            self._disk[path] = content_of(self.project.root / path)
        return self._disk[path]

    def _original_slots(self) -> dict[str, list[Slot]]:
        return {
            name: [Slot(name, entry, at) for at, entry in enumerate(patch_set.patches)]
            for name, patch_set in self.project.sets.items()
        }

    @staticmethod
    def _inputs(
        line: Line, sets: Mapping[str, list[Slot]], read: Callable[[str], bytes | None]
    ) -> list[object]:
        taken = (slot for slots in sets.values() for slot in slots if takes(line, slot.entry))
        patches = [
            (slot.name, slot.entry.submodule, slot.entry.after_hipify, read(slot.path)) for slot in taken
        ]
        return [line.torch, line.source, patches]

    def _set_changed(self, name: str, new: Mapping[str, object]) -> bool:
        slots = self.slots[name]
        entries = tuple(slot.entry for slot in slots)
        return entries != self._sets[name].patches or any(slot.path in new for slot in slots)

    def _line_changed(self, name: str) -> bool:
        old = self.project.config.lines.get(name)
        now = self.inputs(self.lines[name])
        return old is None or self._inputs(old, self._original_slots(), self._on_disk) != now

    def _set_text(self, name: str, version: int) -> bytes:
        old, path = self._sets[name], _set_file(name)
        start = block({"format": 1, "version": version, "purpose": old.purpose}, 0).encode()
        text = YamlText(self._disk[path] or start, path)
        text.set((), "version", version)
        items = [
            Item(
                stated_keys(slot.entry),
                slot.was,
                {} if slot.was is None else changed_keys(old.patches[slot.was], slot.entry),
            )
            for slot in self.slots[name]
        ]
        text.set_items((), "patches", items)
        parse_document(text.encode(), PatchSet, path)
        return text.encode()

    def _fork_text(self, revisions: Mapping[str, int]) -> bytes:
        old = self.project.config
        top = () if self.project.package == TORCH else ("companions", self.project.package)
        text = YamlText(self._disk[FORK_FILE] or b"", FORK_FILE)
        for name, revision in revisions.items():
            line, label = replace(self.lines[name], revision=revision), self.project.torch_line_name(name)
            if name not in old.lines:
                text.set((*top, "lines"), label, stated_keys(line))
                continue
            place = (*top, "lines", label)
            for key, value in changed_keys(old.lines[name].source, line.source).items():
                text.set((*place, "source"), key, value)
            text.set(place, line.version_key, line.torch)
            text.set(place, "revision", revision)
        if tuple(self.slots) != old.sets:
            places = {name: at for at, name in enumerate(old.sets)}
            text.set_items(top, "sets", [Item(name, places.get(name)) for name in self.slots])
        parse_document(text.encode(), ForkConfig, FORK_FILE)
        return text.encode()


def _set_file(name: str) -> str:
    return f"patches/{name}/set.yaml"
