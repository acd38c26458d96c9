"""`torchfork test` with real pip, on a stand-in torch that is pure Python."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from pipeline.cli import main
from pipeline.project.loading import Project
from pipeline.suites.results import stored_results
from pipeline.support.files import sha256_of
from pipeline.support.folders import home
from pipeline.toolchain.pip import fill_wheelhouse
from tests.helpers import commit, write_files
from tests.wheel.wheels import provenance, version_file, write_wheel

ANY = "py3-none-any"
TORCH = """
from types import SimpleNamespace
from torch import version
cuda = SimpleNamespace(is_available=lambda: False)
"""


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))


def package(name, *requires):
    return write_wheel({f"{name}.py": ""}, name, "1.0", ANY, requires, folder="index")


def torch_wheel(
    body="", built_from="1" * 40, version="2.6.0+rocm6.4", tag=ANY, requires=(), folder="dist", line="gone"
):
    files = {
        "torch/__init__.py": TORCH + body,
        "torch/version.py": version_file(version, commit=built_from),
        "torch/distributed.py": "def is_available(): return False",
        "INFO/torchfork.json": provenance(commit=built_from, line=line),
    }
    return write_wheel(files, version=version, tag=tag, requires=requires, folder=folder)


def source(**tests):
    methods = "".join(f"    def test_{name}(self): {body}\n" for name, body in tests.items())
    return f"import importlib.util, os, unittest, torch\nclass T(unittest.TestCase):\n{methods}"


def project(suites, **files):
    lines = {"2.6": {"torch": "2.6.0", "source": {"git": "nowhere", "ref": "main"}}}
    write_files(
        ".", {"fork.yaml": yaml.safe_dump({"format": 1, "lines": lines, "suites": suites}, sort_keys=False)}
    )
    write_files("suites", {f"{name}.py": content for name, content in files.items()})


def own(name, **settings):
    return {"tests": [{"file": f"{name}.py"}], **settings}


@pytest.fixture
def run(capsys):
    def run_command(*arguments):
        code = main(["test", *map(str, arguments), "--json"])
        result = json.loads(capsys.readouterr().out)
        return code, result, {suite["suite"]: suite for suite in result.get("suites", [])}

    return run_command


def test_the_environment_holds_only_what_is_declared(run, monkeypatch):
    package("declared"), package("helper")
    monkeypatch.setenv("STRAY", "1")
    seen = "[name for name in 'declared helper pip setuptools pytest pipeline'.split()"
    seen += " if importlib.util.find_spec(name)]"
    project(
        {"more": own("more", requirements=["helper"]), "bare": own("bare", env={"GIVEN": "1"})},
        more=source(packages=f"self.assertEqual({seen}, ['declared', 'helper'])"),
        bare=source(
            packages=f"self.assertEqual({seen}, ['declared'])",
            variables="self.assertEqual({'STRAY', 'GIVEN', 'PYTHONPATH'} & set(os.environ), {'GIVEN'})",
        ),
    )
    wheel = torch_wheel(requires=["declared"])
    code, _, suites = run(wheel, "--results", "handed")
    assert (code, suites["bare"]["counts"]["passed"], suites["more"]["counts"]["passed"]) == (0, 2, 1)
    assert [
        each.status for each in stored_results(Project.current(), sha256_of(wheel), [Path("handed")])
    ] == [
        "passed",
        "passed",
    ]
    assert not any(Path("home/tmp").iterdir())


def test_bytecode_serves_the_next_environment_but_never_for_another_source(run):
    package("helper")
    project(
        {"first": own("first", requirements=["helper"]), "next": own("next")},
        first="import helper\n" + source(value="self.assertEqual(torch.VALUE, 1)"),
        next=source(
            value="self.assertEqual(torch.VALUE, 2)",
            served="self.assertGreater(os.stat(torch.version.__cached__).st_nlink, 1)",
            no_stray_folder="self.assertFalse(os.path.exists(torch.__path__[0] + '/../__pycache__'))",
        ),
    )

    assert run(torch_wheel("VALUE = 1"), "--suite", "first")[0] == 0
    code, _, suites = run(torch_wheel("VALUE = 2"), "--suite", "next")

    assert (code, suites["next"]["counts"]["passed"]) == (0, 3)


def test_what_did_not_run_is_never_passed(run):
    project(
        {
            "fine": own("fine"),
            "gpu": own("fine", gpus=1),
            "rccl": own("fine", features=["nccl"]),
            "skips": own("skips"),
            "declines": {"tests": [{"file": "fine.py"}, {"file": "declines.py"}]},
            "later": {"tests": [{"file": "fine.py", "torch": ">=3"}]},
        },
        fine=source(a="pass"),
        skips=source(a="self.skipTest('no')"),
        declines="raise SystemExit(0)",
    )
    code, _, suites = run(torch_wheel())
    assert code == 0
    assert {name: suite["reason"] for name, suite in suites.items() if suite["status"] == "not-run"} == {
        "gpu": "it needs 1 GPU(s), and torch sees 0",
        "rccl": "the wheel was built without RCCL",
        "skips": "every test was skipped",
        "declines": "declines::(import) declined to run (SystemExit: 0)",
        "later": "it holds no test for this wheel",
    }
    assert run(torch_wheel(), "--suite", "fine", "--suite", "gpu")[0] == 4


def test_a_wheel_that_cannot_be_imported_fails_even_the_suites_it_could_not_run(run):
    project({"smoke": own("fine"), "gpu": own("fine", gpus=1)}, fine=source(a="pass"))
    code, _, suites = run(torch_wheel("import yaml"))  # torchfork has it, but the wheel does not declare it
    assert code == 1
    for suite in suites.values():
        assert suite["failures"][0]["message"] == "ModuleNotFoundError: No module named 'yaml'"


def test_known_failures_and_too_few_tests(capsys):
    project({"s": own("m"), "few": own("m", min_tests=3)}, m=source(a="self.fail()", b="pass"))
    entries = [{"test": ["m.T::test_a", "m.T::test_b"], "reason": "upstream's", "archs": ["gfx90a"]}]
    Path("suites/known-failures.yaml").write_text(yaml.safe_dump({"format": 1, "failures": entries}))
    assert main(["test", str(torch_wheel())]) == 1
    printed = capsys.readouterr().out
    assert "s passed: 1 passed, 1 known" in printed
    assert "take it off the known failures: m.T::test_b" in printed
    assert "few failed: only 2 tests ran, and it needs 3" in printed
    [stored] = home("results").rglob("test-s.json")
    assert json.loads(stored.read_text())["known"] == [{"test": "m.T::test_a", "message": "upstream's"}]


def test_upstream_tests_come_from_the_wheels_commit(run):
    no_tree = "self.assertEqual(os.listdir('..'), ['test'])"
    built_from = commit("repo", {"test/test_a.py": source(then=no_tree), "torch/__init__.py": "1 / 0"})
    commit("repo", {"test/test_a.py": source(now="self.fail()")})
    project({"core": {"tests": [{"upstream": "test_a.py"}]}})
    code, _, suites = run(torch_wheel(built_from=built_from), "--repo", "repo")
    assert (code, suites["core"]["counts"]["passed"]) == (0, 1)
    code, result, _ = run(torch_wheel(built_from="2" * 40), "--repo", "repo")
    assert code == 2 and "2" * 40 in result["error"]["message"]


def test_a_machine_without_the_commit_makes_the_fork_again(run, capsys, monkeypatch, tmp_path):
    commit("nowhere", {"test/test_a.py": source(a="pass")})
    project({"core": {"tests": [{"upstream": "test_a.py"}]}})
    assert main(["fork", "--json"]) == 0
    built_from = json.loads(capsys.readouterr().out)["results"][0]["commit"]
    monkeypatch.setenv("TORCHFORK_HOME", str(tmp_path / "elsewhere"))
    assert run(torch_wheel(built_from=built_from, line="2.6"))[0] == 0


def test_only_the_failures_run_again_on_the_base(run, tmp_path):
    tests = source(
        passes=f"open({str(tmp_path / 'once')!r}, 'x').close()",
        upstreams="self.fail('theirs')",
        ours="self.assertFalse(torch.patched)",
    )
    project({"s": own("m")}, m=tests)
    base = torch_wheel("patched = False", folder="base")
    code, result, _ = run(torch_wheel("patched = True"), "--base", base, "--markdown", "out.md")
    triage = result["triage"]
    assert (code, triage["new"], triage["inherited"]) == (1, ["m.T::test_ours"], ["m.T::test_upstreams"])
    assert "3 tests of the fork with 2 of its base" in Path("out.md").read_text()
    assert stored_results(Project.current(), sha256_of(base)) == []

    (tmp_path / "once").unlink()
    sound = torch_wheel("patched = 0")
    assert run(sound, "--base", base)[0] == 0
    assert (
        stored_results(Project.current(), sha256_of(sound))[0].status == "failed"
    )  # a release needs it listed as known


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--suite", "smok"], "unknown suite 'smok'"),
        (["--shard", "0/2"], "not a shard"),
        (["--shard", "3/2"], "not a shard"),
        (["--python", "python0"], "not a program"),
        (["--toolchain", "nope"], "unknown toolchain"),
        (["--markdown", "out.md"], "needs a base"),
        (["--base", f"dist/torch-2.6.0+rocm6.4-{ANY}.whl"], "the wheel itself"),
        (["--base", f"dist/torch-2.5.0-{ANY}.whl"], "base is torch 2.5.0"),
        ([], "absent.py is not there"),
    ],
)
def test_bad_input(run, options, words):
    project({"smoke": own("absent")})
    torch_wheel(version="2.5.0")
    code, result, _ = run(torch_wheel(), *options)
    assert code == 2 and words in result["error"]["message"]


@pytest.mark.parametrize(
    ("wheel", "code", "words"),
    [({"tag": "cp27-none-any"}, 2, "not for the Python"), ({"requires": ["absent"]}, 4, "could not get")],
)
def test_a_wheel_that_pip_cannot_install(run, wheel, code, words):
    project({"smoke": own("m")}, m=source(a="pass"))
    actual, result, _ = run(torch_wheel(**wheel))
    assert actual == code and words in result["error"]["message"]


def test_downloads_follow_the_markers_of_the_toolchains_python():
    here = "{}.{}".format(*sys.version_info)
    package("direct", f"indirect; python_version != '{here}'"), package("indirect")
    wanted = [
        "direct; python_version == '3.9'",
        f"absent; python_version == '{here}'",
        "absent; extra == 'x'",
    ]
    folder = fill_wheelhouse("3.9.1", map(Requirement, wanted), (2, 28))
    assert sorted(path.name.partition("-")[0] for path in folder.glob("*.whl")) == ["direct", "indirect"]


def test_a_failure_stands_until_that_very_test_passes(run):
    wheel, broken = torch_wheel(), source(a="pass", b="self.fail('wrong sum')")

    def status_after(tests, *options):
        project({"s": own("m")}, m=tests)
        run(wheel, *options)
        [result] = stored_results(Project.current(), sha256_of(wheel))
        return result.status, [each.test for each in (*result.failures, *result.standing)]

    assert status_after(broken) == ("failed", ["m.T::test_b"])
    assert status_after(source(a="pass", b="self.skipTest('later')")) == ("failed", ["m.T::test_b"])
    assert status_after(source(a="pass")) == ("failed", ["m.T::test_b"])
    assert status_after("import absent") == ("failed", ["m::(import)", "m.T::test_b"])
    assert status_after(source(a="pass", b="pass")) == ("passed", [])


def test_a_subtest_that_fails_only_on_the_fork_is_new_and_is_no_known_failure(run):
    body = "\n        for n in (1, 2):\n            with self.subTest(n=n): assert n > torch.worst, 'odd' * n"
    project({"s": own("m")}, m=source(a=body))
    known = "format: 1\nfailures: [{test: 'm.T::test_a', reason: Old., error: 'n=1'}]"
    write_files("suites", {"known-failures.yaml": known})
    base = torch_wheel("worst = 1", folder="base")
    assert run(base)[0] == 0
    code, output, _ = run(torch_wheel("worst = 2"), "--base", base)
    assert (code, output["triage"]["new"]) == (1, ["m.T::test_a"])


@pytest.mark.parametrize("edited", [False, True])
def test_a_killed_run_goes_on_where_it_was_unless_its_tests_have_changed(tmp_path, capsys, edited):
    def counted(name, then="pass"):
        return f"print({name!r}, end='', file=open({str(tmp_path / 'ran')!r}, 'a')); {then}"

    (tmp_path / "first").touch()
    pid = f"int(open({str(tmp_path / 'pid')!r}).read())"
    kill = f"os.path.exists({str(tmp_path / 'first')!r}) and (os.kill({pid}, 9), os._exit(1))"
    tests = source(a=counted("a", "os.abort()"), b=counted("b"), c=counted("c", kill), d=counted("d"))
    project({"s": own("t", families=True)}, t=tests)
    words = ["test", str(torch_wheel()), "--toolchain", "host", "--json"]
    with subprocess.Popen([sys.executable, "-m", "pipeline", *words]) as first:
        (tmp_path / "pid").write_text(str(first.pid))
    assert first.returncode == -9
    (tmp_path / "first").unlink()
    if edited:
        write_files("suites", {"helper.py": ""})

    assert main(words) == 1
    [result] = json.loads(capsys.readouterr().out)["suites"]
    assert result["families"] == {"T": {"passed": 3, "failed": 1, "known": 0, "flaky": 0, "skipped": 0}}
    assert (tmp_path / "ran").read_text() == "abc" + ("abcd" if edited else "cd")
    assert len(list(home("tmp").iterdir())) == edited  # the progress of the tests as they were
