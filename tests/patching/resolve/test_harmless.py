"""Where git stops, only a merge that cannot depend on meaning lands by itself."""

import pytest

from tests.maintain.shop import changed
from tests.patching.resolve.merging import merged, suggested

TEXT = '''\
def scale(values):
    """Scales."""
    # Keep the sum.
    total = sum(values)
    factor = lookup('factor')
    return [each * factor / total for each in values]
def shift(values):
    return [each + 1 for each in values]
'''
FACTOR, TOTAL = ("lookup('factor')", "lookup('factor') * 2"), ("sum(values)", "max(values)")
HARMLESS = {
    "upstream's comment": (TOTAL, ("Keep the sum", "Keep the total")),
    "our docstring": (("Scales.", "Scales them."), ("    # Keep the sum.\n", "    check(values)\n")),
    "upstream's quotes": (TOTAL, ("'factor'", '"factor"')),
    "separate functions": (
        ("factor / total", "factor // total"),
        ("def shift(values)", "def shift(values, by)"),
    ),
}
BY_MEANING = {
    "the next statement": (FACTOR, TOTAL),
    "a function that we call": (
        ("each * factor /", "shift(each) * factor /"),
        ("def shift(values)", "def shift(values, by)"),
    ),
}


@pytest.mark.parametrize("with_base", [True, False])
@pytest.mark.parametrize("name", [*HARMLESS, *BY_MEANING])
def test_only_the_harmless_lands_and_the_rest_is_suggested(name, with_base):
    patch, upstream = (HARMLESS | BY_MEANING)[name]
    sides = "a.py", TEXT, changed(TEXT, *patch), changed(TEXT, *upstream), with_base
    both = changed(TEXT, *patch, *upstream)
    assert (merged(*sides), suggested(*sides)) == (both if name in HARMLESS else None, both)


def test_a_new_scope_around_the_edit_is_only_suggested():
    body = "    total = sum(values)\n    factor = lookup('factor')\n"
    locked = changed(TEXT, body, "    with lock:\n" + body.replace("    ", "        "))
    sides = "a.py", TEXT, changed(TEXT, *FACTOR), locked, True
    assert (merged(*sides), suggested(*sides)) == (None, changed(locked, *FACTOR))


@pytest.mark.parametrize(("path", "lands"), [("NEWS.md", True), ("flags.txt", False)])
def test_prose_merges_and_other_text_does_not(path, lands):
    assert merged(path, "one\ntwo\n", "ONE\ntwo\n", "one\nTWO\n", True) == ("ONE\nTWO\n" if lands else None)


def test_a_block_that_upstream_put_among_the_context_is_not_taken_for_the_patchs():
    head = 'project(demo)\noption(WITH_ZIP "Zip" OFF)\nmy_option(WITH_PNG "Use png" ON "WITH_ZIP" OFF)\n'
    block = 'if(NIGHTLY)\n  set(RAW ON)\nelse()\n  my_option(WITH_RAW "Use raw" ON "WITH_ZIP" OFF)\nendif()\n'
    tail = "".join(
        f'option(WITH_{name} "{name.lower()}" ON)\n' for name in ("MATH", "TRACE", "COLOUR", "SOUND")
    )
    patched = changed(tail, "option(WITH_TRACE", 'option(WITH_HIP "hip" ON)\noption(WITH_TRACE')
    assert (
        suggested("a.cmake", head + tail, head + patched, head + block + tail, False)
        == head + block + patched
    )


@pytest.mark.parametrize(
    ("edit", "lands"),
    [
        (("'Short of %s', name", "'Out of %s', name"), True),
        (("    log(\n", "    limit = log(\n"), False),
    ],
)
def test_without_the_base_only_a_changed_statement_in_the_context_stops(edit, lands):
    text = "def fill(name):\n    limit = read_limit(name)\n    # Say so.\n"
    text += "    log(\n        'Short of %s', name\n    )\n"
    patch = "read_limit(name)", "read_limit(name) * 2"
    found = merged("a.py", text, changed(text, *patch), changed(text, *edit), False)
    assert found == (changed(text, *patch, *edit) if lands else None)
