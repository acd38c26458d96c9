"""The guard against a patch that uses a module, header or name which upstream has deleted."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache

from pipeline.patching.land.diff import split_lines
from pipeline.patching.land.originals import Baseline
from pipeline.patching.land.tree import File, Tree, contents
from pipeline.patching.resolve.language import NAME, Language, code_only, language_of
from pipeline.patching.resolve.names import defines, names_code, new_code
from pipeline.patching.work import spend
from pipeline.support.git import Repository

_INCLUDE = re.compile(rb'^\s*#\s*include\s*[<"]([^>"]+)', re.MULTILINE)
_FILE_IN_CMAKE = re.compile(rb"[\w+-][\w./+-]*\.(?:cmake|c|cc|cpp|cu|hip|h|py)\b")
_FROM_IMPORT = re.compile(rb"^\s*from\s+(\.*)([\w.]*)\s+import\s+(\([^)]*|.*)", re.MULTILINE)
_IMPORT = re.compile(rb"^\s*import\s+(\w+)", re.MULTILINE)
_DOTTED = re.compile(rb"(?<![\w.])[A-Za-z_]\w*(?:\.\w+)+")
_MODULE_FILE = re.compile(r"(/__init__)?\.(py|pyi|pyx)(\.in)?$")
_WITH_NAMES = (Language.PYTHON, Language.C, Language.CMAKE)
_DATA = (".yaml", ".td", ".proto", ".fbs")
_TO_WORDS = bytes(byte if chr(byte).isalnum() or chr(byte) == "_" else 32 for byte in range(128)).ljust(256)


def has_new_code(path: str, ours: bytes, result: bytes) -> bool:
    language = language_of(path)
    lines = b"".join(sorted(set(split_lines(result)) - set(split_lines(ours))))
    return language in _WITH_NAMES and any(
        NAME.search(code_only(line, language)) for line in split_lines(lines)
    )


class Deletions:
    """What the base has and the target lacks, where `files` are a change's own results."""

    def __init__(self, tree: Tree, baseline: Baseline, files: Mapping[str, File | None]) -> None:
        self._tree = tree
        self._baseline = baseline
        self._files = files

    def used_by(self, path: str, ours: bytes, result: bytes) -> str | None:
        language = language_of(path)
        code = new_code(ours, result, language)
        if language is Language.PYTHON:
            gone = self._modules(path, code_only(ours, language), code_only(result, language), code)
        else:
            pattern = _INCLUDE if language is Language.C else _FILE_IN_CMAKE
            old, new = (
                set(pattern.findall(code_only(side, language, keep_strings=True))) for side in (ours, result)
            )
            gone = (name for name in sorted(map(_text, new - old)) if self._file_is_gone(name))
        return next(gone, None) or next(self._names(language, ours, code), None)

    def _file_is_gone(self, name: str) -> bool:
        ending = "/" + re.sub(r"^(\.\.?/)+", "", name)
        if not any(f"/{path}".endswith(ending) for path in self._baseline.deleted):
            return False
        return not any(f"/{path}".endswith((ending, ending + ".in")) for path in self._paths())

    def _modules(self, path: str, old: bytes, new: bytes, added: bytes) -> Iterator[str]:
        dotted = _imports(path, new) - _imports(path, old) | {_text(name) for name in _DOTTED.findall(added)}
        known = {
            _MODULE_FILE.sub("", name): name for name in self._baseline.changed if _MODULE_FILE.search(name)
        }
        for parts in sorted(name.split(".") for name in dotted):
            for length in range(1, len(parts) + 1):
                module = "/".join(parts[:length])
                for file in filter(None, (known.get(root + module) for root in ("", "python/", "src/"))):
                    if self._module_is_gone(file):
                        yield ".".join(parts[:length])
                    elif length < len(parts) and self._lost_member(file, parts[length].encode()):
                        yield ".".join(parts[: length + 1])

    def _module_is_gone(self, file: str) -> bool:
        module = _MODULE_FILE.sub("", file)
        is_deleted = self._baseline.changed[file][1] is None
        return is_deleted and not any(path.startswith((module + ".", module + "/")) for path in self._paths())

    def _lost_member(self, file: str, name: bytes) -> bool:
        current = self._files[file] if file in self._files else self._tree.get(file)
        if current is None or any(
            sign in current.content for sign in (b"import *", b"def __getattr__(name", b"globals()")
        ):
            return False
        old = code_only(self._baseline.read(file) or b"", Language.PYTHON)
        if not re.search(
            rb"(?m)^(?:(?:def|class)\s+%s\b|%s\s*[:=]|(?:from|import) .*\b%s\b)" % ((name,) * 3), old
        ):
            return False
        submodule = f"{_MODULE_FILE.sub('', file)}/{name.decode()}"
        exists = any(path.startswith((submodule + ".", submodule + "/")) for path in self._paths())
        return not exists and name not in NAME.findall(code_only(current.content, Language.PYTHON))

    def _names(self, language: Language, ours: bytes, added: bytes) -> Iterator[str]:
        names = set(NAME.findall(added)).difference(NAME.findall(names_code(ours, language)))
        if language is Language.PYTHON:  # a bare name is the file's own matter, which the merge has checked
            names &= set(re.findall(rb"\.(\w+)", added))
        if not (names := {name for name in names if len(name) > 2}):
            return
        changed = [path for path in self._baseline.changed if language_of(path) is language]
        for name in sorted(names & self._old_words(changed)):
            old = (content for _, content in self._baseline.old_contents(changed) if name in content)
            if (
                not self._is_defined_by_change(name, language)
                and not self._is_in_code(name, language)
                and any(defines(names_code(content, language), name, language) for content in old)
                and not self._is_in_other_files(name, language)  # data can take gigabytes
            ):
                yield name.decode()

    def _old_words(self, paths: list[str]) -> set[bytes]:
        seen, words = _vocabulary(self._tree.repo)
        unseen = [path for path in paths if self._baseline.changed[path][0] not in seen]
        for path, content in self._baseline.old_contents(unseen):
            words.update(content.translate(_TO_WORDS).split())
            seen.add(self._baseline.changed[path][0])
        return words

    def _is_defined_by_change(self, name: bytes, language: Language) -> bool:
        files = (file.content for file in self._files.values() if file and name in file.content)
        return any(defines(names_code(content, language), name, language) for content in files)

    def _is_in_code(self, name: bytes, language: Language) -> bool:
        files = contents(self._tree, (path for path in self._changed_first if language_of(path) is language))
        return any(_has_word(names_code(content, language), name) for _, content in files if name in content)

    def _is_in_other_files(self, name: bytes, language: Language) -> bool:
        """Of another language, which may generate or bind it."""
        paths = (
            path
            for path in self._changed_first
            if language_of(path) is not language
            and (language_of(path) in _WITH_NAMES or path.endswith(_DATA))
        )
        for _, content in contents(self._tree, paths):
            spend(len(content) // 16)
            if name in content and _has_word(content, name):
                return True
        return False

    @cached_property
    def _changed_first(self) -> list[str]:
        return sorted(self._tree.entries, key=lambda path: path not in self._baseline.changed)

    def _paths(self) -> Iterator[str]:
        yield from (path for path, file in self._files.items() if file)
        yield from self._tree.entries


@lru_cache(maxsize=1)
def _vocabulary(repo: Repository) -> tuple[set[str | None], set[bytes]]:
    """The blobs read so far and their words. It only rules names out, so all landings can share it."""
    return set(), set()


def _has_word(text: bytes, word: bytes) -> bool:
    return re.search(rb"\b%s\b" % word, text) is not None


def _imports(path: str, code: bytes) -> set[str]:
    found = {_text(name) for name in _IMPORT.findall(code)}
    for dots, module, names in _FROM_IMPORT.findall(code):
        package = posixpath.normpath(path + "/.." * len(dots)).split("/") if dots else []
        prefix = [part for part in (*package, _text(module)) if part not in ("", ".")]
        for name in re.findall(rb"(?:^|[(,])\s*(\w+|\*)", names):
            found.add(".".join([*prefix, _text(name)]).removesuffix(".*"))
    return found


def _text(name: bytes) -> str:
    return name.decode(errors="replace")
