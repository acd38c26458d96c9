"""A commit as a patch file that `git am` also takes. The same commit gives the same bytes anywhere."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from email.utils import format_datetime

from pipeline.patching.patchfile.mail import QUOTED_MESSAGE, read_mail
from pipeline.patching.patchfile.text import decode, split_lines
from pipeline.support.errors import BadInput
from pipeline.support.git import Identity, Repository

_DIFF_OPTIONS = (
    "--full-index",  # short ids grow with the repository, and a three-way merge needs them whole
    "--binary",
    "--find-renames=50%",
    "-l0",  # no limit that would turn renames into deletions in a large patch
    "--unified=3",
    "--inter-hunk-context=0",
    "--diff-algorithm=myers",
    "--indent-heuristic",
    f"-O{os.devnull}",  # files in the order of their paths
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--no-ext-diff",
    "--no-textconv",
    "--submodule=short",
    "--ignore-submodules=none",
    "--stat=80,50",  # lets the reader notice a file that was cut off
    "--stat-graph-width=20",
)
_SETTINGS = {"core.quotePath": "true", "core.compression": "9", "diff.suppressBlankEmpty": "false"}
# No commit id and no git version: both would change the file when the change has not.
_ENVELOPE = f"From {'0' * 40} Mon Sep 17 00:00:00 2001"
_SIGNATURE = b"-- \ntorchfork patch format 1\n"
# Lines at which `git am` or `patch` would end the message.
_ENDS_MESSAGE = re.compile(r"^(---|diff -|Index: |@@ -|\+\+\+ |From \S+ +\w{3} \w{3} )", re.MULTILINE)
_AUTHOR = re.compile(r"^author (.*?) ?<(.*)> (\d+ [+-]\d{4})$", re.MULTILINE)


@dataclass(frozen=True)
class CommitText:
    parents: tuple[str, ...]
    author: Identity
    message: str


def read_commit(repository: Repository, commit: str) -> CommitText:
    raw_header, _, raw_message = (repository.read(commit) or b"").partition(b"\n\n")
    stated = re.search(rb"^encoding ([\w-]+)$", raw_header, re.MULTILINE)
    header, message = (
        decode(part, stated[1].decode() if stated else "utf-8") for part in (raw_header, raw_message)
    )
    if not (author := _AUTHOR.search(header)):
        raise BadInput(f"{commit} is no commit with an author and a date.", "Make the commit again.")
    parents = tuple(re.findall(r"^parent (\w+)$", header, re.MULTILINE))
    return CommitText(parents, Identity(*author.groups()), message.removesuffix("\n") + "\n")


def format_patch(repository: Repository, commit: str, base: str | None = None, message: str = "") -> bytes:
    """`commit` against its first parent. `base` is recorded as the upstream commit that it was made for."""
    text = read_commit(repository, commit)
    return _patch(
        commit, replace(text, message=message or text.message), _diffs(repository, [commit])[0], base
    )


def format_patches(repository: Repository, bases: Mapping[str, str]) -> dict[str, bytes]:
    """As `format_patch` for each commit and its base, with one run of git."""
    diffs = zip(bases, _diffs(repository, bases), strict=True)
    return {
        commit: _patch(commit, read_commit(repository, commit), diff, bases[commit]) for commit, diff in diffs
    }


def _diffs(repository: Repository, commits: Iterable[str]) -> list[bytes]:
    settings = {"GIT_CONFIG_COUNT": str(len(_SETTINGS))}
    for number, (key, value) in enumerate(_SETTINGS.items()):
        settings |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    # Git copies a line that names no commit, and no line of a diff starts with this sign.
    asked = "".join(f"{repository.resolve(commit)}\n=\n" for commit in commits).encode()
    options = ("--stdin", "--root", "--no-commit-id", "--diff-merges=first-parent", "-r", "--patch")
    output = repository.run("diff-tree", *options, *_DIFF_OPTIONS, stdin=asked, env=settings)
    return re.split(rb"(?m)^=\n", output)[:-1]


def _patch(commit: str, text: CommitText, diff: bytes, base: str | None) -> bytes:
    if not diff:
        raise BadInput(
            f"The commit {commit[:12]} changes no file, so it cannot be a patch.", "Drop it from the branch."
        )
    footer = f"\nbase-commit: {base}\n".encode() if base else b""
    return _head(text) + diff + footer + _SIGNATURE


def safe_for_git_am(message: bytes) -> bytes:
    """With `> ` before each line of the body at which `git am` would start the diff, or another mail."""
    subject, newline, body = message.decode("latin-1").partition("\n")
    body = re.sub(r"\A(\s*)(?=(From|Subject|Date): )", r"\1> ", _ENDS_MESSAGE.sub(r"> \g<0>", body))
    return (subject + newline + body).encode("latin-1")


def _head(text: CommitText) -> bytes:
    """Subject and body where they read back as the message; else the message quoted whole."""
    subject, _, body = text.message.partition("\n")
    name = text.author.name
    if re.search(r'[][()<>:;@\\,."]', name):
        name = '"{}"'.format(re.sub(r'(["\\])', r"\\\1", name))
    headers = [_ENVELOPE, f"From: {name} <{text.author.email}>", f"Date: {_mail_date(text.author.date)}"]
    headers.append(f"Subject: [PATCH] {subject}".rstrip())
    if not (text.message + name).isascii():
        headers += ["MIME-Version: 1.0", "Content-Type: text/plain; charset=UTF-8"]
        headers.append("Content-Transfer-Encoding: 8bit")
    plain = "\n".join([*headers, "", body.removeprefix("\n") + "---\n"]).encode()
    if not _ENDS_MESSAGE.search(body) and _reads_back(plain, text.message):
        return plain
    quoted = (f"> {line}" if line else ">" for line in text.message.split("\n")[:-1])
    return "\n".join([*headers, f"{QUOTED_MESSAGE}: quoted", "", *quoted, "---\n"]).encode()


def _reads_back(head: bytes, message: str) -> bool:
    any_diff = b"diff --git a/f b/f\nnew file mode 100644\n"
    return read_mail(split_lines(head + any_diff)).message == message.encode()


def _mail_date(raw: str) -> str:
    seconds, zone = raw.split()
    offset = timedelta(hours=int(zone[:3]), minutes=int(zone[0] + zone[3:]))
    return format_datetime(datetime.fromtimestamp(int(seconds), timezone(offset)))
