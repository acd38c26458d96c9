"""The message and author of a patch that is no mail: DEP-3, `git show`, free text or nothing."""

import re
import textwrap

from pipeline.patching.patchfile.authors import identity, split_address
from pipeline.patching.patchfile.body import read_body
from pipeline.patching.patchfile.parsed import Damaged, Patch
from pipeline.patching.patchfile.text import decode
from pipeline.support.git import Identity

_COMMIT = re.compile(rb"commit [0-9a-f]{40,64}\b")
_FIELD = re.compile(
    r"^(description|subject|author|from|date|last-update):[ \t]*(.*(?:\n[ \t].*)*)\n?",
    re.IGNORECASE | re.MULTILINE,
)
_BOILERPLATE = re.compile(r"^(---\n)?This patch header follows DEP-3.*\n?|^-- ?\n\Z", re.MULTILINE)


def read_described(lines: list[bytes]) -> Patch:
    commits = [at for at, line in enumerate(lines) if _COMMIT.match(line)]
    shown = commits[:1] == [0]
    if shown and len(commits) > 1:
        raise Damaged(
            commits[1],
            "this is a log of several commits, which may be in either order",
            "Make the patches with `git format-patch --stdout`.",
        )
    body = read_body(lines, 0, is_mail=False)
    prose = decode(b"".join(body.prose)).replace("\r\n", "\n")
    message, author = _from_git_show(prose) if shown else _from_fields(prose)
    return Patch(message.encode(), author, body.sections, body.base, doubts=body.doubts)


def paragraphs(*parts: str) -> str:
    text = "\n\n".join(part.strip("\n").rstrip() for part in parts if part.strip())
    return text.replace("\0", "") + "\n" if text else ""


def _from_git_show(prose: str) -> tuple[str, Identity | None]:
    header, _, message = prose.partition("\n\n")
    fields = dict(re.findall(r"^(\w+): +(.*)", header, re.MULTILINE))
    date = fields.get("Date") or fields.get("AuthorDate", "")
    return paragraphs(textwrap.dedent(message)), identity(*split_address(fields.get("Author", "")), date)


def _from_fields(prose: str) -> tuple[str, Identity | None]:
    """The description leads. Every other line of the header stays below it."""
    lines = prose.splitlines(keepends=True)
    if all(line.startswith("#") or line.isspace() for line in lines):  # DEP-3 allows a header in comments
        prose = "".join(re.sub("^#+ ?", "", line) for line in lines)
    rest = _BOILERPLATE.sub("", prose)
    fields = {found[1].lower(): found for found in reversed(list(_FIELD.finditer(rest)))}
    summary, more, author = "", "", None
    if description := fields.get("description") or fields.get("subject"):
        summary, _, more = description[2].partition("\n")
        more = re.sub(r"^[ \t](\.$)?", "", more, flags=re.MULTILINE)
        rest = rest.replace(description[0], "", 1)
    if person := fields.get("author") or fields.get("from"):
        date = fields.get("date") or fields.get("last-update")
        author = identity(*split_address(person[2].partition("\n")[0]), date[2] if date else "")
        if person[2].count("@") <= 1 and "\n" not in person[2]:  # a list of authors stays in the message
            rest = rest.replace(person[0], "", 1)
    return paragraphs(summary, more, rest), author
