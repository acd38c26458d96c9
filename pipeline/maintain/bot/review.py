"""Posting what the pull request's own workflow found. That one ran a contributor's code; this may write."""

from pathlib import Path

import msgspec

from pipeline.maintain.bot.board import Answer, failure, post
from pipeline.maintain.bot.context import Bot
from pipeline.maintain.bot.events import WorkflowRun
from pipeline.maintain.review.difference import Review
from pipeline.maintain.review.sections import review_markdown
from pipeline.support.errors import BadInput
from pipeline.support.files import read_input

_LARGEST = 20_000_000


class _Output(msgspec.Struct):
    lines: tuple[Review, ...] = ()
    error: dict[str, str] = {}


def post_review(bot: Bot, run: WorkflowRun, file: Path) -> list[Answer]:
    """GitHub says which pull request, never the file. A run that a later push has outdated has none."""
    if run.event != "pull_request" or not run.head_repository or not run.head_branch:
        return []
    listed = bot.hosted.open_pulls_from(run.head_repository.full_name, run.head_branch)
    pulls = [pull for pull in listed if pull.head.sha == run.head_sha]
    answers = [_answer(file)] if pulls else []
    for pull in [] if bot.dry_run else pulls:
        post(bot.hosted, pull.number, answers)
    return answers


def _answer(file: Path) -> Answer:
    """The file is data, and is put into words here, so that it cannot mention, link or command."""
    try:
        if len(content := read_input(file, "See the log of the workflow Review.", _LARGEST + 1)) > _LARGEST:
            raise BadInput("The review is larger than 20 MB.", "Run the command locally.")
        output = msgspec.json.decode(content, type=_Output)
        if not output.lines:
            raise BadInput(
                output.error.get("message", "It compared no line."), output.error.get("next_step", "")
            )
    except (BadInput, msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        cause = error if isinstance(error, BadInput) else BadInput(f"The review cannot be read: {error}.")
        return failure("review", "Not reviewed", cause, "torchfork diff BASE HEAD --all --verify")
    return Answer("review", review_markdown(output.lines))
