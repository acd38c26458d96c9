"""Git, through GitPython, with the user's settings kept out of everything but fetch and push."""

import os
import re
import shlex
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TypedDict, Unpack

from pipeline.support.console import log
from pipeline.support.errors import BadInput, Failed, MachineLacks
from pipeline.support.process import DISK_FULL, disk_full

# Without this, importing GitPython raises where git is missing, before we can say what to install.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")

from git import Commit, Git, GitCommandError, GitCommandNotFound, Repo

MINIMUM_VERSION = (2, 39)

_CANNOT_WRITE = re.compile(
    r"(fatal|error): .*(Read-only file system|Permission denied|insufficient permission).*"
)
_reading = threading.Lock()  # threads share one pipe to `cat-file`, and would take each other's answers

_BYTES_KEPT = 16 << 20
_FULL_ID = re.compile(r"[0-9a-f]{40}")
# A repository's own configuration is still read, so what could change a result is pinned here.
_PINNED = {
    "core.hooksPath": os.devnull,
    "core.attributesFile": os.devnull,
    "core.excludesFile": os.devnull,
    "core.autocrlf": "false",
    "core.fsmonitor": "false",
    "commit.gpgSign": "false",
    "tag.gpgSign": "false",
    "i18n.commitEncoding": "UTF-8",
    "i18n.logOutputEncoding": "UTF-8",
    "log.showSignature": "false",
    "color.ui": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
_WITHOUT_USER_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
}
# Set by git for hooks and aliases; they would point our commands at another repository.
_LOCATION_VARIABLES = {
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_DEFAULT_HASH",
}
# These say only where git is, or how it reaches a server or a person. Unsetting one costs a process a call.
_HARMLESS = re.compile(r"GIT_(EXEC_PATH|PYTHON_.*|SSL_.*|SSH.*|ASKPASS|PAGER)")


@dataclass(frozen=True)
class Identity:
    name: str
    email: str
    date: str  # git's raw form: "1700000000 +0100"

    def __str__(self) -> str:
        return f"{self.name} <{self.email}> {self.date}"


# Signs every commit whose id must be the same on any machine.
TOOL_IDENTITY = Identity("torchfork", "torchfork@localhost", "946684800 +0000")


class _Options(TypedDict, total=False):
    stdin: bytes | BinaryIO
    env: Mapping[str, str] | None
    user_settings: bool  # keeps credentials and proxies
    timeout: float | None


class GitFailed(Failed):
    def __init__(self, subcommand: str, stderr: str) -> None:
        super().__init__(f"git {subcommand} failed: {stderr}", "Run with --verbose to see the command.")
        self.stderr = stderr


@dataclass(frozen=True)
class Repository:
    git_dir: Path
    work_tree: Path | None = None

    @classmethod
    def open(cls, path: Path) -> "Repository":
        """The repository at or above `path`, bare or not. Its work tree is left alone."""
        # The user's settings apply here, for safe.directory.
        done = _execute(["-C", str(path), "rev-parse", "--absolute-git-dir"], user_settings=True)
        if done.returncode:
            raise BadInput(
                f"{path} is not a git repository that can be used: {_text(done.stderr)}",
                "Give the folder of a clone or of a bare repository.",
            )
        return cls(Path(os.fsdecode(done.stdout.rstrip(b"\n"))))

    @classmethod
    def create(cls, path: Path) -> "Repository":
        """The bare repository at `path`, made if it is not there."""
        repository = cls(path.absolute())
        if not (path / "objects").is_dir():
            path.mkdir(parents=True, exist_ok=True)
            repository.run("init", "--quiet", "--bare", "--template=", "--initial-branch=main")
        return repository

    def attempt(
        self, *arguments: str | Path, **options: Unpack[_Options]
    ) -> subprocess.CompletedProcess[bytes]:
        """Run git and leave the exit code to the caller."""
        place = [f"--git-dir={self.git_dir}"]
        if self.work_tree:
            place += ["-C", str(self.work_tree), f"--work-tree={self.work_tree}"]
        return _execute([*place, *map(str, arguments)], **options)

    def run(self, *arguments: str | Path, **options: Unpack[_Options]) -> bytes:
        done = self.attempt(*arguments, **options)
        if done.returncode:
            subcommand = next(word for word in map(str, arguments) if word != "-c" and "=" not in word)
            raise GitFailed(subcommand, _text(done.stderr))
        return done.stdout

    def text(self, *arguments: str | Path, **options: Unpack[_Options]) -> str:
        return os.fsdecode(self.run(*arguments, **options)).rstrip("\n")

    def find(self, revision: str, kind: str = "commit") -> str | None:
        if _FULL_ID.fullmatch(revision) and "api" in vars(self):  # its reader spares a process
            return self._objects.get(f"{revision}^{{{kind}}}")[0]
        done = self.attempt("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{{kind}}}")
        return None if done.returncode else done.stdout.decode().strip()

    def resolve(self, revision: str, kind: str = "commit") -> str:
        if found := self.find(revision, kind):
            return found
        raise BadInput(
            f"{self.git_dir} has no {kind} {revision!r}.", "Check the spelling, or fetch it first."
        )

    def read(self, name: str) -> bytes | None:
        """The content of an object, by id or as `commit:path`; None where there is none."""
        if "\n" in name or not name.isascii():  # the batch protocol is one line of UTF-8 a name
            done = self.attempt("cat-file", "blob", name)
            return None if done.returncode else done.stdout
        return self._objects.get(name)[1]

    def set_ref(self, name: str, target: str) -> None:
        with _explained("update-ref"):
            self.api.git.update_ref(name, target)

    def commits(self, *revisions: str, **options: Any) -> list[Commit]:
        """As `git rev-list` with these options lists them."""
        with _explained("rev-list"):
            return list(self.api.iter_commits(list(revisions), **options))  # type: ignore[arg-type]

    def is_ancestor(self, commit: str, of: str) -> bool:
        try:
            return self.api.is_ancestor(commit, of)  # type: ignore[arg-type]
        except GitCommandError:  # one of them is not here
            return False

    def commit_tree(
        self,
        tree: str,
        parents: list[str],
        message: str,
        author: Identity = TOOL_IDENTITY,
        committer: Identity = TOOL_IDENTITY,
    ) -> str:
        """A commit whose id depends on the arguments alone."""
        header = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
        header += [f"author {author}", f"committer {committer}"]
        content = "\n".join([*header, "", message.rstrip("\n"), ""])
        return self.text("hash-object", "-t", "commit", "-w", "--stdin", stdin=content.encode())

    @cached_property
    def api(self) -> Repo:
        """GitPython's view. It keeps one `cat-file` running, so that reading objects starts no process."""
        repo = _Repo(self.git_dir, expand_vars=False)
        repo.git.set_persistent_git_options(git_dir=str(self.git_dir))
        return repo

    @cached_property
    def _objects(self) -> "_ObjectReader":
        return _ObjectReader(self.api.git)


class _ObjectReader:
    """Keeps what it has read lately, since each question to git costs two switches between processes."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._by_id: dict[str, bytes] = {}
        self._size = 0

    def get(self, name: str) -> tuple[str, bytes] | tuple[None, None]:
        """Its id and content."""
        with _reading:
            if name in self._by_id:
                return name, self._by_id[name]
            try:
                found, _, size, content = self._git.get_object_data(name)
            except ValueError:
                return None, None
            self._size += size
            self._by_id[found := os.fsdecode(found)] = content
            if self._size > _BYTES_KEPT:
                self._by_id, self._size = {}, 0
            return found, content


class Runner(Git):
    """GitPython's runner, with our pinned settings and without the variables that would mislead git."""

    user_settings = False

    def execute(self, command: Any, *, env: Mapping[str, str] | None = None, **options: Any) -> Any:  # type: ignore[override]
        log.debug("$ git %s", shlex.join(command[1:]))
        added = {"GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1"}
        added["MALLOC_TOP_PAD_"] = "4194304"  # or glibc returns zlib's memory after each object
        added |= ({} if self.user_settings else _WITHOUT_USER_SETTINGS) | dict(env or {})
        # GitPython can only add to the environment.
        unset = [f"--unset={name}" for name in os.environ if self._misleads(name) and name not in added]
        pinned = [word for name, value in _PINNED.items() for word in ("-c", f"{name}={value}")]
        words = [*(["env", *unset] if unset else []), command[0], *pinned, *command[1:]]
        try:
            return super().execute(words, env=added, **options)
        except GitCommandNotFound as error:
            raise _no_git() from error

    def _misleads(self, name: str) -> bool:
        is_setting = name.startswith("GIT_") and not _HARMLESS.fullmatch(name)
        return name in _LOCATION_VARIABLES or (is_setting and not self.user_settings)


class _Repo(Repo):
    GitCommandWrapperType = Runner


def version() -> tuple[int, ...]:
    try:
        return Git().version_info
    except GitCommandNotFound as error:
        raise _no_git() from error


@contextmanager
def _explained(subcommand: str) -> Iterator[None]:
    try:
        yield
    except GitCommandError as error:
        _blame_machine(error.stderr)
        raise GitFailed(subcommand, error.stderr.strip()) from error


def _blame_machine(stderr: str) -> None:
    if DISK_FULL in stderr or "Disk quota exceeded" in stderr:
        raise disk_full()
    if refused := _CANNOT_WRITE.search(stderr):
        raise MachineLacks(
            f"git cannot write: {refused[0]}", "Check the repository's permissions, or use a copy of it."
        )


def _execute(
    arguments: list[str],
    stdin: bytes | BinaryIO = b"",
    env: Mapping[str, str] | None = None,
    user_settings: bool = False,
    timeout: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """For plumbing that GitPython has no call for, which takes and gives bytes."""
    runner, given = Runner(), stdin if isinstance(stdin, bytes) else None
    runner.user_settings = user_settings
    source = stdin if given is None else subprocess.PIPE
    command = [Git.GIT_PYTHON_GIT_EXECUTABLE or "git", *arguments]
    env = {"GIT_FLUSH": "0", **(env or {})}  # or git writes each record by itself
    started = runner.execute(
        command, env=env, istream=source, as_process=True
    )  # kills git when it is dropped
    output, errors = started.communicate(given, timeout)
    if started.returncode:
        _blame_machine(_text(errors))
    return subprocess.CompletedProcess(command, started.returncode, output, errors)


def _no_git() -> MachineLacks:
    return MachineLacks("git was not found.", "Install git {}.{} or newer.".format(*MINIMUM_VERSION))


def _text(output: bytes) -> str:
    return output.decode(errors="replace").strip()
