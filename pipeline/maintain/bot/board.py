"""The bot's one comment on a pull request: a section for each topic, replaced as that topic moves on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from pipeline.github.hosted import Hosted
from pipeline.github.markdown import LONGEST_BODY, render, shortened
from pipeline.github.replies import Comment, Issue
from pipeline.support.errors import TorchforkError

HEADER = "<!-- torchfork format=1 -->"
# Sections that answer a mistake. They go when the next answer comes.
TRANSIENT_TOPIC = "mistake: "

_SECTION = re.compile(r"^<!-- torchfork section=(\S+) -->\r?\n", re.MULTILINE)


@dataclass(frozen=True)
class Answer:
    topic: str
    text: str
    exit_code: int = 0
    data: dict[str, object] = field(default_factory=dict)


def failure(topic: str, title: str, error: TorchforkError, command: str = "") -> Answer:
    text = render("failure", title=title, error=error, command=command)
    details = {"message": error.problem, "next_step": error.next_step}
    return Answer(topic, text, error.exit_code, {"error": details})


def post(hosted: Hosted, number: int, answers: Sequence[Answer]) -> None:
    login = hosted.own_login()

    def find() -> Comment | None:
        return next((comment for comment in hosted.comments(number) if is_ours(comment, login)), None)

    comment = find()
    body = _body((comment and comment.body) or "", answers)
    if comment is None:
        hosted.client.create_once(find, lambda: hosted.add_comment(number, body))
    elif body != comment.body:
        hosted.edit_comment(comment.id, body)


def is_ours(comment: Comment | Issue, login: str | None, header: str = HEADER) -> bool:
    """Anyone can paste the header, so the author counts too."""
    author = comment.user
    by_us = author is not None and (author.login == login if login else author.type == "Bot")
    return by_us and (comment.body or "").startswith(header)


def _body(old: str, answers: Sequence[Answer]) -> str:
    _, *pieces = _SECTION.split(old)
    sections = {
        key: text.strip()
        for key, text in zip(pieces[::2], pieces[1::2], strict=True)
        if not key.startswith(quote(TRANSIENT_TOPIC))
    }
    for answer in answers:
        sections[quote(answer.topic)[:300]] = answer.text.replace("<!-- torchfork", "<!--  torchfork")
    parts = [f"<!-- torchfork section={key} -->\n{text}" for key, text in sections.items()]
    room = LONGEST_BODY - len(HEADER)
    if sum(len(part) + 2 for part in parts) > room:
        parts = [shortened(part, room // len(parts) - 2) for part in parts]
    return "\n\n".join([HEADER, *parts])
