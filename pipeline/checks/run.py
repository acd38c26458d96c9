"""Running a fork's checks on its base and on itself."""

import sys
from collections.abc import Callable, Collection
from functools import cache, partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pipeline.checks.declared import Declared, declared_checks
from pipeline.checks.observe import OWN_PYTHON, Observer, Runner
from pipeline.checks.results import CheckResult, Conclusion, Observation, Verdict, Verification, not_run
from pipeline.checks.trees import Side, sides_of
from pipeline.fork.selection import patch_name
from pipeline.fork.series import Fork
from pipeline.patching.land.results import Status
from pipeline.project.loading import Project
from pipeline.support import machine
from pipeline.support.console import say
from pipeline.support.errors import MachineLacks
from pipeline.support.files import code_key, key_of, locked, write_atomically
from pipeline.support.folders import home, scratch_folder
from pipeline.support.process import workers
from pipeline.toolchain import Toolchain, provider_of
from pipeline.toolchain.devices import Device


def verify(
    project: Project,
    fork: Fork,
    sets: Collection[str] = (),
    provision: bool = False,
    device: Device | None = None,
) -> Verification:
    """The checks of `sets`, or of all. Without `provision`, one whose toolchain is not there does not run.

    Without `device`, no GPU code is launched: on the base it may well hang.
    """
    checks = [each for each in declared_checks(project, fork) if not sets or each.set_name in sets]
    toolchain_of = cache(partial(_toolchain, project, provision=provision))
    runner = (
        _runner(device, partial(toolchain_of, fork.line.toolchain))
        if any(each.check.launch for each in checks)
        else None
    )
    toolchains = [
        runner if each.check.launch and isinstance(runner, str) else toolchain_of(each.toolchain)
        for each in checks
    ]
    with (
        locked(home("locks", f"checks-{fork.line_name}"), f"the trees of line {fork.line_name}"),
        scratch_folder("checks") as scratch,
        workers(machine.cores()) as pool,
    ):
        sides = sides_of(fork)
        keys = {
            name: _key_of(toolchain_of(name))
            for name in {
                each.toolchain for each in checks if not each.check.launch or not isinstance(runner, str)
            }
        }
        running = [
            [
                pool.submit(_observe, each, side, toolchain, keys.get(each.toolchain, ""), scratch, runner)
                for side in sides
            ]
            for each, toolchain in zip(checks, toolchains, strict=True)
        ]
        results = [
            _conclude(each, on_base.result(), on_fork.result(), device)
            for each, (on_base, on_fork) in zip(checks, running, strict=True)
        ]
        for side in sides:
            side.delete_parts()
    covered = {patch for each in checks for patch in each.patches}
    carried = (patch_name(patch.name) for patch in fork.patches if patch.status != Status.SKIPPED)
    unchecked = (name for name in carried if name not in covered and (not sets or name.split("/")[0] in sets))
    return Verification(
        line=fork.line_name,
        torch=fork.line.torch,
        base=fork.base.commit,
        commit=fork.require_commit(),
        series=fork.series_key,
        checks=tuple(results),
        unchecked=tuple(dict.fromkeys(unchecked)),
    )


def _toolchain(project: Project, name: str, provision: bool) -> Toolchain | str:
    """Or why it cannot be had."""
    if not name:
        return OWN_PYTHON
    provider = provider_of(project, name)
    if provider.brings_rocm and not provision:
        return provider.find() or f"toolchain {name} is not provisioned; `torchfork verify` does it"
    try:
        return provider.require()
    except MachineLacks as error:
        return " ".join(str(error).splitlines())


def _key_of(toolchain: Toolchain | str) -> str:
    if isinstance(toolchain, str):
        return ""
    if toolchain is OWN_PYTHON:
        return key_of(sys.executable, sys.version)
    return key_of(
        toolchain.key, toolchain.python, toolchain.survey({}), toolchain.environment().get("LD_LIBRARY_PATH")
    )


def _runner(device: Device | None, line_toolchain: Callable[[], Toolchain | str]) -> Runner | str:
    """Or why there is none."""
    if device is None:
        return "it launches GPU code; `torchfork verify` does that where there is a device"
    try:
        if not device.emulated:  # before a toolchain is provisioned for nothing
            device.describe(OWN_PYTHON)
        if isinstance(toolchain := line_toolchain(), str):
            return toolchain
        device.describe(toolchain.for_tests())
    except MachineLacks as error:
        return " ".join(str(error).splitlines())
    return Runner(device, toolchain.for_tests())


def _observe(
    declared: Declared,
    side: Side,
    toolchain: Toolchain | str,
    toolchain_key: str,
    scratch: Path,
    runner: Runner | str | None,
) -> Observation:
    if isinstance(toolchain, str):
        return Observation(Verdict.NOT_RUN, toolchain)
    side = side.seen_by(declared.check)
    key = key_of(side.key, declared.key, toolchain_key, code_key(__file__))
    stored = home("checks", "results", f"{key}.json")
    if stored.exists():
        return msgspec.json.decode(stored.read_bytes(), type=Observation)
    say(f"Checking {declared.set_name}/{declared.check.name} on the {side.name}")
    observation = Observer(
        declared, side, toolchain, scratch, toolchain_key, runner if isinstance(runner, Runner) else None
    ).observe()
    # The key covers no device. A failure is looked at again, since a busy machine may have caused it.
    is_expected = observation.verdict == Verdict.PASS or (
        observation.verdict == Verdict.FAIL and side.name == "base"
    )
    if is_expected and not declared.check.launch:
        write_atomically(stored, msgspec.json.encode(observation))
    return observation


def _conclude(declared: Declared, base: Observation, fork: Observation, device: Device | None) -> CheckResult:
    if fork.broken and base.verdict != Verdict.NOT_RUN:  # only the series can have broken it
        fork = replace(fork, verdict=Verdict.FAIL)
    conclusion, explanation = _judge(declared, base, fork)
    emulated = bool(declared.check.launch and device and device.emulated)
    return replace(
        not_run(declared, ""),
        base=base,
        fork=fork,
        conclusion=conclusion,
        explanation=explanation + (" (emulated)" if emulated and conclusion != Conclusion.NOT_RUN else ""),
        emulated=emulated,
        definition=declared.key,
    )


def _judge(declared: Declared, base: Observation, fork: Observation) -> tuple[Conclusion, str]:
    if declared.is_upstream and base.verdict == Verdict.FAIL:
        return Conclusion.FAILED, f"upstream is said to have this fix, but on the base: {base.reason}"
    if fork.verdict == Verdict.FAIL:
        return Conclusion.FAILED, f"on the fork: {fork.reason}"
    if fork.verdict == Verdict.NOT_RUN:
        return Conclusion.NOT_RUN, fork.reason
    if base.verdict == Verdict.NOT_RUN:
        return Conclusion.UNPROVEN, f"passes on the fork, but cannot run on the base: {base.reason}"
    if base.verdict == Verdict.FAIL:
        return Conclusion.WORKS, "fails on the base and passes on the fork"
    if declared.check.guard:
        return Conclusion.KEPT, "holds on the base, and still does on the fork"
    if declared.is_upstream:
        return Conclusion.UPSTREAM, "passes on the base: upstream has the fix"
    where = f"with toolchain {declared.toolchain}" if declared.toolchain else "here"
    return Conclusion.NOT_NEEDED, f"passes without the patch {where}; that alone is no reason to drop it"
