"""Each session installs the package and calls the command of its name: `nox -s build -- --profile quick`."""

import os

import nox

nox.options.sessions = ["lint", "tests"]
nox.options.reuse_existing_virtualenvs = True

COMMANDS = "build fork doctor status rebase pick verify lock download audit test matrix release report clean"
BENCHMARKS = ["apply", "compile", "phases", "rebuild", "gpus", "shards", "commands"]


def add_command(name: str) -> None:
    def run_command(session: nox.Session) -> None:
        session.install("-e", ".")
        session.run("torchfork", name, *session.posargs)

    run_command.__doc__ = f"Run `torchfork {name}`; options go after `--`."
    nox.session(name=name)(run_command)


for command in COMMANDS.split():
    add_command(command)


@nox.session
def tests(session: nox.Session) -> None:
    """Run torchfork's own tests."""
    session.install("-e", ".[test]")
    # Without bytecode, each of the tests' commands would compile torchfork and pip from their source.
    cached = {"PYTHONDONTWRITEBYTECODE": None}
    workers = str((os.cpu_count() or 1) + 1)  # one more, since many tests wait for the disk or a server
    session.run("pytest", "-n", workers, "--dist", "worksteal", *session.posargs, env=cached)


@nox.session
def e2e(session: nox.Session) -> None:
    """Run the tests that need a provisioned toolchain or real PyTorch sources, and the benchmarks' own."""
    session.install("-e", ".[test]")
    session.run("pytest", "-m", "e2e", "-rs", *session.posargs)


@nox.session
@nox.parametrize("what", BENCHMARKS, ids=BENCHMARKS)
def bench(session: nox.Session, what: str) -> None:
    """Run one of the benchmarks of docs/performance.md. That of shards takes hours."""
    session.install("-e", ".")
    session.run("python", "-u", f"benchmarks/{what}_speed.py", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on everything, and strict mypy and the order of the folders on the source."""
    session.install("-e", ".[lint]")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")
