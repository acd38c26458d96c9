"""`patches/<set>/checks.yaml`."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from pipeline.project.document import Section
from pipeline.project.fork_yaml import Name
from pipeline.project.sets import require_inner_path, require_range


class Compile(Section, frozen=True):
    """Compile one file, and assert on what comes out."""

    look_at: Literal["isa", "ir", "symbols"]
    source: str = ""  # in the hipified tree
    probe: str = ""  # in the set's folder
    archs: tuple[str, ...] = ()  # each must pass; none means the host's code
    flags: tuple[str, ...] = ()
    function: str = ""  # a pattern for the mangled names to look at; each must pass
    has: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()
    loops_end: bool = False
    must_compile: bool = False  # a compile error is the defect, where it would otherwise be no answer

    def __post_init__(self) -> None:
        if bool(self.source) == bool(self.probe):
            raise ValueError("compile needs exactly one of source and probe")
        require_inner_path(self.source or self.probe)
        if not (self.has or self.lacks or self.loops_end or self.must_compile):
            raise ValueError("this check could not fail: give has, lacks, loops_end or must_compile")
        if self.loops_end and self.look_at != "ir":
            raise ValueError("loops_end needs `look_at: ir`; in the ISA an endless loop gets a dummy exit")
        if self.function and self.look_at == "symbols":
            raise ValueError("function goes with isa or ir; symbols are the whole object's")
        for pattern in (self.function, *self.has, *self.lacks):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None


class Launch(Section, frozen=True):
    """Compile one file's GPU code, and have a script run it on a device."""

    source: str  # in the hipified tree
    archs: Annotated[tuple[str, ...], Meta(min_length=1)]
    script: Annotated[tuple[str, ...], Meta(min_length=1)]  # the code object's path is its last argument
    flags: tuple[str, ...] = ()
    seconds: Annotated[float, Meta(gt=0)] = 30  # a script that takes longer has found a hang

    def __post_init__(self) -> None:
        require_inner_path(self.source)
        require_inner_path(self.script[0])


class Check(Section, frozen=True):
    name: Name
    shows: str  # what passing means
    patch: str = ""  # the one it is for; empty means the whole set
    torch: str = ""
    toolchain: str = ""  # empty: torchfork's own Python, or for `compile` the line's toolchain
    guard: bool = False  # holds without the patch too: what the patch must not break
    timeout: float = 600
    reads: tuple[str, ...] | None = None  # patterns for the tree's files; it sees no others
    compile: Compile | None = None
    script: tuple[str, ...] = ()  # a Python file in the set's folder, and its arguments
    command: tuple[str, ...] = ()
    launch: Launch | None = None

    def __post_init__(self) -> None:
        require_range(self.torch)
        if sum(map(bool, (self.compile, self.script, self.command, self.launch))) != 1:
            raise ValueError("a check needs exactly one of compile, script, command and launch")
        if self.script:
            require_inner_path(self.script[0])


class Checks(Section, frozen=True):
    format: Literal[1]
    checks: tuple[Check, ...] = ()

    def __post_init__(self) -> None:
        names = [check.name for check in self.checks]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two checks are named {twice!r}")
