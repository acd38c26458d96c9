"""A configured tree whose files can be compiled one by one, without the libraries that ninja puts first."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from pipeline.build.backend import Backend
from pipeline.build.compile import explain_failure
from pipeline.build.launcher.__main__ import unwrapped
from pipeline.build.watch import BuildWatcher
from pipeline.build.workspace import Workspace
from pipeline.fork.series import Fork
from pipeline.support.console import say
from pipeline.support.errors import Failed
from pipeline.support.process import Command

SOURCES = (".c", ".cc", ".cpp", ".cu", ".hip")

_CONFIGURED = "-- Build files have been written to"


class Unit(msgspec.Struct, frozen=True):
    command: str  # for a shell, in the build folder
    file: str
    output: str


class _Configured(Exception):
    pass


@dataclass(frozen=True)
class Units:
    fork: Fork
    workspace: Workspace
    backend: Backend

    def prepare(self) -> list[Unit]:
        """Configure, and run the code generators."""
        workspace = self.workspace
        say(f"Configuring and running the code generators (log: {workspace.log})")
        if not (workspace.build_folder / "build.ninja").exists():
            # PEP 517 has no hook that only configures, so the build is stopped at that point.
            with suppress(_Configured):
                self._run([*self.backend.command, workspace.folder / "unused"], workspace.tree, _CONFIGURED)
        self.run(["ninja", "build.ninja"])
        listing = workspace.folder / "commands.json"
        self.run(["sh", "-c", 'ninja -t compdb > "$0"', listing])
        steps = [
            step for step in msgspec.convert(json.loads(listing.read_bytes()), list[Unit]) if step.command
        ]
        if generated := [step.output for step in steps if step.output.endswith((".h", ".hpp", *SOURCES))]:
            self.run(["ninja", *generated])
        units = [step for step in steps if step.output.endswith(".o") and step.file.endswith(SOURCES)]
        for unit in units:
            (workspace.build_folder / unit.output).parent.mkdir(parents=True, exist_ok=True)
        return units

    def with_env(self, env: Mapping[str, str]) -> "Units":
        return replace(self, backend=replace(self.backend, env={**self.backend.env, **env}))

    def source_of(self, unit: Unit) -> str:
        """Its path in the tree. For a CPU kernel's copy, that of the kernel, which may be generated."""
        return os.path.relpath(unwrapped(str(self.workspace.build_folder / unit.file)), self.workspace.tree)

    def run(self, command: Command, source: str = "") -> str:
        """In the build folder. A failure that names no file is put down to `source`."""
        return self._run(command, self.workspace.build_folder, source=source)

    def error_of(self, command: Command, source: str) -> str:
        """Empty where it compiles. One file's failure need not stop the rest."""
        try:
            self.run(command, source)
        except Failed as error:
            return error.problem
        return ""

    def _run(self, command: Command, cwd: Path, stop_at: str = "", source: str = "") -> str:
        watcher = BuildWatcher()

        def read(line: str) -> None:
            watcher.read(line)
            if stop_at and line.startswith(stop_at):
                raise _Configured

        finished = self.workspace.run(command, cwd, self.backend.env, read)
        if finished.code:
            watcher.error_file = watcher.error_file or source
            heading = f"{source} does not compile" if source else "The build failed"
            raise explain_failure(self.fork, self.workspace, watcher, finished, heading)
        return finished.output
