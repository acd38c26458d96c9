"""Backports of a pull request, asked for by a comment or by labels."""

import re
import shlex
from contextlib import suppress
from dataclasses import replace

from pipeline.github.markdown import render
from pipeline.github.replies import Pull
from pipeline.maintain.bot.board import TRANSIENT_TOPIC, Answer, failure
from pipeline.maintain.bot.context import Bot
from pipeline.maintain.bot.orders import Order
from pipeline.maintain.pick.backport import PickOptions
from pipeline.maintain.pick.landed import NotLanded, from_github
from pipeline.maintain.pick.report import result_json
from pipeline.maintain.pick.run import Destination, TargetResult, by_hand, default_branch, pick_onto
from pipeline.maintain.pick.selection import Selection
from pipeline.maintain.pick.targets import PickBranch, remote_target
from pipeline.support.errors import BadInput

_SEARCH_SECONDS = 30  # nobody is waiting at a terminal


def target_of(label: str, prefix: str) -> str | None:
    """The target in `backport release/2.6`, `backport: 2.6` or `backport/2.6`."""
    found = re.fullmatch(rf"{re.escape(prefix)}(?:\s*:\s*|\s+|/)(\S+)", label, re.IGNORECASE)
    return found[1] if found else None


def cherry_pick(bot: Bot, pull: Pull, order: Order) -> list[Answer]:
    try:
        selection = _landed(bot, pull)
    except NotLanded as error:
        hint = f"Ask again once it has, or add a label such as `{bot.config.backport_label} BRANCH` now."
        raise BadInput(error.problem, hint) from error
    return _pick(bot, pull, selection, order)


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
            refusals.append(replace(failure(TRANSIENT_TOPIC + label, "Label ignored", error), exit_code=0))
    return [*_pick(bot, pull, selection, Order("cherry-pick", tuple(targets))), *refusals]


def _landed(bot: Bot, pull: Pull) -> Selection:
    bot.remote.deepen(pull.base.repo.default_branch if pull.base.repo else pull.base.ref)
    return from_github(bot.hosted, bot.remote, pull)


def _pick(bot: Bot, pull: Pull, selection: Selection, order: Order) -> list[Answer]:
    answers = []
    for target in dict.fromkeys(order.targets):
        branch = PickBranch(target, "")
        with suppress(BadInput):  # picking reports it
            branch = remote_target(bot.remote, target)
        wishes = bot.wishes_for(default_branch(selection, branch), branch.name, order.take)
        options = PickOptions(bot.committer, order.with_prerequisites, _SEARCH_SECONDS, wishes)
        [result] = pick_onto(bot.repo, selection, [target], options, Destination(publisher=bot.publisher))
        answers.append(_answer(bot, pull, selection, result))
    return answers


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
    topic = f"{'' if picked else TRANSIENT_TOPIC}cherry-pick {result.name}"
    return Answer(topic, text, result.exit_code, result_json(result, bot.repo))
