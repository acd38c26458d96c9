"""A triage as JSON, for the terminal, and as Markdown for a pull request."""

from dataclasses import asdict

from pipeline.github.markdown import code
from pipeline.suites.triage.compare import CATEGORIES, Triage
from pipeline.support import templating

_TESTS_SHOWN = 10
_GROUPS_SHOWN = 25  # a category, so that a comment stays under GitHub's 65,536 characters
_LONGEST_COMMENT = 60_000


def as_data(triage: Triage) -> dict[str, object]:
    lists = {str(category): triage.tests(category) for category in CATEGORIES}
    return {"ok": not triage.exit_code, **lists, "groups": [asdict(group) for group in triage.groups]}


def as_text(triage: Triage) -> str:
    lines = []
    for group in triage.groups:
        lines.append(f"{group.category} ({len(group.tests)}): {group.error}")
        lines += [f"  ({group.note})"] if group.note else []
        lines += [f"  {test}" for test in group.tests[:_TESTS_SHOWN]]
        if (rest := len(group.tests) - _TESTS_SHOWN) > 0:
            lines.append(f"  and {rest} more; --json lists them")
    counts = ", ".join(f"{len(triage.tests(category))} {category}" for category in CATEGORIES)
    return "\n".join(
        [*lines, f"{counts} ({triage.fork_tests} tests on the fork, {triage.base_tests} on the base)"]
    )


def as_markdown(triage: Triage) -> str:
    filters = {"code": lambda text: code(" ".join(text.split())[:400])}
    for shown in (_GROUPS_SHOWN, 5, 1):
        text = templating.render(
            "triage.md.j2", filters, triage=triage, groups_shown=shown, tests_shown=_TESTS_SHOWN
        )
        if len(text) <= _LONGEST_COMMENT:
            break
    return text
