"""Running a clang command with precompiled headers.

A HIP file is parsed once for the host and once for each GPU, and each pass needs a header of its own. The
driver has no option for that, so we ask it for its jobs (-###) and run them ourselves.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import shlex
import subprocess
import sys
import tempfile

from . import depfiles

FALLBACKS = "fallbacks.log"  # a line for each pass that had to do without its headers
_KILLED = -9  # for lack of memory, and the plain command needs no less

# Options that differ from file to file without changing what a header means.
_PER_FILE_WITH_VALUE = {
    "-o",
    "-MT",
    "-dependency-file",
    "-main-file-name",
    "-fcuda-include-gpubinary",
    "-mllvm",
}
_PER_FILE = re.compile(r"-W|-cuid=|-f(debug|coverage)-compilation-dir=|-emit-(obj|llvm)|-sys-header-deps")


def value_of(command: list[str], option: str) -> str:
    return command[command.index(option) + 1] if option in command[:-1] else ""


def compile_with_headers(command: list[str], source: str, headers: tuple[str, ...], store: str) -> int | None:
    """The exit code; None where the plain command should run, so that any error shown is the real one."""
    with tempfile.TemporaryDirectory() as scratch:
        jobs = _jobs_of(command, scratch)
        if not any(map(_parses, jobs)):  # not clang
            return None
        done = _run_jobs(jobs, headers, store)
        if done.returncode not in (0, _KILLED) and headers:
            _note_fallback(store, source, done.stderr)
            done = _run_jobs(jobs, (), store)
    if done.returncode == 0:
        sys.stderr.buffer.write(done.stderr)
    return done.returncode if done.returncode in (0, _KILLED) else None


def _parses(job: list[str]) -> bool:
    return "-cc1" in job and value_of(job, "-x") in ("c++", "hip")


def _run_jobs(
    jobs: list[list[str]], headers: tuple[str, ...], store: str
) -> subprocess.CompletedProcess[bytes]:
    """Each pass overwrites the list of dependencies, which would lose a header that only GPU code reads."""
    warnings, inputs, depfile = b"", [], ""
    for job in jobs:
        precompiled = _precompiled_for(job, headers, store) if headers and _parses(job) else None
        done = subprocess.run(
            [*job, *(["-include-pch", precompiled] if precompiled else [])], stderr=subprocess.PIPE
        )
        if done.returncode:
            return done
        warnings += done.stderr
        if written := value_of(job, "-dependency-file"):
            depfile = written
            inputs += depfiles.read(depfile)
    if depfile:  # our own header is not there yet in another build folder, where it would spoil a cache hit
        depfiles.rewrite(depfile, (path for path in inputs if not path.startswith(store)))
    return subprocess.CompletedProcess([], 0, b"", warnings)


def _jobs_of(command: list[str], scratch: str) -> list[list[str]]:
    listing = subprocess.run([*command, "-###"], capture_output=True, env={**os.environ, "TMPDIR": scratch})
    lines = [] if listing.returncode else os.fsdecode(listing.stderr).splitlines()
    return [shlex.split(line.replace("\\$", "$")) for line in lines if line.startswith(' "')]


def _precompiled_for(job: list[str], headers: tuple[str, ...], store: str) -> str | None:
    shared = _shared_options(job)
    stem = os.path.join(store, hashlib.sha256(repr((shared, headers)).encode()).hexdigest()[:20])
    os.makedirs(store, exist_ok=True)
    with open(f"{stem}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.path.exists(f"{stem}.failed"):
            with open(f"{stem}.failed", "rb") as earlier:
                _note_fallback(store, job[-1], earlier.read())
            return None
        if not _is_fresh(stem):
            with open(f"{stem}.h", "w") as file:
                file.write(including(headers))
            outputs = ["-dependency-file", f"{stem}.d", "-MT", "pch", "-sys-header-deps", "-o", f"{stem}.pch"]
            before = sum(os.times()[2:4])
            made = subprocess.run(
                [*shared, "-w", "-emit-pch", "-fpch-instantiate-templates", *outputs, f"{stem}.h"],
                stderr=subprocess.PIPE,
            )
            with open(f"{stem}.seconds", "w") as cost:  # of CPU time, for the benchmark
                cost.write(str(sum(os.times()[2:4]) - before))
            if made.returncode:
                with open(f"{stem}.failed", "wb") as failure:
                    failure.write(made.stderr)
                _note_fallback(store, job[-1], made.stderr)
                return None
    return f"{stem}.pch"


def including(headers: tuple[str, ...]) -> str:
    """One list serves every release of PyTorch, and headers come and go."""
    return "".join(f"#if __has_include(<{header}>)\n#include <{header}>\n#endif\n" for header in headers)


def _shared_options(job: list[str]) -> list[str]:
    shared = []
    words = iter(job[:-1])  # the last word is the source file
    for word in words:
        if word in _PER_FILE_WITH_VALUE:
            next(words)
        elif not _PER_FILE.match(word):
            shared.append(word)
    return shared


def _is_fresh(stem: str) -> bool:
    try:
        made = os.stat(f"{stem}.pch").st_mtime_ns
        return all(os.stat(path).st_mtime_ns <= made for path in depfiles.read(f"{stem}.d"))
    except OSError:
        return False


def _note_fallback(store: str, source: str, errors: bytes) -> None:
    first = next((line for line in errors.splitlines() if b"error" in line), b"")
    with open(os.path.join(store, FALLBACKS), "ab") as log:
        log.write(os.fsencode(source) + b": " + re.sub(rb"\x1b\[[\d;]*m", b"", first) + b"\n")
