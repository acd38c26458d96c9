import pytest

from pipeline.project.yamltext import Item, YamlText
from pipeline.support.errors import BadInput

LIST = """\
version: 1  # raise me
patches:
  # about a
  - file: a.patch   # first

  - {file: b.patch, torch: '<2'}
  # about c
  - torch: ">=2"
    file: c.patch
# the end
"""


def edited(text, edit):
    document = YamlText(text.encode() if isinstance(text, str) else text, "set.yaml")
    edit(document)
    return document.encode().decode() if isinstance(text, str) else document.encode()


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("a: 1  # why\nb: 2\n", 2, "a: 2  # why\nb: 2\n"),
        ('a: "x"\n', "y", 'a: "y"\n'),
        ("a:\nb: 2\n", "2.10", 'a: "2.10"\nb: 2\n'),
        ("b: >-\n  long\n  text\n\n# end\n", ">=2", 'b: >-\n  long\n  text\na: ">=2"\n\n# end\n'),
        ("b: é", "x: #y", 'b: é\na: "x: #y"\n'),
        ("{b: 1}\n", True, "{b: 1, a: true}\n"),
        ("{a: 1, b: 1}\n", None, "{b: 1}\n"),
        ("b: 1\na: 2  # gone\nc: 3\n", None, "b: 1\nc: 3\n"),
        ("a: []  # none yet\n", [{"file": "x"}], "a:  # none yet\n  - file: x\n"),
        ("a:\n  - x\nb: 1\n", ["y", "z"], "a: [y, z]\nb: 1\n"),
        ("b: 1\r\n", 1, "b: 1\r\na: 1\r\n"),
        ("\ufeffa: 1\n", 2, "\ufeffa: 2\n"),
        ("a: '1'\n", 1, "a: '1'\n"),
    ],
)
def test_a_key_changes_and_nothing_else(before, value, after):
    assert edited(before, lambda text: text.set((), "a", value)) == after


def test_utf16_stays_utf16():
    assert edited("a: 1\n".encode("utf-16"), lambda text: text.set((), "a", 2)) == "a: 2\n".encode("utf-16")


def test_items_keep_their_comments_when_they_move_and_change():
    items = [
        Item({}, 2, {"torch": None, "name": "c"}),
        Item({}, 0),
        Item({}, 1, {"torch": "<3"}),
        Item({"file": "d.patch", "sources": ("git",)}),
    ]
    assert edited(LIST, lambda text: text.set_items((), "patches", items)) == (
        "version: 1  # raise me\npatches:\n"
        "  # about c\n  - file: c.patch\n    name: c\n\n"
        "  # about a\n  - file: a.patch   # first\n"
        '  - {file: b.patch, torch: "<3"}\n'
        "  - file: d.patch\n    sources: [git]\n# the end\n"
    )


def test_a_list_that_stays_the_same_keeps_every_byte():
    assert edited(LIST, lambda text: text.set_items((), "patches", [Item({}, n) for n in range(3)])) == LIST


@pytest.mark.parametrize(
    ("before", "after"),
    [("s: [a]  # order\n", "s: [a, b]  # order\n"), ("s:\n- a\nt: 1\n", "s:\n- a\n- b\nt: 1\n")],
)
def test_a_new_item_follows_the_style_of_its_list(before, after):
    assert edited(before, lambda text: text.set_items((), "s", [Item("a", 0), Item("b")])) == after


def test_an_edit_that_an_alias_would_spread_is_refused():
    with pytest.raises(BadInput, match="anchors or aliases"):
        edited("a: &both\n  v: 1\nb: *both\n", lambda text: text.set(("a",), "v", 2))
