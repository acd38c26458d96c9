"""Comments, labels, patterns and Markdown, without a server."""

import re

import pytest
from markdown_it import MarkdownIt

from pipeline.github.markdown import block, code, shortened
from pipeline.maintain.bot.backports import target_of
from pipeline.maintain.bot.events import read_event
from pipeline.maintain.bot.orders import Order, calls_in, parse_order
from pipeline.maintain.bot.rules import Evidence, judge, matches
from pipeline.project.bot import MergeRule
from pipeline.support.errors import BadInput


@pytest.mark.parametrize(
    "comment",
    [
        "> /torchfork merge",
        "    /torchfork merge",
        "```\n/torchfork merge\n```",
        "````md\n```\n/torchfork merge\n````",
        "<!--\n/torchfork merge\n-->",
        "<!-- hidden -->Do not /torchfork merge",
        "`/torchfork merge`",
        "@torchfork-fan merge",
    ],
)
def test_a_mention_is_no_command(comment):
    assert calls_in(comment) == []


@pytest.mark.parametrize(
    "comment",
    [
        "/torchfork cherry-pick --onto a b",
        "```\ncode\n```\r\n@TorchFork  cherry-pick --onto `a`, `b` \r\nThanks",
        "/torchfork cherry-pick \u2014onto a\u00a0b",
        "/torchfork cherry-pick --onto=a --onto b",
    ],
)
def test_commands_as_people_type_them(comment):
    assert [parse_order(call) for call in calls_in(comment)] == [Order("cherry-pick", ("a", "b"))]


@pytest.mark.parametrize(
    "call", ["", "merge -f", "merge later", "cherry-pick", "cherry-pick --help", "cherry-pick --onto ,"]
)
def test_anything_else_is_refused(call):
    with pytest.raises(BadInput):
        parse_order(call)


def test_backport_labels():
    labels = ["backport 2.6", "Backport: 2.6", "backport/2.6", "backported", "backport", "no backport 2.6"]
    assert [target_of(label, "backport") for label in labels] == ["2.6"] * 3 + [None] * 3


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("docs/**", "docs/a/b.md", "docs2/a.md"),
        ("docs/", "docs/a", "docs"),
        ("*.md", "README.md", "docs/a.md"),
        ("**/*.md", "README.md", "README.md.py"),
        ("a/**/b[1].?", "a/x/y/b[1].h", "a/b1.h"),
    ],
)
def test_path_patterns(pattern, inside, outside):
    assert matches(pattern, inside) and not matches(pattern, outside)


@pytest.mark.parametrize("sign", "!-")
def test_an_excluded_path_is_not_covered(sign):
    evidence = Evidence(["a.py", ".github/x.yml"], ["someone"], [], {}, lambda team, login: False)
    [verdict] = judge([MergeRule("most", ("**", f"{sign}.github/**"))], evidence)
    assert verdict.missing == ("it does not cover .github/x.yml",)


@pytest.mark.parametrize(
    "text", ["`", "a `` b", "```\n# x\n````", "<img src=x> [a](b) @all", "a\n\nb", "\udcff"]
)
def test_text_cannot_leave_its_span_or_block(text):
    html = MarkdownIt().render(f"- {code(text)}\n\n{block(text)}")
    assert re.sub(r"<code[^>]*>[^<]*</code>|\n", "", html) == "<ul><li></li></ul><pre></pre>"


def test_a_long_body_is_cut_outside_its_blocks():
    text = "\n\n".join(block("+ line\n" * 30, "diff") for _ in range(10))
    short = shortened(text, 1000)
    assert len(short) <= 1000 and MarkdownIt().render(short).endswith("to see the rest.</em></p>\n")


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff", b'{"issue": {"number": "1"}}', None])
def test_a_file_that_is_no_event_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "event").write_bytes(content)
    with pytest.raises(BadInput, match="GITHUB_EVENT_PATH"):
        read_event(tmp_path / "event")
