"""The folders that checks run in: a line's base and its fork, hipified, and their generated headers."""

import fnmatch
import re
import shutil
import sys
import tempfile
import threading
from bisect import bisect_left
from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path

from pipeline.fork.hipify import SCRIPT, hipify
from pipeline.fork.series import Fork, whole_tree
from pipeline.project.checks import Check
from pipeline.support.files import key_of, locked, write_atomically
from pipeline.support.folders import home
from pipeline.support.git import Repository
from pipeline.support.trees import sync_folder, tree_of_entries
from pipeline.toolchain import Toolchain

_GENERATOR_INPUTS = (
    "torchgen",
    "aten/src/ATen/templates",
    "aten/src/ATen/native/native_functions.yaml",
    "aten/src/ATen/native/tags.yaml",
)
# CMake fills in these templates. Each has the path that its header is included by.
_CONFIGURED = {
    "c10/macros/cmake_macros.h.in": "c10/macros/cmake_macros.h",
    "torch/headeronly/macros/cmake_macros.h.in": "torch/headeronly/macros/cmake_macros.h",
    "c10/hip/impl/hip_cmake_macros.h.in": "c10/hip/impl/hip_cmake_macros.h",
    "aten/src/ATen/Config.h.in": "ATen/Config.h",
    "aten/src/ATen/cuda/CUDAConfig.h.in": "ATen/cuda/CUDAConfig.h",
    "aten/src/ATen/hip/HIPConfig.h.in": "ATen/hip/HIPConfig.h",
}
_SWITCHED_ON = re.compile(r"AT_ROCM_ENABLED|AT_PARALLEL_NATIVE|\w+_BUILD_SHARED_LIBS")
_PARTS = "parts"
_FOR_COMPILING = ("CMakeLists.txt", *_GENERATOR_INPUTS, *_CONFIGURED)


class Side:
    """The base or the fork, or some files of one. They are written only for a check that is not cached."""

    def __init__(
        self, name: str, repo: Repository, key: str, place: Path, make_tree: Callable[[], str]
    ) -> None:
        self.name = name
        self.repo = repo
        self.key = key
        self._place = place
        self._tree = cache(make_tree)
        self._matching = cache(self._files_matching)
        self._parts: dict[str, Side] = {}
        self._is_written = False
        self._lock = threading.Lock()

    @property
    def folder(self) -> Path:
        with self._lock:
            if not self._is_written:
                sync_folder(self.repo, self._tree(), self._place / "tree", self._place / "index", only=True)
                self._is_written = True
        return self._place / "tree"

    def seen_by(self, check: Check) -> "Side":
        """With `reads`, the other files are left out, so they cannot matter to its verdict."""
        if check.reads is None:
            return self
        compiled = check.compile or check.launch
        patterns = [*check.reads, *(_FOR_COMPILING if compiled else ())]
        named = [compiled.source] if compiled else [*check.script, *check.command]
        with self._lock:
            paths = {path for each in patterns for path in self._matching(each)}
            paths.update(path for path in named if path in self._entries)
            rows = "".join(f"{self._entries[path]}\t{path}\0" for path in sorted(paths))
            # The compiles that are kept know the folder by its path, so that does not follow the content.
            place = self._place / _PARTS / key_of(patterns, named)
            part = Side(self.name, self.repo, key_of(rows), place, partial(tree_of_entries, self.repo, rows))
            return self._parts.setdefault(place.name, part)

    def delete_parts(self) -> None:
        shutil.rmtree(self._place / _PARTS, ignore_errors=True)

    @cached_property
    def _entries(self) -> dict[str, str]:
        rows = self.repo.text("ls-tree", "-r", "-z", self._tree()).split("\0")[:-1]
        return {path: facts for facts, _, path in (row.partition("\t") for row in rows)}

    @cached_property
    def _paths(self) -> list[str]:
        return sorted(self._entries)

    def _files_matching(self, pattern: str) -> list[str]:
        """A folder stands for all that it holds."""
        start = re.split(r"[*?[]", pattern.rstrip("/"))[0]
        near = self._paths[
            bisect_left(self._paths, start) : bisect_left(self._paths, start + chr(sys.maxunicode))
        ]
        return [*fnmatch.filter(near, pattern), *fnmatch.filter(near, f"{pattern.rstrip('/')}/*")]

    @property
    def cxx_standard(self) -> int:
        """The tree's own. HIP's headers need 17, though torch 1 asks for 14."""
        script = self.folder / "CMakeLists.txt"
        stated = re.findall(rb"set\(CMAKE_CXX_STANDARD (\d+)", script.read_bytes()) if script.exists() else []
        return max([17, *map(int, stated)])

    def generated_headers(self, toolchain: Toolchain) -> Path:
        """What the tree's own generator and templates give. A base and its fork mostly share them."""
        tree = self.folder
        inputs = self.repo.text("ls-tree", self._tree(), "--", *_GENERATOR_INPUTS, *_CONFIGURED)
        folder = home("checks", "generated", key_of(inputs))
        with locked(home("locks", f"generated-{folder.name}"), ""):
            if not folder.exists():
                _generate(tree, folder, toolchain)
        return folder


def sides_of(fork: Fork) -> tuple[Side, Side]:
    """The caller holds the line's lock."""
    repo, place = fork.repo, home("checks", "trees", fork.line_name)
    patched = (fork.require_commit(), fork.after_hipify, *fork.submodules.values())
    base_key, fork_key = (
        key_of([repo.resolve(commit, "tree") for commit in commits if commit])
        for commits in ([fork.base.commit], patched)
    )
    return (
        Side("base", repo, base_key, place / "base", lambda: hipified_base(fork)),
        Side(
            "fork",
            repo,
            fork_key,
            place / "fork",
            lambda: fork.after_hipify or _hipify(repo, fork.whole_tree()),
        ),
    )


def hipified_base(fork: Fork) -> str:
    return _hipify(fork.repo, whole_tree(fork.base, fork.base.commit, {}))


def _hipify(repo: Repository, commit: str) -> str:
    return hipify(repo, commit) if repo.text("ls-tree", commit, "--", SCRIPT) else commit


def _generate(tree: Path, folder: Path, toolchain: Toolchain) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "include")
        draft.mkdir()
        if (tree / "torchgen/gen.py").exists():
            places = ["--source-path", tree / "aten/src/ATen", "--install_dir", draft / "ATen"]
            options = ["--per-operator-headers", "--rocm", "--generate", "headers"]
            toolchain.run(
                [toolchain.python, "-B", "-m", "torchgen.gen", *map(str, places), *options],
                cwd=Path(scratch),
                env={"PYTHONPATH": str(tree)},
                readable=[tree],
                writable=[Path(scratch)],
            )
        for template, header in _CONFIGURED.items():
            if (tree / template).exists():
                write_atomically(draft / header, _configured((tree / template).read_text(encoding="utf-8")))
        shutil.move(draft, folder)


def _configured(template: str) -> str:
    """As CMake's configure_file would, for a ROCm build with every optional library off."""

    def definition(line: re.Match[str]) -> str:
        return f"#define {line[1]}" if _SWITCHED_ON.fullmatch(line[1]) else ""

    text = re.sub(r"(?m)^#cmakedefine (\w+).*", definition, template)
    return re.sub(r"@(\w+)@", lambda name: "1" if _SWITCHED_ON.fullmatch(name[1]) else "0", text)
