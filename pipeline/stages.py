"""One target, through every stage from its source to a tested wheel under `dist/`."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pipeline.build.companion import CompanionTarget, CompanionWorkspace
from pipeline.build.compile import compile_wheel
from pipeline.build.packaging.origin import provenance_of
from pipeline.build.packaging.wheel import package
from pipeline.build.plan import CompilePlan, plan_compile
from pipeline.build.rehearsal import rehearse_packaging
from pipeline.build.request import Request, check_request, resolve_target
from pipeline.build.target import BuildTarget, TorchWheel
from pipeline.build.timing import read_timing
from pipeline.build.workspace import Workspace
from pipeline.checks.declared import declared_checks
from pipeline.checks.output import verification_text
from pipeline.checks.results import Verification, remember
from pipeline.checks.run import verify
from pipeline.fork.series import Fork, make_fork
from pipeline.fork.source import is_at_hand
from pipeline.maintain.review.bisect import Bisection, bisect
from pipeline.maintain.review.overview import overview
from pipeline.project.fork_yaml import Line
from pipeline.project.loading import Project
from pipeline.project.suites import SMOKE
from pipeline.release.matrix import target_label
from pipeline.release.report import BUILD, BuildRecord, write_report
from pipeline.suites.results import SuiteResult, exit_code, stored_results
from pipeline.suites.run import choose_suites, run_suites
from pipeline.support.console import say
from pipeline.support.errors import BadInput, Failed, unknown_name
from pipeline.support.files import remembering_hashes, replacing, sha256_of
from pipeline.support.folders import scratch_folder
from pipeline.support.process import workers
from pipeline.support.results import read_result, results_folder, store
from pipeline.support.shards import WHOLE
from pipeline.toolchain import provider_of
from pipeline.toolchain.devices import THIS_MACHINE, Device
from pipeline.wheel.archive import read_provenance, with_runtime
from pipeline.wheel.audit.findings import Audit, stored_audit
from pipeline.wheel.audit.run import AUDIT_KEY, audit_wheel
from pipeline.wheel.provenance import BuiltAgainst
from pipeline.wheel.rocm import RUNTIME_PACKAGE


@dataclass(frozen=True)
class Options:
    dist: Path
    suites: Sequence[str] = ()
    jobs: int | None = None
    accelerate: bool = True
    results: Path | None = None
    checks: bool = True
    device: Device = THIS_MACHINE

    @property
    def result_roots(self) -> list[Path]:
        return [self.results] if self.results else []


@dataclass(frozen=True)
class TestedWheel:
    target: BuildTarget
    commit: str
    wheel: Path
    delivered: bool  # under dist/, which it is only after it has passed the audit and the smoke test
    compile_seconds: float
    verification: Verification | None
    audit: Audit
    suites: Sequence[SuiteResult]
    report: Path
    exit_code: int


def build_and_test_wheels(project: Project, request: Request, options: Options) -> Iterator[TestedWheel]:
    """torch, and then each companion if torch has reached dist/."""
    companions = list(map(project.of_package, request.companions))
    _require_suites([project, *companions], options.suites)
    check_request(project, request)
    # Every fork first, since a conflict should not wait for torch to compile.
    fork = _sound_fork(project, request.line_name, request.line, request.unpatched)
    forks = [
        _sound_fork(each, each.own_line_name(request.line_name), None, request.unpatched)
        for each in companions
    ]
    target = resolve_target(project, request)
    folder = options.dist / target.name
    yield (made := _stages(project, fork, Workspace.of(target, options.accelerate), folder, options))
    torch = TorchWheel(
        made.wheel, BuiltAgainst(made.wheel.name, target.version, made.audit.sha256), target.toolchain
    )
    for companion, its_fork in zip(companions, forks, strict=True) if made.delivered else ():
        workspace = CompanionWorkspace.of(
            CompanionTarget.beside(companion, target, torch), options.accelerate
        )
        yield _stages(companion, its_fork, workspace, folder, options)


@dataclass(frozen=True)
class Plan:
    target: str
    fetch: Sequence[str]
    checks: Sequence[str] | None  # None until the source is fetched
    compile: CompilePlan
    companions: Sequence[str]
    suites: Mapping[str, float | None]  # with the seconds of their last run here


def plan_build(project: Project, request: Request, options: Options) -> Plan:
    """It refuses what a build would, and downloads nothing."""
    companions = list(map(project.of_package, request.companions))
    _require_suites([project, *companions], options.suites)
    check_request(project, request)
    lines = [(project, request.line), *((p, p.line(p.own_line_name(request.line_name))) for p in companions)]
    fetch = [
        f"{each.package} {line.torch} from {line.source.debian or line.source.tarball or line.source.git}"
        for each, line in lines
        if not is_at_hand(line.source, project.root)
    ]
    provider, fork, checks = provider_of(project, request.toolchain_name), None, None
    if not provider.find():
        fetch.append(f"toolchain {provider.name}, {provider.disk_gb_to_provision():.0f} GB on disk")
    if is_at_hand(request.line.source, project.root):
        fork = _sound_fork(project, request.line_name, request.line, request.unpatched)
        checks = [
            f"{each.set_name}/{each.check.name}"
            for each in declared_checks(project, fork)
            if not request.unpatched
        ]
    compiling = plan_compile(project, request, fork, options.jobs, options.accelerate)
    suites = {name: _last_seconds(name) for name in (SMOKE, *options.suites)}
    return Plan(target_label(request), fetch, checks, compiling, request.companions, suites)


def _last_seconds(suite: str) -> float | None:
    files = sorted(
        results_folder("").glob(f"*/test-{suite}[.@]*json"), key=lambda file: -file.stat().st_mtime
    )
    ran = (read_result(SuiteResult, file) for file in files)
    return next((each.seconds for each in ran if each.counts.ran and each.shard == WHOLE), None)


def _require_suites(projects: Sequence[Project], names: Sequence[str]) -> None:
    """A suite runs on each package that has one of that name."""
    choose_suites(projects[0], [SMOKE])
    known = {name: None for each in projects for name in each.config.suites}
    for name in (name for name in names if name not in known):
        raise unknown_name("suite", name, known)


def _sound_fork(project: Project, name: str, line: Line | None, unpatched: bool) -> Fork:
    fork = make_fork(project, name, line, unpatched)
    fork.require_commit()
    return fork


def _stages(
    project: Project, fork: Fork, workspace: Workspace, folder: Path, options: Options
) -> TestedWheel:
    target = workspace.target
    wanted = [name for name in dict.fromkeys([SMOKE, *options.suites]) if name in project.config.suites]
    verification = (
        _require_checks(project, fork, options) if options.checks and not target.unpatched else None
    )
    with workspace.held(), remembering_hashes(workspace.folder / "hashes.json"), workers(1) as beside:
        lines = beside.submit(overview, project)  # for the report; a rebuild leaves a core idle
        compiled = compile_wheel(
            fork, workspace, options.jobs, partial(rehearse_packaging, project, workspace)
        )
        wheel = kept = package(compiled.wheel, provenance_of(project, fork, workspace), project, workspace)
        sha256 = sha256_of(wheel)
        smoke = beside.submit(_test, project, target, wheel, sha256, [SMOKE], options)
        store(BuildRecord(1, wheel.name, sha256, read_timing(workspace.build_folder)), BUILD, options.results)
        audit = _audit(wheel, sha256, options, workspace.folder / "audited-members")
        wheels = with_runtime(wheel)
        for runtime in wheels[1:]:
            _require_sound(runtime, options)
        wait([smoke])
        results = smoke.result() if audit.ok else []
        if delivered := bool(results) and results[0].status == "passed":
            wheel = _deliver(wheels, folder)
            results += _test(project, target, wheel, sha256, wanted[1:], options)
        page = folder / (f"report-{project.package}.html" if target.torch else "report.html")
        report = write_report(page, project, fork, lines.result(), kept, options.result_roots)
    code = exit_code(results, wanted) if audit.ok else Failed.exit_code
    return TestedWheel(
        target,
        fork.require_commit(),
        wheel,
        delivered,
        compiled.seconds,
        verification,
        audit,
        results,
        report,
        code,
    )


def bisect_by_suite(project: Project, request: Request, suite: str) -> Bisection:
    """Each step is built in the target's kept folder, so only what its patches touch is compiled."""
    choose_suites(project, [suite])

    def test(part: Project, _: Fork) -> bool | None:
        with scratch_folder("bisect") as dist:
            try:
                results = next(
                    build_and_test_wheels(part, request, Options(dist, [suite], checks=False))
                ).suites
            except Failed as error:
                say(error.problem)
                return None
        status = next((each.status for each in results if each.suite == suite), "not-run")
        return None if status == "not-run" else status == "passed"

    return bisect(
        project, request.line_name, test, lambda name: project.sets[name.split("/")[0]].needed_to_build
    )


def _require_checks(project: Project, fork: Fork, options: Options) -> Verification:
    verification = verify(project, fork, device=options.device if options.device.name else None)
    if not project.partial:
        remember(project, verification, options.results)
    if verification.failed:
        raise Failed(verification_text(verification), "Nothing was compiled. Mend the patch or its check.")
    advice = f"; `torchfork verify --line {fork.line_name}` runs them all" if verification.not_run else ""
    say(f"Checks: {verification.summary()}{advice}")
    return verification


def _audit(wheel: Path, sha256: str, options: Options, memory: Path | None = None) -> Audit:
    """Only a pass from here is reused: `torchfork audit` may have been asked for less."""
    passed_here = wheel.with_suffix(f".audited-{AUDIT_KEY}")
    if passed_here.exists() and (earlier := stored_audit(sha256, options.result_roots)) and earlier.ok:
        store(earlier, "audit.json", options.results)
        return earlier
    say("Auditing")
    audit = audit_wheel(wheel, results=options.results, memory=memory)
    if audit.ok:
        passed_here.touch()
    return audit


def _require_sound(runtime: Path, options: Options) -> None:
    # Its marks lie with the kept copy, which outlives each torch.
    audit = _audit(runtime.resolve(), sha256_of(runtime), options)
    if not audit.ok:
        raise Failed(
            f"{runtime.name}: {audit.summary()}", "Set `runtime: false` for this toolchain to ship none."
        )


def _test(
    project: Project, target: BuildTarget, wheel: Path, sha256: str, names: Sequence[str], options: Options
) -> list[SuiteResult]:
    """A suite that this very file has passed on the CPU is not run again."""
    folder = results_folder(sha256, options.results)
    done = {
        result.suite: result
        for result in stored_results(project, sha256, options.result_roots)
        if result.suite in names
        and (result.status, result.gpus, result.device) == ("passed", (), options.device.for_cpu_tests().name)
        and (folder / f"{result.stem}.json").exists()
    }
    if waiting := [name for name in names if name not in done]:
        # Where torch was built, so that a library that a companion failed to bundle is missing.
        toolchain = target.torch.toolchain if target.torch else target.toolchain
        torch = target.torch.path if target.torch else None
        ran = run_suites(
            wheel, waiting, project, toolchain, results=options.results, device=options.device, torch=torch
        )
        done |= {result.suite: result for result in ran}
    return [done[name] for name in names]


def _deliver(wheels: Sequence[Path], folder: Path) -> Path:
    """The first is the one that was asked for. It goes last, so that it never lacks its runtime."""
    for wheel in reversed(wheels):
        path = folder / wheel.name
        has_its_size = path.exists() and path.stat().st_size == wheel.stat().st_size
        if not has_its_size or sha256_of(path) != sha256_of(wheel):
            with wheel.open("rb") as source, replacing(path) as copy:
                shutil.copyfileobj(source, copy)
    others = (each for each in folder.glob("torch-*.whl") if each != path)
    required = {*(each.name for each in wheels), *map(_runtime_of, others)}
    for runtime in folder.glob(f"{RUNTIME_PACKAGE}-*.whl"):
        if runtime.name not in required:
            runtime.unlink()
    return path


def _runtime_of(torch: Path) -> str:
    with suppress(BadInput):
        if (stated := read_provenance(torch)) and stated.runtime:
            return stated.runtime.file
    return ""
