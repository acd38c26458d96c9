"""A new virtual environment that holds a wheel, what the wheel declares, and a suite's requirements."""

import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from pipeline.support import machine, process
from pipeline.support.errors import BadInput, Failed, MachineLacks, TorchforkError
from pipeline.support.folders import home
from pipeline.toolchain import Toolchain
from pipeline.toolchain.devices import THIS_MACHINE, Device, Job
from pipeline.wheel.archive import Wheel

_INSIDE = Path(__file__).with_name("inside")
_PROBE_SECONDS = 600
# In pip's words, and in uv's.
_WRONG_TAG = r"not a supported wheel|is incompatible with|has no wheels with a matching"


class Abilities(msgspec.Struct, frozen=True):
    """What the installed torch can do on this machine."""

    features: tuple[str, ...] = ()
    gpus: tuple[str, ...] = ()  # the architecture of each
    failure: str = ""  # why torch could not say


@dataclass(frozen=True)
class Environment:
    toolchain: Toolchain
    folder: Path
    shared: Path  # holds `folder` and the test files; in a provisioned root, tests see nothing else
    device: Device = THIS_MACHINE

    @property
    def python(self) -> Path:
        return self.folder / "venv/bin/python"

    def run_script(
        self,
        name: str,
        argument: Path,
        *,
        cwd: Path,
        env: Mapping[str, str],
        writable: Sequence[Path] = (),
        timeout: float | None = None,
    ) -> process.Finished:
        path = f"{self.python.parent}:{self.toolchain.environment()['PATH']}"
        command: process.Command = [self.python, "-u", self.folder / "inside" / name, argument]
        env = {"PATH": path, **env}
        return self.device.run(
            Job(self.toolchain, command, cwd, self.shared, env, writable=writable, timeout=timeout)
        )

    def carry_bytecode(self, direction: Literal["lay", "keep"]) -> None:
        """It only saves time, so a failure is passed over. No code of the wheel runs here."""
        script: process.Command = [self.toolchain.python, "-IS", self.folder / "inside/bytecode.py"]
        command = [*script, direction, home("bytecode"), self.folder / "venv"]
        self.toolchain.run(command, writable=[home()], check=False)  # a link cannot leave its mount

    def packages(self) -> list[str]:
        return sorted(each.stem for each in self.folder.glob("venv/lib/*/site-packages/*.dist-info"))

    def probe(self, env: Mapping[str, str]) -> Abilities:
        answer = self.folder / "abilities.json"
        answer.unlink(missing_ok=True)
        finished = self.run_script("probe.py", answer, cwd=self.folder, env=env, timeout=_PROBE_SECONDS)
        if answer.exists():
            return msgspec.json.decode(answer.read_bytes(), type=Abilities)
        how = "hung" if finished.timed_out else f"exited with {finished.code}"
        return Abilities(failure=finished.tail or f"Python {how} while it imported torch.")


def create_environment(toolchain: Toolchain, folder: Path) -> Environment:
    shutil.copytree(_INSIDE, folder / "inside", ignore=shutil.ignore_patterns("__*"))
    toolchain = toolchain.for_tests()
    toolchain.create_venv(folder / "venv")
    return Environment(toolchain, folder, folder.parent)


def install(
    wheels: Sequence[Wheel], requirements: Sequence[str], toolchain: Toolchain, folder: Path
) -> Environment:
    """The first is the wheel under test."""
    for wheel in wheels:
        with suppress(InvalidSpecifier):  # pip passes over such a line too
            # uv ignores an upper limit here, which pip heeds.
            pythons = SpecifierSet(wheel.headers("METADATA").get("Requires-Python", ""))
            if pythons and toolchain.python_version() not in pythons:
                raise _for_another_python(wheel, toolchain)
    size = sum(sum(wheel.sizes.values()) for wheel in wheels)
    machine.require_disk(folder, size / machine.GB, "the installed wheel")
    environment = create_environment(toolchain, folder)
    finished = toolchain.pip_install(folder / "venv", requirements, [wheel.path for wheel in wheels])
    if finished.code:
        raise _explain(finished, wheels[0], toolchain)
    environment.carry_bytecode("lay")
    return environment


def _for_another_python(wheel: Wheel, toolchain: Toolchain) -> BadInput:
    return BadInput(
        f"{wheel.path.name} is not for the Python of toolchain {toolchain.name} ({toolchain.python}).",
        "Choose another with --python or --toolchain.",
    )


def _explain(finished: process.Finished, wheel: Wheel, toolchain: Toolchain) -> TorchforkError:
    if process.DISK_FULL in finished.output:
        return process.disk_full()
    if re.search(_WRONG_TAG, " ".join(finished.output.split())):
        return _for_another_python(wheel, toolchain)
    if "No matching distribution" in finished.output:
        return MachineLacks(
            f"pip could not get what the wheel or the suite requires:\n{finished.tail}",
            "Check the network and pip's index settings, then run the same command again.",
        )
    return Failed(
        f"{wheel.path.name} could not be installed:\n{finished.tail}", "`torchfork audit` may say why."
    )
