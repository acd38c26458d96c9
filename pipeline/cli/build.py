"""`torchfork build`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from pipeline.build.request import Request
from pipeline.build.shard import compile_shard
from pipeline.build.target import choose_archs
from pipeline.checks.output import verification_json
from pipeline.cli.line_options import add_line_options, chosen_line, chosen_project
from pipeline.cli.outcome import Outcome
from pipeline.fork.source import is_at_hand
from pipeline.fork.source.choice import override_source
from pipeline.project.loading import TORCH, Project
from pipeline.release.matrix import target_label, targets
from pipeline.release.recreate import request_from_wheel
from pipeline.stages import Options, Plan, TestedWheel, build_and_test_wheels, plan_build
from pipeline.support.console import abbreviated_list, duration, say, size, table
from pipeline.support.errors import BadInput, Failed, TorchforkError
from pipeline.support.shards import parse_shard
from pipeline.toolchain.devices import device_of

_SECONDS_TO_PACKAGE = 60  # with linking and the audit, as docs/performance.md has measured them
_CHOOSE_THE_TARGET = "line source ref sha256 without until toolchain python arch profile unpatched"


def add_arguments(parser: ArgumentParser) -> None:
    add_line_options(parser)
    add = parser.add_argument
    add("--toolchain", help="a toolchain in fork.yaml (default: the line's)")
    add("--python", help="a version such as 3.12, or an interpreter (default: the toolchain's)")
    add(
        "--arch",
        action="append",
        default=[],
        help="repeatable (default: this machine's GPUs, else the line's)",
    )
    add("--profile", help="release (optimised, the default) or quick")
    add("--unpatched", action="store_true", help="only the sets needed to build: the base for `test --base`")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--all", action="store_true", help="every target of the matrix")
    instead("--from", dest="wheel", type=Path, metavar="WHEEL", help="the fork and target of that wheel")
    add("--companion", action="append", default=[], help="also build this one, or `all`; repeatable")
    add("--suite", action="append", default=[], help="a suite to run after the smoke test; repeatable")
    add("--device", help="a device of fork.yaml, for the suites (default: this machine's GPUs)")
    add("--jobs", type=int, metavar="N", help="compilers at a time (default: by cores and free memory)")
    add(
        "--no-accelerate",
        action="store_true",
        help="plain compiler commands: no cache and no short cuts",
    )
    add("--shard", metavar="I/N", help="only compile the Ith of N shares of the files into the shared cache")
    add("--dry-run", action="store_true", help="say what it would fetch, compile and test, and in what time")
    add("--results", type=Path, metavar="DIR", help="where to store the results (default: the home folder)")


def run(arguments: Namespace) -> Outcome:
    project = chosen_project(arguments)
    if arguments.jobs is not None and arguments.jobs < 1:
        raise BadInput("--jobs must be 1 or more.", "Leave it out to size the build by cores and memory.")
    if arguments.all or arguments.wheel:
        _refuse(arguments, _CHOOSE_THE_TARGET, "--all" if arguments.all else "--from")
    if arguments.dry_run and (arguments.wheel or arguments.shard is not None):
        raise BadInput("--dry-run does not go with --from or --shard.", "Name the line and its GPUs instead.")
    if arguments.shard is not None:
        _refuse(arguments, "all companion suite device no_accelerate results", "--shard")
        shard = parse_shard(arguments.shard)
        done = compile_shard(project, _request(project, arguments), shard, arguments.jobs)
        data = {"ok": not done.errors, "results": [msgspec.to_builtins(done)]}
        return Outcome(data, done.text(), Failed.exit_code if done.errors else 0)
    options = Options(
        project.dist_folder,
        arguments.suite,
        arguments.jobs,
        not arguments.no_accelerate,
        arguments.results,
        device=device_of(project, arguments.device),
    )
    wanted = targets(project) if arguments.all else [_request(project, arguments)]
    requests = [_with_companions(project, each, arguments) for each in wanted]
    if arguments.dry_run:
        outcomes = [_present_plan(plan_build(project, each, options)) for each in requests]
    elif arguments.all:
        outcomes = [each for request in requests for each in _attempt(project, request, options)]
    else:
        outcomes = list(map(_present, build_and_test_wheels(project, requests[0], options)))
    code = next((outcome.exit_code for outcome in outcomes if outcome.exit_code), 0)
    data = {"ok": not code, "results": [outcome.data for outcome in outcomes]}
    return Outcome(data, "\n\n".join(outcome.text for outcome in outcomes), code)


def _refuse(arguments: Namespace, names: str, given: str) -> None:
    for name in (name for name in names.split() if getattr(arguments, name)):
        raise BadInput(f"--{name.replace('_', '-')} does not go with {given}.", "Leave it out.")


def _request(project: Project, arguments: Namespace) -> Request:
    if arguments.wheel:
        return request_from_wheel(project, arguments.wheel)
    line = project.line(name := project.line_name(arguments.line))
    source = override_source(line.source, arguments.source, arguments.ref, arguments.sha256)
    if arguments.dry_run and not is_at_hand(source, project.root):
        line = msgspec.structs.replace(line, source=source)  # only a download would tell its version
    else:
        name, line = chosen_line(project, arguments)
    archs, profile = choose_archs(arguments.arch, line), arguments.profile or "release"
    return Request(
        name, line, archs, arguments.toolchain, profile, arguments.python or None, arguments.unpatched
    )


def _with_companions(project: Project, request: Request, arguments: Namespace) -> Request:
    found = project.companions_of(request.line_name, [*request.companions, *arguments.companion])
    lacking = [name for name in arguments.companion if name not in ("all", *found)]
    if lacking and not arguments.all and project.package == TORCH:
        raise BadInput(
            f"{lacking[0]} has no source for line {request.line_name}.",
            f"Add one in fork.yaml, under companions > {lacking[0]} > lines.",
        )
    return replace(request, companions=tuple(found))


def _attempt(project: Project, request: Request, options: Options) -> Iterator[Outcome]:
    """One target's failure must not stop the rest."""
    label = target_label(request)
    say(f"Building {label}")
    try:
        yield from map(_present, build_and_test_wheels(project, request, options))
    except TorchforkError as error:
        say(f"error: {error}")
        data = {
            "target": label,
            "ok": False,
            "error": {"message": error.problem, "next_step": error.next_step},
        }
        yield Outcome(data, f"{label} failed: {error}", error.exit_code)


def _present_plan(plan: Plan) -> Outcome:
    work, checks = plan.compile, plan.checks
    seconds = work.seconds + _SECONDS_TO_PACKAGE + sum(filter(None, plan.suites.values()))
    suites = (f"{name} ({duration(took) if took else 'not yet timed'})" for name, took in plan.suites.items())
    rows = [
        ["fetch", "; ".join(plan.fetch) or "no source and no toolchain"],
        ["check", "what the sets declare" if checks is None else abbreviated_list(checks) or "nothing"],
        [
            "compile",
            f"up to {work.files} files, about {duration(work.seconds)} with {work.jobs} jobs: {work.why}",
        ],
        *(["compile", f"{name}, from a clean tree (not timed)"] for name in plan.companions),
        ["test", ", ".join(["the audit", *suites])],
        ["in all", f"about {duration(seconds)}, with packaging, and without downloads and checks"],
    ]
    data = {**msgspec.to_builtins(plan), "dry_run": True, "seconds": round(seconds)}
    return Outcome(data, f"{plan.target} would\n{table(rows, '  ')}")


def _present(produced: TestedWheel) -> Outcome:
    wheel, verification = produced.wheel, produced.verification
    data = {
        "target": produced.target.name,
        "ok": not produced.exit_code,
        "wheel": wheel,
        "sha256": produced.audit.sha256,
        "commit": produced.commit,
        "compile_seconds": round(produced.compile_seconds),
        "checks": verification_json(verification)["checks"] if verification else [],
        "audit": msgspec.to_builtins(produced.audit),
        "suites": [each.json() for each in produced.suites],
        "report": produced.report,
    }
    lines = [f"checks: {verification.summary()}"] if verification else []
    lines += [produced.audit.summary(), *(suite.summary() for suite in produced.suites)]
    place = str(wheel) if produced.delivered else f"Not copied to dist/, since it failed: {wheel}"
    lines += [f"report: {produced.report}", f"{place} ({size(wheel.stat().st_size)})"]
    return Outcome(data, "\n".join(lines), produced.exit_code)
