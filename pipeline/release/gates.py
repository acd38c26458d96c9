"""What a wheel must have shown before a channel takes it."""

from collections.abc import Iterable, Iterator

from pipeline.project.loading import Project
from pipeline.project.sets import in_range
from pipeline.project.suites import Suite
from pipeline.release.candidate import ReleaseCandidate
from pipeline.suites.results import MOST_LEFT_OUT, OUTDATED, SuiteResult
from pipeline.suites.run import choose_suites
from pipeline.wheel import rocm
from pipeline.wheel.provenance import Provenance

CHANNELS = ("dev", "stable")


def required_suites(project: Project) -> dict[str, Suite]:
    return choose_suites(project, project.config.release.suites)


def suites_for(candidate: ReleaseCandidate) -> dict[str, Suite]:
    """The required ones that have a test for its version."""
    return {
        name: suite
        for name, suite in required_suites(candidate.project).items()
        if any(in_range(candidate.version, each.torch) for each in suite.tests)
    }


def objections(
    candidate: ReleaseCandidate, channel: str, waiver: str, others: Iterable[Provenance]
) -> Iterator[str]:
    """`others` are the wheels that the channel has, or is about to get."""
    yield from (f"audit: {finding.code}: {finding.message}" for finding in candidate.audit.findings)
    if candidate.provenance and candidate.provenance.partial:
        yield "it holds only a part of the series; build it without --without and --until"
    if channel == "dev" or not (candidate.is_torch or candidate.provenance):
        return
    if not (stated := candidate.provenance):
        yield "torchfork did not build it, so nothing says what is in it"
        return
    if stated.profile != "release" or not stated.optimised:
        yield f"it was built with the profile {stated.profile}; stable needs `release`, optimised"
    if mixed := rocm.mismatched(stated.external_libraries):
        yield "no release of ROCm has both {} and {}; build it with another toolchain".format(*mixed[0])
    if stated.unpatched:
        yield "it was built with --unpatched"
    for other in others:
        same = (other.package, other.torch, other.revision) == (stated.package, stated.torch, stated.revision)
        if same and other.series != stated.series:
            yield (
                f"revision {stated.revision} of {stated.package} {stated.torch} is fork commit "
                f"{other.commit[:12]}, and "
                f"this wheel has another series; raise the revision of line {stated.line} in fork.yaml"
            )
            break
    yield from _check_objections(candidate, stated)
    yield from _test_objections(candidate, waiver)
    for each in candidate.advisories:
        if each.status == "affected" and not each.waiver:
            yield f"{each.id} affects it: {each.reason}; fix it, answer it, or give --waive {each.id} REASON"


def missing_gpu_results(candidate: ReleaseCandidate) -> list[str]:
    """Such as "gpu on gfx90a"."""
    return [f"{name} on {processor}" for name, processor in _without_hardware_result(candidate)]


def _without_hardware_result(candidate: ReleaseCandidate) -> list[tuple[str, str]]:
    """Each suite that needs GPUs, with each architecture of the wheel on which it has not run."""
    ran = _where_run(each for each in candidate.suites if each.counts_as_run and not each.emulated)
    processors = dict.fromkeys(arch.partition(":")[0] for arch in candidate.audit.asked)
    return [
        (name, processor)
        for name, suite in suites_for(candidate).items()
        for processor in processors
        if suite.gpus and (name, processor) not in ran
    ]


def _where_run(results: Iterable[SuiteResult]) -> set[tuple[str, str]]:
    return {(each.suite, gpu.partition(":")[0]) for each in results for gpu in each.gpus}


def _emulator_objections(candidate: ReleaseCandidate) -> Iterator[str]:
    """A waiver says that there is no hardware. An emulator needs none."""
    config = candidate.project.config
    ran = _where_run(each for each in candidate.suites if each.emulated and each.status != "not-run")
    for name, processor in _without_hardware_result(candidate):
        devices = [
            device
            for device, spec in config.devices.items()
            if spec.emulator
            and spec.emulator.processor == processor
            and spec.emulator.gpus >= config.suites[name].gpus
        ]
        if devices and (name, processor) not in ran:
            yield (
                f"the waiver does not cover the emulated {processor}; "
                f"run `torchfork test WHEEL --device {devices[0]} --suite {name}`"
            )


def _check_objections(candidate: ReleaseCandidate, stated: Provenance) -> Iterator[str]:
    run = f"run `torchfork verify --line {stated.line}`"
    if not candidate.verification:
        yield f"there are no results of the checks for commit {stated.commit[:12]}; {run}"
        return
    for check in candidate.verification.failed:
        yield f"check {check.set}/{check.name} failed"
    if not_run := [each for each in candidate.verification.not_run if not each.needs_device]:
        yield f"these checks did not run: {', '.join(f'{each.set}/{each.name}' for each in not_run)}; {run}"


def _test_objections(candidate: ReleaseCandidate, waiver: str) -> Iterator[str]:
    project, required = candidate.project, suites_for(candidate)
    yield from (result.summary() for result in candidate.suites if result.status == "failed")
    ran = {result.suite for result in candidate.suites if result.counts_as_run}
    for each in candidate.suites:
        suite = required.get(each.suite)
        if (
            suite
            and each.status == "passed"
            and not each.counts_as_run
            and not each.emulated
            and not (waiver and suite.gpus)
        ):
            left_out = sum(each.left_out.values())
            yield (
                f"suite {each.suite} on {each.place} left out {left_out} of "
                f"{left_out + each.counts.ran} tests, "
                f"and more than {MOST_LEFT_OUT:.0%} is no pass"
            )
    for name, suite in required.items():
        if not suite.gpus and name not in ran:
            yield f"suite {name} has not run on this file; run `torchfork test WHEEL --suite {name}`"
    for name in dict.fromkeys(each.suite for each in candidate.suites if each.reason == OUTDATED):
        if name in required and name not in ran and not (waiver and project.config.suites[name].gpus):
            yield f"suite {name}: {OUTDATED}"
    if waiver:
        yield from _emulator_objections(candidate)
    elif missing := missing_gpu_results(candidate):
        emulated = sorted(
            {each.suite for each in candidate.suites if each.emulated and each.status != "not-run"}
        )
        note = (
            f" (the results of {', '.join(emulated)} were emulated, and are none for hardware)"
            if emulated
            else ""
        )
        yield f"no GPU results for {', '.join(missing)}{note}; give --results DIR, or --waive-gpu REASON"
