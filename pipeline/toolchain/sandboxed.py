"""A toolchain that is a folder holding a whole system, which commands enter through the sandbox."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from pipeline.support import process
from pipeline.support.files import key_of, write_atomically
from pipeline.support.offline import ANSWERS
from pipeline.toolchain import sandbox
from pipeline.toolchain.interface import Access, Toolchain
from pipeline.toolchain.pip import fill_wheelhouse, requirements_of
from pipeline.toolchain.pythons import portable_python
from pipeline.toolchain.uv import install_by_links


@dataclass(frozen=True, kw_only=True)
class SandboxedToolchain(Toolchain):
    root: Path
    overlay: Path | None = None  # its files take the place of the root's
    python_folders: tuple[Path, ...] = field(default=())  # of an interpreter from outside the root

    def host_command(self, command: process.Command, access: Access) -> process.Command:
        access = replace(access, readable=[*access.readable, *self.python_folders])
        return [*sandbox.for_work(self.root, access, self.overlay), *command]

    def host_path(self, path: str | Path) -> Path:
        if any(map(Path(path).is_relative_to, self.python_folders)):
            return Path(path)
        return self.root / Path(path).relative_to("/")

    def inspect(self, *command: str) -> process.Finished:
        """A root never changes under its key, so a command that has succeeded in it runs only once."""
        inputs = key_of(self.key, self.overlay, self.python_folders, self.environment(), command)
        if (answer := self.root.with_name(ANSWERS) / inputs).exists():
            return process.Finished(0, answer.read_bytes().decode())
        if not (finished := super().inspect(*command)).code:
            with suppress(OSError):  # a site may share its toolchains read-only
                write_atomically(answer, finished.output)
        return finished

    def folders(self) -> tuple[Path, ...]:
        return (self.root, *self.python_folders)

    def with_python(self, wanted: str | None) -> Toolchain:
        if wanted is None or self.has_python(wanted):
            return self
        program, prefix = portable_python(wanted)
        return replace(self, python=str(program), python_folders=(prefix,))

    def pip_install(
        self, venv: Path, requirements: Sequence[str], wheels: Sequence[Path] = ()
    ) -> process.Finished:
        # The sandbox has no network, and pip's index, proxy and certificates are set up on the host.
        given = {parse_wheel_filename(wheel.name)[0] for wheel in wheels}
        stated = [*map(Requirement, requirements), *(each for w in wheels for each in requirements_of(w))]
        needed = [each for each in stated if canonicalize_name(each.name) not in given]
        wheelhouse = fill_wheelhouse(self.python_version(), needed, self.glibc_version())
        return install_by_links(self, venv, wheelhouse, requirements, wheels)
