import contextlib
import io
import json
from pathlib import Path

import yaml

from pipeline.cli import main
from tests.helpers import commit, git, show, write_files

KERNEL = "".join(f"int step{number} = {number};\n" for number in range(1, 31))
SETUP = "".join(f"option{number} = {number}\n" for number in range(1, 11))

FORK_YAML = """\
# Our fork.
format: 1
default_line: main
lines:
  main:  # the one we ship
    torch: 2.4.0
    source:
      git: ../upstream
      ref: v2.4.0  # a tag
{more}sets: [fixes]
"""
OLD_LINE = "  old:\n    torch: 2.3.0\n    source: {git: ../upstream, ref: v2.3.0}\n"
SET_YAML = """\
format: 1
version: 1
purpose: Fixes.
patches:
  # The important one.
  - file: kernel.patch
  - file: setup.patch
"""


def changed(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert text.count(old) == 1
        text = text.replace(old, new)
    return text


class Shop:
    """An upstream with the releases 2.3.0 and 2.4.0, and beside it a project with two patches."""

    def __init__(self, folder):
        self.upstream, self.root = folder / "upstream", folder / "project"
        self.release("2.3.0", {"kernel.cpp": KERNEL, "setup.py": SETUP})
        self.release("2.4.0", {})
        write_files(self.root, {"fork.yaml": FORK_YAML.format(more=""), "patches/fixes/set.yaml": SET_YAML})
        self.patch(
            "kernel", {"kernel.cpp": changed(KERNEL, "= 10;", "= 100;")}, "[ROCm] Tune the kernel\n\nWhy."
        )
        self.patch("setup", {"setup.py": SETUP + "rocm = True\n"}, "Build for ROCm")

    def release(self, version, files):
        commit(self.upstream, {"version.txt": f"{version}a0\n", **files}, f"Release {version}")
        git(self.upstream, "tag", f"v{version}")

    def patch(self, name, files, message="Change"):
        commit(self.upstream, files, message)
        git(self.upstream, "format-patch", "-1", "--full-index", f"--output={self.file(f'{name}.patch')}")
        git(self.upstream, "reset", "-q", "--hard", "HEAD^")

    def add_old_line(self):
        write_files(self.root, {"fork.yaml": FORK_YAML.format(more=OLD_LINE)})

    def file(self, name):
        return self.root / "patches/fixes" / name

    def rewrite(self, path, *pairs):
        file = self.root / path
        file.write_text(changed(file.read_text(), *pairs))

    def entries(self, name="fixes"):
        return yaml.safe_load((self.root / "patches" / name / "set.yaml").read_text())["patches"]

    def line(self, name="main"):
        return yaml.safe_load((self.root / "fork.yaml").read_text())["lines"][name]

    def snapshot(self):
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if not path.is_relative_to(self.root / "work")}

    def run(self, *words, code=0):
        return json.loads(self.text(*words, "--json", code=code))

    def text(self, *words, code=0):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            assert main(list(map(str, words))) == code, output.getvalue()
        return output.getvalue()

    def refusal(self, *words, code=2):
        return " ".join(self.run(*words, code=code)["error"].values())

    def fork(self, line="main"):
        return self.run("fork", "--line", line)["results"][0]

    def code(self, path, line="main"):
        fork = self.fork(line)
        return show(fork["repo"], fork["commit"], path).decode()

    def edit(self, *words):
        return Path(self.run("edit", *words)["work_tree"])


def statuses(output):
    return {patch["name"].partition("/")[2]: patch["status"] for patch in output["results"][0]["patches"]}
