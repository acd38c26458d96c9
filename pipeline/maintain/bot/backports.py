"""Backports of a pull request, asked for by a comment or by labels."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from pipeline.github.markdown import render
from pipeline.github.replies import Pull
from pipeline.maintain.bot.board import PASSING, Answer, failure
from pipeline.maintain.bot.context import Bot
from pipeline.maintain.pick.backport import PickOptions
from pipeline.maintain.pick.landed import NotLanded, from_github
from pipeline.maintain.pick.report import result_json
from pipeline.maintain.pick.run import Destination, TargetResult, by_hand, pick_onto
from pipeline.maintain.pick.selection import Selection
from pipeline.support.errors import BadInput

_SEARCH_SECONDS = 30  # nobody is waiting at a terminal


def target_of(label: str, prefix: str) -> str | None:
    """The target in `backport release/2.6`, `backport: 2.6` or `backport/2.6`."""
    found = re.fullmatch(rf"{re.escape(prefix)}(?:\s*:\s*|\s+|/)(\S+)", label, re.IGNORECASE)
    return found[1] if found else None


def cherry_pick(bot: Bot, pull: Pull, targets: Sequence[str], with_prerequisites: bool) -> list[Answer]:
    try:
        selection = _landed(bot, pull)
    except NotLanded as error:
        hint = f"Ask again once it has, or add a label such as `{bot.config.backport_label} BRANCH` now."
        raise BadInput(error.problem, hint) from error
    return _pick(bot, pull, selection, targets, with_prerequisites)


def backport_by_label(bot: Bot, pull: Pull) -> list[Answer]:
    """Every label is served each time, since GitHub drops waiting runs when several labels come at once."""
    prefix = bot.config.backport_label
    wanted = {label.name: target for label in pull.labels if (target := target_of(label.name, prefix))}
    if not wanted:
        return []
    try:
        selection = _landed(bot, pull)
    except NotLanded:
        return []  # abandoned
    # Triagers, who may not write, may set labels.
    events = bot.hosted.events(pull.number)
    setters = {event.label.name: event.actor for event in events if event.event == "labeled" and event.label}
    targets, refusals = [], []
    for label, target in wanted.items():
        if (setter := setters.get(label)) and bot.hosted.can_write(setter.login):
            targets.append(target)
        else:
            error = BadInput(
                f"The label {label!r} was not set by someone with write access.",
                "One of them can set it again.",
            )
            refusals.append(replace(failure(PASSING + label, "Label ignored", error), exit_code=0))
    return [*_pick(bot, pull, selection, targets, False), *refusals]


def _landed(bot: Bot, pull: Pull) -> Selection:
    bot.remote.deepen(pull.base.repo.default_branch if pull.base.repo else pull.base.ref)
    return from_github(bot.hosted, bot.remote, pull)


def _pick(
    bot: Bot, pull: Pull, selection: Selection, targets: Sequence[str], with_prerequisites: bool
) -> list[Answer]:
    options = PickOptions(bot.committer, with_prerequisites, _SEARCH_SECONDS)
    results = pick_onto(bot.repo, selection, targets, options, Destination(publisher=bot.publisher))
    return [_answer(bot, pull, selection, result) for result in results]


def _answer(bot: Bot, pull: Pull, selection: Selection, result: TargetResult) -> Answer:
    picked = result.backport
    text = render(
        "cherry-pick",
        result=result,
        selection=selection,
        command=shlex.join(
            ["torchfork", "pick", "--pr", str(pull.number), "--onto", result.name, "--open-pr"]
        ),
        by_hand=by_hand(selection, picked, "origin") if picked else "",
    )
    topic = f"{'' if picked else PASSING}cherry-pick {result.name}"
    return Answer(topic, text, result.exit_code, result_json(result, bot.repo))
