"""One file's run, in real processes that really crash and hang."""

import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

from pipeline.project.suites import KnownFailure, Selection, Suite
from pipeline.suites.environment import create_environment
from pipeline.suites.junit import as_junit
from pipeline.suites.suite import SuiteRun
from pipeline.suites.triage.junit import read_reports
from pipeline.toolchain.host import HostToolchain

HEAD = "import atexit, ctypes, os, subprocess, sys, time, unittest\nfrom unittest import TestCase\n"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return create_environment(HostToolchain("host", sys.executable), tmp_path_factory.mktemp("bench") / "env")


@pytest.fixture
def run(environment, tmp_path):
    def run_source(source, shard=(1, 1), known=(), include=(), exclude=(), **settings):
        (tmp_path / "m.py").write_text(HEAD + textwrap.dedent(source))
        selection = Selection(file="m.py", include=include, exclude=exclude)
        journals = Path(tempfile.mkdtemp(dir=tmp_path))
        suite = Suite((selection,), **settings)
        suite_run = SuiteRun(suite, environment, known, shard, tmp_path / "log", journals)
        return suite_run.run_file(selection, tmp_path / "m.py", None)

    return run_source


def states(results):
    return {test.removeprefix("m").lstrip("."): result.state for test, result in results.items()}


def test_every_kind_of_outcome(run):
    results = run("""
        class T(TestCase):
            def test_pass(self): pass
            def test_fail(self): self.assertEqual(1, 2)
            def test_exit(self): sys.exit(0)
            @unittest.skip("why")
            def test_skip(self): pass
            @unittest.expectedFailure
            def test_expected(self): self.fail()
            @unittest.expectedFailure
            def test_unexpected(self): pass
            def test_one_subtest_fails(self):
                for n in range(3):
                    with self.subTest(n=n): self.assertNotEqual(n, 1)
            def test_one_subtest_skips(self):
                for n in range(2):
                    with self.subTest(n=n): n and self.skipTest("odd")
            def test_cleanup(self): self.addCleanup(lambda: 1 / 0)
        Alias = T
    """)
    assert states(results) == {
        "T::test_pass": "passed",
        "T::test_fail": "failed",
        "T::test_exit": "failed",
        "T::test_skip": "skipped",
        "T::test_expected": "skipped",
        "T::test_unexpected": "failed",
        "T::test_one_subtest_fails": "failed",
        "T::test_one_subtest_skips": "passed",
        "T::test_cleanup": "failed",
    }
    assert results["m.T::test_fail"].message == "AssertionError: 1 != 2"
    assert results["m.T::test_skip"].message == "why"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ctypes.string_at(0)", "Crash: killed by SIGSEGV in string_at (__init__.py)"),
        ("os.abort()", "Crash: killed by SIGABRT in test_b (m.py)"),
        ("os.kill(os.getpid(), 9)", "Crash: killed by SIGKILL"),
        ("os._exit(0)", "Crash: the process exited with 0"),
        # A child that outlives the test, and a call that never gives the interpreter's lock back.
        (
            "subprocess.Popen(['sleep', '600']); ctypes.PyDLL(None).sleep(600)",
            "Timeout: no end after 3 s in test_b (m.py)",
        ),
    ],
)
def test_a_crash_or_hang_costs_one_test(run, body, message):
    source = f"""
        class T(TestCase):
            def test_a(self): open("ran", "x").close()
            def test_b(self): {body}
            def test_c(self): pass
    """
    results = run(source, timeout=3 if "Timeout" in message else 300)
    assert states(results) == {"T::test_a": "passed", "T::test_b": "failed", "T::test_c": "passed"}
    assert results["m.T::test_b"].message == message
    assert (" in " in message) == ("in test_b" in results["m.T::test_b"].detail)


def test_a_test_that_leaves_the_gpu_unusable_costs_only_itself(run):
    results = run("""
        broken = []
        class T(TestCase):
            def run(self, result):  # as PyTorch's TestCase does
                super().run(result)
                if broken: result.stop()
            def test_a(self): broken.append(1)
            def test_b(self): self.assertFalse(broken)
    """)
    assert states(results) == {"T::test_a": "failed", "T::test_b": "passed"}


@pytest.mark.parametrize(
    ("fixture", "body", "expected"),
    [
        ("setUpClass", "1 / 0", {"A::test_a": "failed", "A::test_b": "failed"}),
        ("setUpClass", "os.abort()", {"A::test_a": "failed", "A::test_b": "failed"}),
        ("setUpClass", "raise unittest.SkipTest()", {"A::test_a": "skipped", "A::test_b": "skipped"}),
        ("tearDownClass", "1 / 0", {"A::test_a": "passed", "A::test_b": "passed", "A::(clean-up)": "failed"}),
        (
            "tearDownClass",
            "os.abort()",
            {"A::test_a": "passed", "A::test_b": "passed", "A::(clean-up)": "failed"},
        ),
    ],
)
def test_class_fixtures(run, fixture, body, expected):
    results = run(f"""
        class A(TestCase):
            @classmethod
            def {fixture}(cls): {body}
            def test_a(self): pass
            def test_b(self): pass
        class B(TestCase):
            def test_c(self): pass
    """)
    assert states(results) == expected | {"B::test_c": "passed"}


@pytest.mark.parametrize(
    ("source", "state"),
    [
        ("import nowhere", "failed"),
        ("os.abort()", "failed"),
        ("os._exit(0)", "failed"),
        ("def test_for_pytest(): pass", "failed"),
        ("sys.exit(0)", "skipped"),
    ],
)
def test_a_file_that_gives_no_tests(run, source, state):
    assert states(run(source, retries=1)) == {"::(import)": state}


def test_a_crash_at_exit_is_a_failure(run):
    results = run("atexit.register(os.abort)\nclass T(TestCase):\n def test_a(self): pass")
    assert states(results) == {"T::test_a": "passed", "::(exit)": "failed"}


def test_tests_that_a_new_process_cannot_reach_are_not_lost(run):
    results = run("""
        open("once", "x").close()
        class T(TestCase):
            def test_a(self): os.abort()
            def test_b(self): pass
    """)
    assert results["m.T::test_b"].message.startswith("Not run: FileExistsError")


def test_retries_and_known_failures(run):
    source = """
        def note(name):
            with open(name, "a") as file: file.write("x")
            return os.path.getsize(name)
        class T(TestCase):
            def test_flaky(self): self.assertEqual(note("flaky"), 2)
            def test_broken(self): self.fail(note("broken"))
            def test_known(self): self.fail(note("known"))
            def test_known_longer(self): self.fail()
            def test_other_error(self): self.fail("other")
    """
    known = [KnownFailure("m.T::test_known", "r"), KnownFailure("m.T::test_other_error", "r", error="bf16")]
    assert states(run(source, retries=2, known=known)) == {
        "T::test_flaky": "flaky",
        "T::test_broken": "failed",
        "T::test_known": "known",
        "T::test_known_longer": "failed",
        "T::test_other_error": "failed",
    }
    assert [Path(name).read_text() for name in ("flaky", "broken", "known")] == ["xx", "xxx", "x"]


def test_shards_split_the_chosen_tests_without_gap_or_overlap(run):
    source = "class T(TestCase): pass\nfor n in range(40): setattr(T, f'test_{n}', lambda self: None)"
    shards = [list(run(source, (n, 3), include=("T::test_??",), exclude=("*9",))) for n in (1, 2, 3)]
    assert all(shards)
    assert sorted(test for shard in shards for test in shard) == [
        f"m.T::test_{n}" for n in range(10, 40) if n % 10 != 9
    ]


def test_any_text_survives_into_a_report_that_triage_reads(run):
    results = run(r"""
        class T(TestCase):
            def test_a(self): self.fail("<é> \x00\x1b\udcff")
    """)
    Path("r.xml").write_bytes(as_junit("s", "", results.values()))
    assert read_reports([Path("r.xml")])["m.T::test_a"].message == "AssertionError: <é> #x00#x1B?"
