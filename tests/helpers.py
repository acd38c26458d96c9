"""What the tests share: real git repositories, and the command as a user runs it."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parent.parent


def lacking(*programs):
    """Why a test must be skipped; empty where all of them are installed."""
    missing = [each for each in programs if not shutil.which(each)]
    return f"needs {', '.join(missing)}" if missing else ""


def needs(*programs):
    return pytest.mark.skipif(bool(lacking(*programs)), reason=lacking(*programs))


def git(repo, *arguments, stdin=b""):
    done = subprocess.run(["git", "-C", repo, *map(str, arguments)], input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return os.fsdecode(done.stdout).rstrip("\n")


def write_files(root, files):
    """Write {path: text or bytes}; None deletes."""
    for name, content in files.items():
        path = Path(root, name)
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_script(path, text):
    write_files(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)


def commit(repo, files, message="change"):
    """Commit `files` on the current branch of `repo`, which is made if it is not there."""
    if not Path(repo, ".git").exists():
        Path(repo).mkdir(parents=True, exist_ok=True)
        git(repo, "init", "-q", "-b", "main")
    write_files(repo, files)
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "--allow-empty", "-m", message)
    return git(repo, "rev-parse", "HEAD")


def show(repo, revision, path):
    return subprocess.check_output(["git", "-C", repo, "cat-file", "blob", f"{revision}:{path}"])


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def command_line(*arguments):
    return [sys.executable, "-m", "pipeline", *map(str, arguments)]


def torchfork(*arguments, cwd=None, env=None):
    """Run the command in a process of its own. A traceback fails the test."""
    done = subprocess.run(
        command_line(*arguments),
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)
