"""GPUs that an installed copy of AMD's rocjitsu emulates."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pipeline.project.devices import Emulator
from pipeline.support.errors import MachineLacks
from pipeline.support.files import write_json
from pipeline.support.process import Finished
from pipeline.toolchain.devices.local import Device, Job
from pipeline.toolchain.interface import GPU_CHOICE, Toolchain

PROGRAM = "rocjitsu"
SETTING = "TORCHFORK_ROCJITSU"

_INSTALL = (
    "AMD ships it with its newest ROCm packages, and as emulation/rocjitsu in ROCm/rocm-systems. "
    f"Put it on the PATH, or set {SETTING}."
)
# Each job gets a server of its own, so that a kernel that hangs costs only that job. The socket lies in
# /tmp because its path must be short. ROCm waits for a GPU by spinning, so the job yields to the server,
# and would outwait a dead one. `kill 0` reaches the job's own process group.
_WITH_SERVER = """
program=$1 topology=$2 started=$3; shift 3
export ROCJITSU_RUNTIME_DIR="$(mktemp -d /tmp/rocjitsu.XXXXXX)"
"$program" --daemon --config "$topology" & server=$!
(while kill -0 $server; do sleep 1; done >/dev/null 2>&1; echo "$0's server has ended."; kill 0) & watcher=$!
trap 'kill -KILL $watcher $server 2>/dev/null; rm -rf "$ROCJITSU_RUNTIME_DIR"' EXIT
trap 'exit 143' TERM HUP PIPE
until [ -S "$ROCJITSU_RUNTIME_DIR/daemon.sock" ]; do sleep 0.1; done
: > "$started"
nice "$program" --attach --config "$topology" -- "$@"
"""


@dataclass(frozen=True, kw_only=True)
class EmulatedDevice(Device):
    emulator: Emulator
    project_root: Path

    emulated = True

    def describe(self, toolchain: Toolchain) -> str:
        program = self._program(toolchain)
        finished = toolchain.run([program, "--version"], readable=[program.parent.parent], check=False)
        if finished.code:
            raise MachineLacks(
                f"{program} does not run in toolchain {toolchain.name}: {finished.tail}", _INSTALL
            )
        return finished.output.strip()

    def for_cpu_tests(self) -> Device:
        return Device()

    def _environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """Without the user's choice among real GPUs, which says nothing about these."""
        found = super()._environment(env) | {"TORCHFORK_EMULATED": "1"}
        return {name: value for name, value in found.items() if name in env or name not in GPU_CHOICE}

    def _start(self, job: Job) -> Finished:
        program = self._program(job.toolchain)
        unset = [f"--unset={name}" for name in GPU_CHOICE if name not in job.env]
        with TemporaryDirectory(dir=job.folder) as folder:
            topology, started = Path(folder, "topology.json"), Path(folder, "started")
            write_json(topology, self._topology(program))
            command = [
                "env",
                *unset,
                "sh",
                "-c",
                _WITH_SERVER,
                PROGRAM,
                program,
                topology,
                started,
                *job.command,
            ]
            finished = super()._start(
                replace(job, command=command, readable=[*job.readable, program.parent.parent])
            )
            if not started.exists():
                raise MachineLacks(
                    f"{PROGRAM}'s server did not start: {finished.tail}", "Check its installation."
                )
        return finished

    def _program(self, toolchain: Toolchain) -> Path:
        if stated := os.environ.get(SETTING) or self.emulator.program:
            candidates = [str(self.project_root / stated), stated]
        else:
            rocms = (toolchain.env.get("ROCM_PATH"), os.environ.get("ROCM_PATH"), "/opt/rocm")
            candidates = [PROGRAM, *(f"{rocm}/bin/{PROGRAM}" for rocm in rocms if rocm)]
        if found := next(filter(None, map(shutil.which, candidates)), None):
            return Path(found).resolve()
        raise MachineLacks(f"The emulator {stated or PROGRAM} is not installed.", _INSTALL)

    def _topology(self, program: Path) -> dict[str, Any]:
        file = program.parent.parent / "share/rocjitsu/configs" / f"{self.emulator.model}.json"
        try:
            return small_topology(json.loads(file.read_bytes()), self.emulator.gpus)
        except (OSError, ValueError, LookupError) as error:
            raise MachineLacks(
                f"The emulator's model {file} cannot be used: {error}.", "Check `model` in fork.yaml."
            ) from error


def small_topology(model: dict[str, Any], gpus: int) -> dict[str, Any]:
    """One chiplet with one shader engine. The emulator is no faster with more, and starts much slower."""
    small: dict[str, Any] = json.loads(re.sub(r'"(xcd|se)\[0:\d+\]"', r'"\1[0:1]"', json.dumps(model)))
    for link in small["topology"]["links"]:
        counters = re.findall(r"\b(?:xcd|se)\[(\w+)\]", link["pattern"])
        for each in link["for_ranges"]:
            each["end"] = 1 if each["var_name"] in counters else each["end"]
    gpu = small["vm"]["gpu"]
    device = gpu["device"]
    simds = device["num_shader_arrays_per_engine"] * device["num_cu_per_sh"] * device["simd_per_cu"]
    device |= {"num_shader_engines": 1, "simd_count": simds, "location_id": 0x300, "hive_id": 1}
    gpu["num_gpus"] = gpus
    return small
