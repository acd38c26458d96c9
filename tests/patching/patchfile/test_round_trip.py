"""Export then apply is the identity, on seeded random histories."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from pipeline.patching.land.series import land_exactly
from pipeline.patching.patchfile import format_patch, read_commit, read_patches, tree_of
from pipeline.support.git import Repository
from tests.helpers import CHECKOUT, commit, git

PATHS = [
    "f",
    "d/f.txt",
    "d/e/g",
    "a/b",
    "b/ x ",
    "two words",
    'q"uote',
    "tab\there",
    "new\nline",
    "é/ü",
    "-x",
    "back\\slash",
    "\udcff",
]
LINES = [
    b"x\n",
    b"y\n",
    b"\n",
    b"crlf\r\n",
    b"-- \n",
    b"--\n",
    b"++ b/f\n",
    b"@@ -1 +1 @@\n",
    b"\\ no\n",
    b"\xe9\r\x0c\n",
    b"diff --git a/f b/f\n",
]
PROSE = [
    "[ROCm] Fix",
    "[PATCH 1/2] x",
    "",
    "---",
    "diff --git a/f b/f",
    "--- a/f\n+++ b/f",
    "From: A <a@x.invalid>",
    "é ",
    "> x",
    "=?utf-8?q?x?=",
    " y\r",
    f"From {'0' * 40} Mon Sep 17 00:00:00 2001\nTo: x",
]
NAMES = ["Test", "T. Est, Jr", 'A "B" C\\', "Tést (ci)"]


def random_file(chance, old):
    kind = chance.choice(["100644"] * 6 + ["100755", "120000", "160000", "binary"])
    if kind == "binary":
        return "100644", (old[1] if old else b"") + b"\0" + chance.randbytes(chance.choice([1, 300]))
    if kind in ("120000", "160000"):
        return kind, chance.randbytes(20).hex().encode()
    lines = old[1].splitlines(keepends=True) if old else chance.choices(LINES, k=chance.choice([0, 3, 30]))
    for _ in range(chance.randrange(3)):
        at = chance.randint(0, len(lines))
        lines[at : at + chance.randrange(3)] = chance.choices(LINES, k=chance.randrange(3))
    return kind, b"".join(lines)[: chance.choice([None, None, -1])]


def random_history(seed, length=12):
    chance, files, stream = random.Random(seed), {}, []
    while len(stream) < length:
        before = dict(files)
        for path in chance.sample(PATHS, chance.randint(1, 4)):
            if path in files and chance.random() < 0.3:
                files[chance.choice(PATHS)] = files.pop(path)
            else:
                files[path] = random_file(chance, files.get(path))
        if files == before:
            continue
        message = "\n".join([*chance.choices(PROSE, k=chance.randrange(4)), "End\n"]).encode()
        who = f"{chance.choice(NAMES)} <t@x.invalid> {chance.randrange(2**31)} "
        who += f"{chance.choice(['+0000', '-0330'])}"
        parts = [
            f"commit refs/heads/main\nauthor {who}\ncommitter {who}\n".encode(),
            data(message),
            b"deleteall\n",
        ]
        for path, (mode, content) in files.items():
            name = b'"%s"\n' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
            inline = b"M %s inline %s%s" % (mode.encode(), name, data(content))
            parts.append(b"M 160000 %s %s" % (content, name) if mode == "160000" else inline)
        stream.append(b"".join(parts))
    repo = Repository.create(Path("history.git"))
    repo.run("fast-import", "--quiet", stdin=b"".join(stream))
    return repo, repo.text("rev-list", "--reverse", "main").split()


def data(content):
    return b"data %d\n%s\n" % (len(content), content)


def facts(repo, commit_id):
    text = read_commit(repo, commit_id)
    return repo.read(commit_id).split()[1], text.author, text.message


@pytest.mark.parametrize("seed", range(int(os.environ.get("TORCHFORK_TEST_SEEDS", "12"))))
def test_export_then_apply_is_the_identity(seed):
    repo, (base, *commits) = random_history(seed)
    patches = [format_patch(repo, each, base) for each in commits]
    Path("all.patch").write_bytes(b"".join(patches))
    fresh = Repository.create(Path("fresh.git"))  # has none of the patches' results
    fresh.run(
        "unpack-objects", stdin=repo.run("pack-objects", "--revs", "--stdout", stdin=f"{base}\n".encode())
    )

    landing = land_exactly(fresh, base, read_patches(Path("all.patch"), tree_of(fresh, base)))
    assert not landing.conflicts
    assert [facts(fresh, each.commit) for each in landing.patches] == [facts(repo, each) for each in commits]
    assert [format_patch(fresh, each.commit, base) for each in landing.patches] == patches


def test_git_am_takes_our_files_and_the_repositorys_settings_do_not_change_them():
    base = commit("repo", {"f": "a\r\n\nb\r\n", "é": b"\0" * 99})
    made = commit("repo", {"f": "a\r\n\nc\r\n", "é": b"\1\0" * 99}, "Föx\n\nWhy.")
    repo = Repository.open(Path("repo"))
    patch = format_patch(repo, made, base)
    for setting in (
        "diff.noprefix=1",
        "diff.context=0",
        "core.abbrev=5",
        "core.quotePath=0",
        "core.compression=0",
        "diff.suppressBlankEmpty=1",
    ):
        git("repo", "config", *setting.split("="))
    assert format_patch(repo, made, base) == patch
    git("repo", "reset", "-q", "--hard", base)
    git("repo", "am", "--keep-cr", stdin=patch)
    assert facts(repo, repo.resolve("HEAD")) == facts(repo, made)


def test_autocrlf_leaves_a_projects_patch_files_alone():
    files = {
        ".gitattributes": (CHECKOUT / ".gitattributes").read_bytes(),
        "patches/s/p.patch": b"+a\r\n+b\n",
        "patches/s/q.patch": b"+a\n",
    }
    commit("project", files)
    subprocess.run(["git", "clone", "-q", "-c", "core.autocrlf=true", "project", "clone"], check=True)
    assert all(
        Path("clone", name).read_bytes() == files[name] for name in files if name.startswith("patches")
    )
