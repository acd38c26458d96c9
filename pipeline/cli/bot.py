"""`torchfork bot`."""

import argparse
from pathlib import Path

from pipeline.cli.outcome import Outcome
from pipeline.github.client import Client, git_credentials
from pipeline.github.hosted import Hosted
from pipeline.maintain.bot.context import Bot
from pipeline.maintain.bot.events import read_event
from pipeline.maintain.bot.respond import respond
from pipeline.maintain.pick.pulls import github_name
from pipeline.support.errors import BadInput
from pipeline.support.git import Repository
from pipeline.support.remote import Remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--event", type=Path, required=True, metavar="FILE", help="the event, as GitHub Actions stores it")
    add("--repo", type=Path, default=Path(), help="a checkout of the default branch (default: this folder)")
    add("--remote", default="origin", help="its remote on GitHub (default: %(default)s)")
    add(
        "--review",
        type=Path,
        metavar="FILE",
        help="for a finished workflow: post this output of `diff --all --json`",
    )
    add("--dry-run", action="store_true", help="show the answers; push, merge and post nothing")


def run(arguments: argparse.Namespace) -> Outcome:
    event = read_event(arguments.event)
    repo = Repository.open(arguments.repo)
    remote = Remote.named(repo, arguments.remote, git_credentials())
    name = github_name(repo, remote.name, event.repository.full_name if event.repository else None)
    if not name:
        raise BadInput("The event names no repository.", "Set GITHUB_REPOSITORY to OWNER/NAME.")
    client = Client.from_environment()
    if not arguments.dry_run:
        client.require_token()
    answers = respond(
        Bot(Hosted(client, name), remote, arguments.repo, arguments.dry_run), event, arguments.review
    )
    return Outcome(
        {"answers": [{"topic": answer.topic, "text": answer.text, **answer.data} for answer in answers]},
        "\n\n".join(answer.text for answer in answers) or "Nothing to do for this event.",
        max((answer.exit_code for answer in answers), default=0),
    )
