import json
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from pipeline.cli import main
from tests.helpers import torchfork
from tests.suites.triage.reports import FAIL, PASS, SKIP, failure, report

LISTS = ("new", "missing", "machine", "inherited", "flaky", "fixed")
NO_MEMORY = failure("torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB")
RETRIED = failure(tag="rerun")


@pytest.fixture
def triage(capsys):
    def run(base="base.xml", fork="fork.xml", *more):
        code = main(["triage", "--base", base, "--fork", fork, "--json", *more])
        return code, json.loads(capsys.readouterr().out)

    return run


def sorted_into(result):
    return {name: result[name] for name in LISTS if result[name]}


@pytest.mark.parametrize(
    ("base", "fork", "category", "code"),
    [
        (PASS, PASS, None, 0),
        (PASS, FAIL, "new", 1),
        (PASS, failure(tag="error"), "new", 1),
        (None, FAIL, "new", 1),
        (SKIP, FAIL, "new", 1),
        (RETRIED, FAIL, "new", 1),
        (NO_MEMORY, FAIL, "new", 1),
        (PASS, RETRIED + FAIL, "new", 1),
        (FAIL, FAIL, "inherited", 0),
        (FAIL, PASS, "fixed", 0),
        (NO_MEMORY, PASS, None, 0),
        (PASS, RETRIED, "flaky", 0),
        (PASS, failure(tag="flakyFailure"), "flaky", 0),
        (PASS, None, "missing", 1),
        (FAIL, None, "missing", 1),
        (PASS, SKIP, "missing", 1),
        (FAIL, SKIP, None, 0),
        (SKIP, None, None, 0),
        (None, PASS, None, 0),
        (PASS, NO_MEMORY, "machine", 4),
        (FAIL, NO_MEMORY, "machine", 4),
    ],
)
def test_sorting(triage, base, fork, category, code):
    for name, case in (("base.xml", base), ("fork.xml", fork)):
        report(name, {"other": PASS} | ({} if case is None else {"t": case}))
    actual_code, result = triage()
    assert sorted_into(result) == ({category: ["m.T::t"]} if category else {})
    assert (actual_code, result["ok"]) == (code, code == 0)


@pytest.mark.parametrize(
    ("attempts", "category"),
    [([FAIL, PASS], "flaky"), ([PASS, PASS, FAIL], "new"), ([FAIL, FAIL], "new"), ([FAIL, SKIP], "new")],
)
def test_the_last_attempt_in_a_file_decides(triage, attempts, category):
    report("base.xml", {"t": PASS})
    report("fork.xml", [("t", attempt) for attempt in attempts])
    assert sorted_into(triage()[1]) == {category: ["m.T::t"]}


@pytest.mark.parametrize(
    ("failed_at", "passed_at", "category"),
    [
        ("2026-01-01T10:00:00", "2026-01-01T10:05:00", "flaky"),
        ("2026-01-01T10:00:00+00:00", "2026-01-01T10:05:00+01:00", "new"),
        ("", "", "flaky"),
    ],
)
def test_retries_in_other_files_go_by_time_not_name(triage, failed_at, passed_at, category):
    report("base.xml", {"t": PASS})
    report("fork/z.xml", {"t": FAIL}, f'timestamp="{failed_at}"')
    report("fork/deeper/a.xml", {"t": PASS}, f'timestamp="{passed_at}"')
    assert sorted_into(triage(fork="fork")[1]) == {category: ["m.T::t"]}


@pytest.mark.parametrize("attribute", ["file", "group"])
def test_a_namesake_elsewhere_is_no_retry(triage, attribute):
    report("base.xml", {"t": PASS})
    report("fork/1.xml", {"t": FAIL}, case_attributes=f'classname="m.T" {attribute}="a"')
    report("fork/2.xml", {"t": PASS}, case_attributes=f'classname="m.T" {attribute}="b"')
    assert sorted_into(triage(fork="fork")[1]) == {"new": ["m.T::t"]}


@pytest.mark.parametrize(
    ("classname", "expected"),
    [
        ("T", {"inherited": ["m.T::t"]}),
        ("__main__.T", {"inherited": ["m.T::t"]}),
        ("test.m.T", {"inherited": ["m.T::t"]}),
        ("other.T", {"new": ["m.T::t"], "missing": ["other.T::t"]}),
    ],
)
def test_runners_that_name_a_class_differently(triage, classname, expected):
    report("base.xml", {"t": FAIL}, case_attributes=f'classname="{classname}"')
    report("fork.xml", {"t": FAIL})
    assert sorted_into(triage()[1]) == expected


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        (failure("RuntimeError: No HIP GPUs are available"), "lost GPU"),
        (failure("RuntimeError: HIP error: no ROCm-capable device is detected"), "lost GPU"),
        (failure("RuntimeError: DefaultCPUAllocator: can't allocate memory"), "exhausted memory"),
        (failure("Crash: killed by SIGKILL"), "exhausted memory"),
        (failure("", "Traceback (most recent call last):\n  File 'x'\nMemoryError\n"), "exhausted memory"),
        ('<error type="OSError" message="[Errno 28] No space left on device"/>', "full disk"),
        (failure('failed on setup with "OSError: No space left on device"'), "full disk"),
        (
            failure("RuntimeError: Process 1 exited", "Traceback:\nRuntimeError: HIP out of memory"),
            "exhausted memory",
        ),
        (failure("RuntimeError: HIP error: invalid device function"), None),
        (failure("Crash: killed by SIGABRT", "Memory access fault by GPU node-2"), None),
        (failure("AssertionError: OutOfMemoryError not raised"), None),
        (failure("ValueError: bad", "    with self.assertRaisesRegex(E, 'HIP out of memory'):"), None),
    ],
)
def test_the_machines_faults(triage, case, fault):
    report("base.xml", {"t": PASS})
    report("fork.xml", {"t": case})
    (group,) = triage()[1]["groups"]
    assert (group["category"], group["note"]) == (("machine", fault) if fault else ("new", ""))


def test_failures_that_share_an_error_line_form_a_group(triage):
    errors = {
        "a": "RuntimeError: index 5 at 0x7f01 is out of range\nmore",
        "b": "RuntimeError: index 17 at 0x7fee is out of range\nother",
        "c": "RuntimeError: no kernel for float16",
        "d": "RuntimeError: no kernel for float64",
    }
    report("base.xml", dict.fromkeys(errors, PASS))
    report("fork.xml", {name: failure(error) for name, error in errors.items()})
    groups = triage()[1]["groups"]
    assert [group["tests"] for group in groups] == [["m.T::a", "m.T::b"], ["m.T::c"], ["m.T::d"]]
    assert groups[0]["error"] == "RuntimeError: index 5 at 0x7f01 is out of range"


def test_an_inherited_failure_with_another_error_says_so(triage):
    report("base.xml", {"t": FAIL})
    report("fork.xml", {"t": failure("Crash: killed by SIGSEGV")})
    assert triage()[1]["groups"][0]["note"] == "the base fails otherwise: AssertionError: 1 != 2"


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<testsuite><testcase name='t'>",
        b"<html><body>Not found</body></html>",
        b"<?xml version='1.0' encoding='none'?><testsuite/>",
        b"\x1f\x8b\x08",
    ],
)
def test_an_unreadable_report_is_an_error_even_in_a_folder(triage, content):
    report("base.xml", {"t": PASS})
    report("fork/good.xml", {"t": PASS})
    Path("fork/bad.xml").write_bytes(content)
    code, result = triage(fork="fork")
    assert code == 2
    assert "bad.xml" in result["error"]["message"]


def test_an_absent_report_or_empty_folder_is_an_error(triage):
    report("base.xml", {"t": PASS})
    Path("empty").mkdir()
    assert [triage(fork=name)[0] for name in ("absent.xml", "empty")] == [2, 2]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_other_encodings(triage, encoding):
    report("base.xml", {"é": PASS})
    Path("fork.xml").write_text(Path(report("fork.xml", {"é": FAIL})).read_text(), encoding=encoding)
    assert triage()[1]["new"] == ["m.T::é"]


def test_markdown_keeps_the_text_of_tests_as_text(triage):
    report("base.xml", {"t": PASS})
    report("fork.xml", {"t": PASS, "x`` </details>\n# @all": failure("E: ` <img src=x> [a](b)")})
    triage("base.xml", "fork.xml", "--markdown", "out.md")
    page = MarkdownIt().render(Path("out.md").read_text())
    assert "<code>m.T::x`` &lt;/details&gt; # @all</code>" in page
    assert "<code>E: ` &lt;img src=x&gt; [a](b)</code>" in page
    assert "1 new, 0 missing" in page


def test_markdown_fits_a_comment_however_much_fails(triage):
    report("base.xml", {"t": PASS})
    report("fork.xml", {f"{'t' * 300}{n}": failure(f"E: kind{n % 100}") for n in range(2000)})
    triage("base.xml", "fork.xml", "--markdown", "out.md")
    text = Path("out.md").read_text()
    assert len(text) < 65536
    assert "2000 new" in text and "and 95 more errors" in text


SAMPLE = """
import os, unittest
FORK = os.environ["SIDE"] == "fork"
class T(unittest.TestCase):
    def test_new(self): self.assertFalse(FORK)
    def test_inherited(self): raise ValueError("upstream's")
    def test_fixed(self): self.assertTrue(FORK)
    def test_disk(self):
        if FORK:
            with open("/dev/full", "w") as file: file.write("x")
    if not FORK:
        def test_missing(self): pass
"""


@pytest.mark.parametrize(
    ("base_runner", "fork_runner"),
    [("pytest", "pytest"), ("xmlrunner", "xmlrunner"), ("xmlrunner", "pytest")],
)
def test_reports_of_real_runners(monkeypatch, base_runner, fork_runner):
    pytest.importorskip(base_runner)
    Path("test_it.py").write_text(SAMPLE)
    for side, runner in (("base", base_runner), ("fork", fork_runner)):
        monkeypatch.setenv("SIDE", side)
        monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        options = [f"--junitxml={side}/r.xml"] if runner == "pytest" else ["-o", side]
        subprocess.run([sys.executable, "-m", runner, *options, "test_it.py"], capture_output=True)
    ran = torchfork("triage", "--base", "base", "--fork", "fork", "--json")
    names = {
        "new": "new",
        "inherited": "inherited",
        "fixed": "fixed",
        "missing": "missing",
        "machine": "disk",
    }
    assert ran.code == 1
    assert sorted_into(ran.json) == {key: [f"test_it.T::test_{name}"] for key, name in names.items()}


def test_terminal_output(capsys):
    report("base.xml", {"t": PASS})
    report("fork.xml", {"t": FAIL})
    assert main(["triage", "--base", "base.xml", "--fork", "fork.xml"]) == 1
    assert capsys.readouterr().out.startswith("new (1): AssertionError: 1 != 2\n  m.T::t\n1 new, 0 missing")


@pytest.mark.parametrize("content", ["<testsuite tests='0'/>", "<testsuite><testcase/></testsuite>"])
def test_an_empty_report_is_a_warning_among_others_and_an_error_alone(content):
    report("base.xml", {"t": PASS})
    report("fork/good.xml", {"t": FAIL})
    Path("fork/empty.xml").write_text(content)
    ran = torchfork("triage", "--base", "base.xml", "--fork", "fork", "--json")
    assert (ran.code, ran.json["new"]) == (1, ["m.T::t"])
    assert "empty.xml holds no tests" in ran.stderr
    assert torchfork("triage", "--base", "base.xml", "--fork", "fork/empty.xml").code == 2


@pytest.mark.parametrize(
    ("base", "fork", "category"),
    [
        ((PASS, PASS), (PASS, FAIL), "new"),
        ((FAIL, PASS), (FAIL, FAIL), "new"),
        ((FAIL, PASS), (FAIL, PASS), "inherited"),
    ],
)
def test_each_back_end_is_a_run_of_its_own(triage, base, fork, category):
    for side, outcomes in (("base", base), ("fork", fork)):
        for backend, outcome in zip(("dist-gloo", "dist-nccl"), outcomes, strict=True):
            report(f"{side}/{backend}/reduce/report.xml", {"t": outcome})
    assert sorted_into(triage("base", "fork")[1]) == {category: ["m.T::t"]}


def test_a_pass_on_another_machine_is_no_retry(triage):
    report("base.xml", {"t": PASS})
    report("fork/1.xml", {"t": FAIL}, 'hostname="mi300"')
    report("fork/2.xml", {"t": PASS}, 'hostname="mi250"')
    assert sorted_into(triage(fork="fork")[1]) == {"new": ["m.T::t"]}


@pytest.mark.parametrize("mark", ['status="disabled"', 'status="notrun" result="suppressed"'])
def test_a_disabled_test_did_not_run(triage, mark):
    report("base.xml", {"t": PASS}, case_attributes='classname="m.T" status="run"')
    report("fork.xml", {"t": PASS}, case_attributes=f'classname="m.T" {mark}')
    assert sorted_into(triage()[1]) == {"missing": ["m.T::t"]}


@pytest.mark.parametrize(
    ("on_base", "on_fork", "category"),
    [
        ([FAIL], [FAIL + failure("RuntimeError: no kernel")], "new"),
        ([FAIL], [FAIL + failure("AssertionError: 3 != 4")], "new"),
        ([FAIL], [FAIL, failure("RuntimeError: no kernel")], "new"),
        ([FAIL + failure("RuntimeError: no kernel")], [failure("RuntimeError: no kernel")], "inherited"),
        ([FAIL], [FAIL, failure("AssertionError: 3 != 4")], "inherited"),  # a retry
    ],
)
def test_each_failing_subtest_is_compared(triage, on_base, on_fork, category):
    report("base.xml", [("test_a", each) for each in on_base])
    report("fork.xml", [("test_a", each) for each in on_fork])
    assert sorted_into(triage()[1]) == {category: ["m.T::test_a"]}
