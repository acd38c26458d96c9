import itertools

from pipeline.project.fork_yaml import Line, Source
from pipeline.project.ranges import are_twins, divide, intersect, is_superseded, superseded_from, takes
from pipeline.project.sets import PatchEntry, in_range

SOURCES = (Source(git="x", ref="y"), Source(tarball="x"))
LINES = [Line(torch, source) for torch in ("1.13.1", "2.1.0", "2.1.2", "2.14.0a0") for source in SOURCES]


def cases():
    for ours in LINES:
        for others in itertools.combinations([line for line in LINES if not are_twins(line, ours)], 2):
            yield ours, others


def test_dividing_gives_every_line_exactly_one_entry():
    for ours, others in cases():
        mine, rest = divide(PatchEntry("f", torch=">=1.12"), ours, others)
        assert takes(ours, mine)
        assert not any(takes(line, mine) for line in others)
        assert all(sum(takes(line, entry) for entry in (mine, *rest)) == 1 for line in LINES)


def test_retiring_changes_nothing_for_other_lines():
    for (ours, others), old in itertools.product(cases(), ("", ">=2.14", "<2")):
        entry = PatchEntry("f", superseded=old)
        if all(line.torch != ours.torch for line in others):
            retired = PatchEntry("f", superseded=superseded_from(entry, ours, others))
            assert is_superseded(retired, ours)
            assert [takes(line, retired) for line in others] == [takes(line, entry) for line in others]


def test_an_intersection_holds_exactly_what_both_ranges_hold():
    ranges = ["", ">=2.1", "<2.14", "==2.1.*", "!=2.1.2", "==2.1.2", "~=2.1", ">2.1.2", "==1.13.* or >=2.14"]
    versions = ["1.12.0", "1.13.1", "2.0.1", "2.1.0", "2.1.2", "2.1.3", "2.2.0", "2.14.0", "3.0.0"]
    for one, other, version in itertools.product(ranges, ranges, versions):
        assert in_range(version, intersect(one, other)) == (
            in_range(version, one) and in_range(version, other)
        )


def test_an_intersection_is_short():
    assert intersect(">=2.1,<3", ">=2.4") == ">=2.4,<3"
    assert intersect("==2.6.* or ==2.7.*", ">=2.7") == "==2.7.*"
