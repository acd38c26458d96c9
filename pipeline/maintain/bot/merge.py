"""The `merge` comment: gather the facts about the head commit, apply the rules, and merge that commit."""

from pipeline.github.hosted import Hosted
from pipeline.github.markdown import render
from pipeline.github.replies import Pull, Review
from pipeline.maintain.bot.board import Answer
from pipeline.maintain.bot.context import Bot
from pipeline.maintain.bot.rules import PASSED, Evidence, has_release_label, judge
from pipeline.support.errors import BadInput, Failed


def merge(bot: Bot, pull: Pull) -> Answer:
    if pull.merged:
        return _answer(pull, commit=pull.merge_commit_sha)
    config = bot.config
    if not config.merge_rules:
        raise BadInput(
            "This repository has no merge rules.", "Add bot.merge_rules to fork.yaml on the default branch."
        )
    reviews = _standing_reviews(bot.hosted, pull)
    approvals = {login: review.commit_id for login, review in reviews.items() if review.state == "APPROVED"}
    evidence = Evidence(
        paths=_paths(bot.hosted, pull),
        approvers=[login for login, commit in approvals.items() if commit == pull.head.sha],
        earlier_approvers=[login for login, commit in approvals.items() if commit != pull.head.sha],
        checks=_checks(bot.hosted, pull.head.sha),
        is_in_team=bot.hosted.is_in_team,
    )
    verdicts = judge(config.merge_rules, evidence)
    unmet = {verdict.rule: list(verdict.missing) for verdict in verdicts if verdict.missing}
    missing = _missing_under_any_rule(pull, reviews)
    if missing or unmet:
        return _answer(pull, missing=missing, unmet=unmet)
    commit = None if bot.dry_run else bot.hosted.merge(pull.number, pull.head.sha, config.merge_method)
    return _answer(pull, commit=commit, rule=verdicts[0].rule)


def _answer(pull: Pull, **found: object) -> Answer:
    facts = {"head": pull.head.sha, "commit": None, "rule": None, "missing": [], "unmet": {}} | found
    code = Failed.exit_code if facts["missing"] or facts["unmet"] else 0
    return Answer("merge", render("merge", **facts), code, facts)


def _missing_under_any_rule(pull: Pull, reviews: dict[str, Review]) -> list[str]:
    objectors = ", ".join(login for login, review in reviews.items() if review.state == "CHANGES_REQUESTED")
    needs = {
        "to be reopened": pull.state != "open",
        "to be marked ready for review": pull.draft,
        f"a rebase, since it conflicts with {pull.base.ref}": pull.mergeable is False,
        f"a new review by {objectors}, who asked for changes": bool(objectors),
        "a label that starts with 'release notes:', or 'topic: not user facing'": not has_release_label(
            [label.name for label in pull.labels]
        ),
    }
    return [need for need, applies in needs.items() if applies]


def _standing_reviews(hosted: Hosted, pull: Pull) -> dict[str, Review]:
    """The last decision of each reviewer with write access. A review that only comments decides nothing."""
    latest = {
        review.user.login: review
        for review in hosted.reviews(pull.number)
        if review.user and review.state in ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
    }
    author = pull.user.login if pull.user else None
    return {login: review for login, review in latest.items() if login != author and hosted.can_write(login)}


def _paths(hosted: Hosted, pull: Pull) -> list[str]:
    files = hosted.files(pull.number)
    if len(files) != pull.changed_files:
        raise BadInput(
            f"GitHub lists {len(files)} of the {pull.changed_files} changed files, so no rule applies.",
            "Ask again if the branch has just changed; beyond 3,000 files, merge it by hand.",
        )
    # Moving a file out of a folder changes that folder too.
    return [path for file in files for path in (file.filename, file.previous_filename) if path]


def _checks(hosted: Hosted, commit: str) -> dict[str, str]:
    """Where checks share a name, all must pass, except a cancelled run that a later one replaced."""
    runs = sorted(hosted.check_runs(commit), key=lambda run: run.id)
    results = [(run.name, run.conclusion or run.status) for run in runs]
    results += [(status.context, status.state) for status in hosted.statuses(commit)]
    states: dict[str, str] = {}
    for name, state in results:
        if states.get(name, PASSED) in (PASSED, "cancelled"):
            states[name] = state
    return states
