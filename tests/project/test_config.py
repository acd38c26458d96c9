from pathlib import Path

import pytest

from pipeline.checks.declared import read_checks
from pipeline.fork.selection import choose_series
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput
from tests.helpers import CHECKOUT, write_files

FORK = "format: 1\nlines:\n  2.10:\n    torch: 2.10.0\n    source: {git: x, ref: main}\n    env: {A: ON}\n"


def load(text):
    write_files(Path(), {"fork.yaml": text})
    return Project.load(Path.cwd())


@pytest.mark.parametrize(
    "text", [FORK, b"\xef\xbb\xbf" + FORK.replace("\n", "\r\n").encode(), FORK.encode("utf-16")]
)
def test_scalars_stay_text_however_the_file_was_saved(text):
    assert load(text).line("2.10").env == {"A": "ON"}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("env:", "evn:", "under lines > 2.10: unknown key 'evn'.\nDid you mean 'env'"),
        ("format: 1", "format: 2", "Upgrade torchfork"),
        ("    env", "    torch: 2.9.0\n    env", "line 6: 'torch' is given twice"),
        ("2.10.0", "latest", "not a version"),
        (", ref: main", "", "git and ref go together"),
        ("git: x, ref: main", "tarball: x.tar", "has no sha256"),
        ("format: 1", "format: 1\nsets: [gone]", "unknown set 'gone'"),
        ("env: {A: ON}", "toolchain: hots", "Did you mean 'host'"),
        ("env: {A: ON}", "requirements: ['a b c']", "not a requirement"),
        ("    env", "\tenv", "Correct the YAML"),
    ],
)
def test_a_fault_is_named_with_its_place(old, new, said):
    with pytest.raises(BadInput) as raised:
        load(FORK.replace(old, new))
    assert said in str(raised.value)


@pytest.mark.parametrize("line_name", ["1.13", "2.6", "2.14"])
def test_the_shipped_patches_can_be_read_for_each_line(line_name):
    project = Project.load(CHECKOUT)
    line = project.line(line_name)
    assert all(
        choice.changes(lambda path: None) for choice in choose_series(project, line.torch, line.source.kind)
    )


def test_each_shipped_fix_has_a_check():
    project = Project.load(CHECKOUT)
    shown_by_a_wheel = [
        "debian-rocm",
        "gloo-teardown",
    ]  # its build, and the suite gloo
    assert [name for name in project.sets if not read_checks(project, name)] == shown_by_a_wheel
