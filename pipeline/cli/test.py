"""`torchfork test`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from pipeline.cli.outcome import Outcome
from pipeline.cli.triage import add_markdown_argument, present
from pipeline.project.loading import TORCH, Project
from pipeline.release.report import TRIAGE, TriageRecord
from pipeline.suites.results import SuiteResult, exit_code
from pipeline.suites.run import choose_suites, rerun_failures, run_suites
from pipeline.suites.triage.compare import Triage, compare
from pipeline.suites.triage.junit import read_reports
from pipeline.support.errors import BadInput
from pipeline.support.results import results_folder, store
from pipeline.support.shards import parse_shard
from pipeline.toolchain import Toolchain, provider_of
from pipeline.toolchain.devices import device_of
from pipeline.wheel.archive import Wheel, open_wheel


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("wheel", type=Path, metavar="WHEEL", help="the wheel's file")
    add(
        "--suite",
        action="append",
        default=[],
        help="a suite of fork.yaml; repeatable (default: all that can run)",
    )
    add("--shard", default="1/1", metavar="I/N", help="run only the Ith of N parts of each suite")
    add("--toolchain", help="where to run (default: where the wheel was built, else host)")
    add("--python", help="the interpreter on the host (default: the one that runs torchfork)")
    add("--device", help="a device of fork.yaml (default: this machine's GPUs)")
    add("--torch", type=Path, metavar="WHEEL", help="a companion's torch (default: the one beside it)")
    add("--repo", type=Path, help="a clone that has the wheel's commit, for PyTorch's own tests")
    add(
        "--base",
        type=Path,
        metavar="WHEEL",
        help="run the failures again on this unpatched wheel, and triage",
    )
    add_markdown_argument(parser)
    add("--results", type=Path, metavar="DIR", help="where to store the results (default: the home folder)")


def run(arguments: Namespace) -> Outcome:
    project, shard = Project.current(), parse_shard(arguments.shard)
    device = device_of(project, arguments.device)
    if arguments.markdown and not arguments.base:
        raise BadInput("--markdown writes a triage, which needs a base.", "Add --base WHEEL.")
    with open_wheel(arguments.wheel) as wheel:
        project = project.of_package(wheel.provenance.package if wheel.provenance else TORCH)
        choose_suites(project, arguments.suite)
        if arguments.base:
            _require_same_upstream(wheel, arguments.base)
        toolchain = _toolchain(project, wheel, arguments.toolchain, arguments.python)
    place = arguments.repo, arguments.results, device
    results = run_suites(arguments.wheel, arguments.suite, project, toolchain, shard, *place, arguments.torch)
    folder = results_folder(results[0].sha256, arguments.results)
    data: dict[str, object] = {"suites": [each.json() for each in results], "results": folder}
    lines = [*(result.summary() for result in results), f"Results, JUnit reports and logs: {folder}"]
    code = exit_code(results, arguments.suite)
    if arguments.base:
        failed = [result for result in results if result.failures]
        reports = list(rerun_failures(arguments.base, failed, project, toolchain, *place)) if failed else []
        found = _triage(results, dict(zip((each.suite for each in failed), reports, strict=True)), folder)
        store(TriageRecord(1, results[0].wheel, results[0].sha256, found), TRIAGE, arguments.results)
        triage = present(found, arguments.markdown)
        data["triage"] = triage.data
        lines.append(triage.text)
        code = triage.exit_code or exit_code(
            [result.without_failures() for result in results], arguments.suite
        )
    return Outcome({"ok": not code, **data}, "\n".join(lines), code)


def _triage(results: Sequence[SuiteResult], base_reports: dict[str, Path | None], folder: Path) -> Triage:
    """Suite by suite, since one test can be in several. Known failures need no second opinion."""
    parts = []
    for result in results:
        if result.counts.ran:
            known = {entry.test for entry in result.known}
            fork = read_reports([folder / f"{result.stem}.xml"])
            base = read_reports([report]) if (report := base_reports.get(result.suite)) else {}
            # The base ran a few tests only, so nothing can be missing from the fork.
            shared = {test: case for test, case in base.items() if test in fork}
            parts.append(compare(shared, {test: case for test, case in fork.items() if test not in known}))
    return Triage.joined(parts)


def _require_same_upstream(wheel: Wheel, base_path: Path) -> None:
    with open_wheel(base_path) as base:
        if base.version.release != wheel.version.release:
            raise BadInput(
                f"The base is torch {base.version.public}, but the wheel is {wheel.version.public}.",
                "Make its base with `torchfork build --unpatched`.",
            )
    if base_path.samefile(wheel.path):
        raise BadInput(
            "The base is the wheel itself, so no failure could be new.",
            "Make its base with `torchfork build --unpatched`.",
        )


def _toolchain(project: Project, wheel: Wheel, name: str | None, python: str | None) -> Toolchain:
    built_in = wheel.provenance.toolchain if wheel.provenance else ""
    name = name or (built_in if built_in in project.config.toolchains else "host")
    stated = wheel.provenance.python if wheel.provenance and name == built_in else ""
    return provider_of(project, name).require_for_tests(python or stated or None)
