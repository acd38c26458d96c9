"""A wheel under test: its environments, its test files, and one suite's run on them."""

import shutil
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from msgspec import to_builtins

from pipeline.project.loading import Project
from pipeline.project.sets import in_range
from pipeline.project.suites import SMOKE, KnownFailure, Suite
from pipeline.suites.environment import Abilities, Environment, install
from pipeline.suites.results import TestResult, definition_key
from pipeline.suites.sources import TestFiles
from pipeline.suites.suite import SuiteRun, applicable_failures, read_known_failures, unmet_need
from pipeline.support.console import say
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.files import key_of, locked, sha256_of
from pipeline.support.folders import home, scratch_folder
from pipeline.support.shards import WHOLE, Shard
from pipeline.toolchain import Toolchain, provider_of
from pipeline.toolchain.devices import Device
from pipeline.wheel.archive import Wheel, open_wheel, with_runtime
from pipeline.wheel.provenance import BuiltAgainst


@dataclass(frozen=True)
class SuiteOutcome:
    """One suite's run, test by test."""

    name: str
    suite: Suite
    definition: str  # from `definition_key`
    shard: Shard
    output: Path
    device: Device
    emulator: str = ""
    gpus: tuple[str, ...] = ()
    tests: Mapping[str, TestResult] = field(default_factory=dict)
    unmet_need: str = ""
    known: Sequence[KnownFailure] = ()
    seconds: float = 0


class WheelUnderTest:
    """A wheel under test. Suites with the same requirements share an environment."""

    def __init__(
        self,
        wheels: Sequence[Wheel],
        project: Project,
        toolchain: Toolchain,
        device: Device,
        files: TestFiles,
    ) -> None:
        self.wheel, self._wheels = wheels[0], wheels
        self.toolchain = toolchain
        self._provider = partial(provider_of, project, toolchain.name)
        # Before the files are copied, so that an edit in between outdates the result.
        self._definitions = {
            name: definition_key(project, each) for name, each in project.config.suites.items()
        }
        self._device = device
        self._files = files
        self._known = read_known_failures(project.root)
        self._environments: dict[tuple[bool, str], Environment] = {}

    def run_suite(
        self, name: str, suite: Suite, shard: Shard = WHOLE, only: Collection[str] | None = None
    ) -> SuiteOutcome:
        output = self._files.folder / f"{name}.log"
        output.touch()
        device = self._device if suite.gpus else self._device.for_cpu_tests()
        outcome = SuiteOutcome(name, suite, self._definitions[name], shard, output, device)
        # What a user has, who gets ROCm from pip.
        is_bare = (name == SMOKE or bool(suite.gpus)) and not suite.compiler
        is_bare &= any(wheel.runtime_provenance for wheel in self._wheels)
        if device.emulated:
            try:
                outcome = replace(outcome, emulator=device.describe(self._toolchain(is_bare).for_tests()))
            except MachineLacks as error:
                return replace(outcome, unmet_need=" ".join(str(error).splitlines()))
        abilities = self._abilities(suite, device, is_bare)
        gpus = abilities.gpus if suite.gpus else ()
        outcome = replace(outcome, gpus=gpus)
        built_for = self.wheel.provenance.archs if self.wheel.provenance else ()
        if abilities.failure:
            failure = TestResult(
                "torch::(import)", "failed", abilities.failure.splitlines()[-1], abilities.failure
            )
            return replace(outcome, tests={failure.test: failure})
        if reason := unmet_need(suite, abilities, built_for):
            return replace(outcome, unmet_need=reason)
        version = str(self.wheel.version)
        selections = [
            each
            for each in suite.tests
            if in_range(version, each.torch)
            and (only is None or any(test.startswith(each.module) for test in only))
        ]
        files = self._files.locate(selections)
        known = applicable_failures(self._known, version, gpus or built_for, device.name)
        environment = replace(self._environment(suite.requirements, is_bare), device=device)
        inputs = key_of(
            [each.sha256 for each in self._wheels],
            [outcome.definition, [sha256_of(file) for file in files], shard],
            [self.toolchain.key, environment.packages()],
            [device.name, to_builtins(device.spec), device.settings(suite.env), outcome.emulator, gpus],
        )
        say(f"Running suite {name}")
        started = time.monotonic()
        tests: dict[str, TestResult] = {}
        with _kept_until_done(f"suite-{inputs}") as journals:
            run = SuiteRun(suite, environment, known, shard, output, journals)
            for selection, file in zip(selections, files, strict=True):
                tests |= run.run_file(selection, file, only)
        seconds = time.monotonic() - started
        environment.carry_bytecode("keep")
        return replace(outcome, tests=tests, known=known, seconds=seconds)

    def _abilities(self, suite: Suite, device: Device, is_bare: bool) -> Abilities:
        if not suite.gpus and not suite.features:
            return Abilities()
        # Any environment can answer, which spares an installation for a suite that cannot run.
        alike = (each for (bare, _), each in self._environments.items() if bare == is_bare)
        environment = next(alike, None) or self._environment(suite.requirements, is_bare)
        return replace(environment, device=device).probe(suite.env)

    def _toolchain(self, is_bare: bool) -> Toolchain:
        return self._provider().without_rocm(self.toolchain) if is_bare else self.toolchain

    def _environment(self, requirements: Sequence[str], is_bare: bool) -> Environment:
        key = is_bare, key_of(is_bare, sorted(requirements))
        if key not in self._environments:
            say(f"Installing {', '.join([self.wheel.path.name, *requirements])}")
            self._environments[key] = install(
                self._wheels, requirements, self._toolchain(is_bare), self._files.folder / key[1]
            )
        return self._environments[key]


@contextmanager
def _kept_until_done(name: str) -> Iterator[Path]:
    """Only an interrupted run leaves it behind, so a run that ended is never taken for a new one."""
    with locked(home("locks", name), "the same suite and wheel"):
        (folder := home("tmp", name)).mkdir(parents=True, exist_ok=True)
        yield folder
        shutil.rmtree(folder)


@contextmanager
def under_test(
    path: Path,
    project: Project,
    toolchain: Toolchain,
    device: Device,
    repo: Path | None,
    torch: Path | None = None,
) -> Iterator[WheelUnderTest]:
    """`torch` is for a companion whose torch wheel does not lie beside it."""
    with scratch_folder("test") as folder, ExitStack() as opened:
        wheel = opened.enter_context(open_wheel(path))
        others = wheel.runtimes()
        if wheel.provenance and (against := wheel.provenance.built_against):
            others = with_runtime(_torch_file(wheel, against, torch))
        elif torch:
            raise BadInput(f"{path.name} is no companion that torchfork built.", "Leave out --torch.")
        wheels = [wheel, *(opened.enter_context(open_wheel(each)) for each in others)]
        yield WheelUnderTest(wheels, project, toolchain, device, TestFiles(project, wheel, folder, repo))


def _torch_file(wheel: Wheel, against: BuiltAgainst, stated: Path | None) -> Path:
    """That very file, so that a companion's results hold for one pair of wheels."""
    path = stated or wheel.path.with_name(against.file)
    if not path.is_file() or sha256_of(path) != against.sha256:
        raise BadInput(
            f"{wheel.path.name} was built against {against.file} with sha256 {against.sha256[:12]}, "
            f"and {path} is {'another file' if path.is_file() else 'not there'}.",
            "Name that torch wheel with --torch, or build the companion again.",
        )
    return path
