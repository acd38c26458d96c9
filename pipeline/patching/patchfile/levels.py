"""Which files a diff means. A plain diff does not say how many leading folders to drop; the tree does."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable

from pipeline.patching.changes import FileChange
from pipeline.patching.patchfile.hunks import new_text, old_text
from pipeline.patching.patchfile.names import fault_of
from pipeline.patching.patchfile.parsed import Damaged, Section
from pipeline.support.git import Repository

# The content of a path in the target, anything but None for a folder, and None where there is nothing.
Tree = Callable[[str], bytes | None]

_SPARE_COPY = re.compile(r"(\.(orig|old|bak|new|mod|modified|patched|fixed)|~)(/|$)")
_STATE_LEVEL = "State the level with -p, as in `-p0`, or make the patch with `git diff`."


def tree_of(repository: Repository, commit: str) -> Tree:
    return lambda path: repository.read(f"{commit}:{path}")


def settle(
    sections: list[Section], tree: Tree, level: int | None, usual: int | None
) -> tuple[FileChange, ...]:
    """`level` is the stated -p, and `usual` the one to take unless the tree speaks against it."""
    levels = [_git_level(section) if level is None else level for section in sections]
    if unsettled := [section for section, known in zip(sections, levels, strict=True) if known is None]:
        level = _choose_level(unsettled, tree, usual)
    return tuple(
        _file_change(section, (level or 0) if known is None else known, tree)
        for section, known in zip(sections, levels, strict=True)
    )


def _parts(name: str, section: Section) -> list[str]:
    if section.is_git:
        return name.split("/")
    return re.split("/+", name if "/" in name else name.replace("\\", "/"))


def _prefix_length(section: Section) -> int | None:
    """How many leading folders differ between the two names; None where the names do not show it."""
    names = [_parts(name, section) for name in section.names]
    if len(names) == 2 and not (section.renamed or section.copied):
        new, old = names
        if same := [count for count in range(len(new)) if new[count:] == old[count:]]:
            return same[0]
    return 1 if all(len(parts) > 1 and parts[0] in ("a", "b") for parts in names) else None


def _git_level(section: Section) -> int | None:
    if not section.is_git:
        return None
    length = _prefix_length(section)
    if section.renamed or section.copied:
        return int([name[:2] for name in section.names] == ["b/", "a/"])
    return length if length in (0, 1) else None


def _paths(section: Section, level: int) -> list[str]:
    """The names at a level, the new one first. An absolute name stays so unless more than / goes."""
    paths = []
    for name in section.names:
        parts = _parts(name, section)
        if level == 1 and not parts[0]:
            paths.append(name)
        elif len(parts) > level:
            paths.append("/".join(part for part in parts[level:] if part != "."))
    return list(dict.fromkeys(paths))


def _present(section: Section, level: int, tree: Tree) -> list[str]:
    return [path for path in _paths(section, level) if not fault_of(path) and tree(path) is not None]


def _fits(section: Section, content: bytes | None) -> bool:
    text = _trimmed(content or b"")
    return all(_trimmed(old_text(hunk)) in text for hunk in section.hunks)


def _trimmed(text: bytes) -> bytes:
    """As a commit hook may have left the patch: without white space at the ends of its lines."""
    return b"\n".join(line.rstrip() for line in text.removeprefix(BOM_UTF8).split(b"\n"))


def _all_fit(sections: list[Section], level: int, tree: Tree) -> bool:
    return all(any(_fits(part, tree(path)) for path in _present(part, level, tree)) for part in sections)


def _may_be_new(section: Section) -> bool:
    hunks = section.hunks
    return section.created or (
        not section.is_git and len(hunks) == 1 and not hunks[0].old_start and not old_text(hunks[0])
    )


def _choose_level(sections: list[Section], tree: Tree, usual: int | None) -> int:
    lengths = [_prefix_length(section) for section in sections]
    depth = min(max(len(_parts(name, section)) for name in section.names) for section in sections)
    shown = max((length for length in lengths if length is not None), default=None)
    natural = min(max(shown or 0, usual or 0), depth - 1)
    existing = [section for section in sections if not _may_be_new(section)]
    if not existing:
        return natural if shown or usual or depth == 1 else _level_of_new_files(sections, tree)
    found = [level for level in range(depth) if all(_present(part, level, tree) for part in existing)]
    lettered = all(name[:2] in ("a/", "b/") for section in sections for name in section.names)
    if natural in found and (usual == natural or (lettered and natural == 1)):
        return natural
    likely = [level for level in found if level <= max(natural, 1)]
    if len({tuple(_present(part, level, tree)[0] for part in existing) for level in likely}) > 1:
        if [level for level in likely if _all_fit(existing, level, tree)] == [natural]:
            return natural
        choices = " or ".join(f"{_present(existing[0], level, tree)[0]!r} (-p{level})" for level in likely)
        raise Damaged(existing[0].index, f"this could mean {choices}", _STATE_LEVEL)
    if natural in found:
        return natural
    # A file that is gone must not be mistaken for its namesake in a folder above.
    for level in found:
        if level <= natural or (
            _is_foreign(existing[0], natural, tree) and (level == 1 or _all_fit(existing, level, tree))
        ):
            return level
    return natural


def _is_foreign(section: Section, level: int, tree: Tree) -> bool:
    """Whether the name starts, at this level, with a folder that the tree lacks."""
    paths = _paths(section, level)
    return not any(map(fault_of, paths)) and all(tree(path.split("/")[0]) is None for path in paths)


def _level_of_new_files(sections: list[Section], tree: Tree) -> int:
    for level in (0, 1):
        paths = [_paths(section, level)[0] for section in sections]
        if any(fault_of(path) or ("/" in path and tree(path.split("/")[0]) is not None) for path in paths):
            return level
    if all(name.startswith("./") for section in sections for name in section.names):
        return 0
    choices = " or ".join(f"{_paths(sections[0], level)[0]!r} (-p{level})" for level in (0, 1))
    raise Damaged(sections[0].index, f"the new file could be {choices}", _STATE_LEVEL)


def _one_path(section: Section, level: int, paths: list[str], tree: Tree) -> str:
    """Of two names for one file, as in `diff -u f.orig f`, the one that is meant."""
    if len(paths) > 1:
        paths = (
            _present(section, level, tree) or [path for path in paths if not fault_of(path)][:1] or paths[:1]
        )
    if len(paths) > 1:
        paths = [path for path in paths if not _SPARE_COPY.search(path)] or paths
    if len(paths) > 1:
        advice = "Put the name of the file to change on both the --- and the +++ line."
        raise Damaged(section.index, f"this could mean {paths[1]!r} or {paths[0]!r}", advice)
    return paths[0]


def _goes_on_top(section: Section, content: bytes | None) -> bool:
    """`diff -U0` writes new first lines as `diff -N` does a new file. A version of that file shares lines."""
    if content is None:
        return False
    added = {line.strip() for line in section.hunks[0].added if re.search(rb"\w", line)}
    lines = content.splitlines(keepends=True)
    is_done = len(lines) > len(section.hunks[0].added) and content.startswith(new_text(section.hunks[0]))
    return is_done or added.isdisjoint(line.strip() for line in lines)


def _file_change(section: Section, level: int, tree: Tree) -> FileChange:
    paths = _paths(section, level)
    moved = section.renamed or section.copied
    if len(paths) < 1 + moved:
        raise Damaged(
            section.index, f"-p{level} leaves nothing of {section.names[0]!r}", "Correct the level."
        )
    new, old = paths if moved else [_one_path(section, level, paths, tree)] * 2
    for path in (old, new):
        if fault := fault_of(path):
            raise Damaged(
                section.index, f"the path {path!r} {fault}", "A patch may only change the tree's files."
            )
    if section.cut_short and _trimmed(old_text(section.hunks[-1])) not in _trimmed(tree(old) or b""):
        raise section.cut_short
    created = section.created or (_may_be_new(section) and not _goes_on_top(section, tree(old)))
    return FileChange(
        old_path=None if created else old,
        new_path=None if section.deleted else new,
        old_mode=section.old_mode,
        new_mode=section.new_mode,
        old_blob=section.old_blob,
        new_blob=section.new_blob,
        hunks=tuple(section.hunks),
        binary_literal=section.literal,
        binary_delta=section.delta,
        is_copy=section.copied,
    )
