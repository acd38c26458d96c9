"""Running one check on one tree."""

import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from pipeline.checks.declared import Declared
from pipeline.checks.listing import examine
from pipeline.checks.results import Observation, Verdict
from pipeline.checks.trees import Side
from pipeline.project.checks import Compile, Launch
from pipeline.support.errors import Failed, MachineLacks
from pipeline.support.files import key_of, locked, sha256_of, write_atomically
from pipeline.support.folders import home
from pipeline.support.process import DISK_FULL, Command, Finished, disk_full
from pipeline.toolchain import Toolchain
from pipeline.toolchain.devices import Device, Job
from pipeline.toolchain.host import HostToolchain

OWN_PYTHON = HostToolchain("", sys.executable)

_CANNOT_RUN = 77  # as in Automake
_KILLED = (-9, 137)
# What clang, gcc and Python's subprocess say about a program that they started.
_COMPILER_DIED = re.compile(
    r"failed due to signal|unable to execute command: |signal terminated program|internal compiler error"
    r"|LLVM ERROR: out of memory|(cc1plus|cc1): out of memory|virtual memory exhausted|Signals\.SIGKILL"
)
_LAUNCHED = "launched"  # the line that a script prints before it waits for its kernel
_OUTPUT = {"isa": ("-S",), "ir": ("-S", "-emit-llvm"), "symbols": ("-c", "--no-gpu-bundle-output")}
# What PyTorch's build gives to HIP code.
_FLAGS = (
    *("-O3", "-w", "-fPIC", "-fno-gpu-rdc"),
    *("-DUSE_ROCM", "-D__HIP_PLATFORM_AMD__=1", "-DAT_PER_OPERATOR_HEADERS", "-DCUDA_HAS_FP16=1"),
    *("-D__HIP_NO_HALF_OPERATORS__=1", "-D__HIP_NO_HALF_CONVERSIONS__=1"),
)
# torch 1 includes these libraries' headers without their folder.
_FLAT_INCLUDES = ("hipblas", "hipsparse", "rccl", "rocblas")


class Broken(Exception):
    """The check got no answer. On a base that is no sign of the defect; on a fork alone it is a failure."""

    def __init__(self, reason: str, evidence: str = "", is_defect: bool = False) -> None:
        verdict = Verdict.FAIL if is_defect else Verdict.NOT_RUN
        self.observation = Observation(verdict, reason, evidence, broken=not is_defect)


class NoVerdict(Broken):
    """The machine stopped the check, which says nothing about either tree."""

    def __init__(self, reason: str, evidence: str) -> None:
        self.observation = Observation(Verdict.NOT_RUN, reason, evidence)


@dataclass(frozen=True)
class Runner:
    """A device, and the toolchain whose ROCm drives it. That need not be the one that compiles."""

    device: Device
    toolchain: Toolchain


@dataclass(frozen=True)
class Observer:
    declared: Declared
    side: Side
    toolchain: Toolchain
    scratch: Path  # shared by a run's checks, so that two of them can read one compile
    toolchain_key: str
    runner: Runner | None = None  # for a check that launches GPU code

    def observe(self) -> Observation:
        check = self.declared.check
        try:
            if check.launch and self.runner:
                return self._launch(check.launch, self.runner)
            return self._compile(check.compile) if check.compile else self._run()
        except Broken as broken:
            return broken.observation

    def _run(self) -> Observation:
        check, folder = self.declared.check, self.declared.folder
        command = check.command or (self.toolchain.python, "-B", str(folder / check.script[0]))
        with tempfile.TemporaryDirectory(dir=self.scratch) as own:
            env = {"TMPDIR": own, "TORCHFORK_SET": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
            finished = self._execute([*command, *check.script[1:]], env)
        return _observed(finished)

    def _launch(self, wanted: Launch, runner: Runner) -> Observation:
        folder, toolchain = self.declared.folder, runner.toolchain
        kind = ["--cuda-device-only", *(f"--offload-arch={arch}" for arch in wanted.archs), "-c"]
        code = self._compiled(self.side.folder / wanted.source, [*kind, *wanted.flags])
        command: Command = [toolchain.python, "-Bu", folder / wanted.script[0], *wanted.script[1:], code]
        try:
            job = Job(
                toolchain, command, folder, self.scratch, readable=[folder.parent], timeout=wanted.seconds
            )
            finished = runner.device.run(job)
        except MachineLacks as error:
            return Observation(Verdict.NOT_RUN, error.problem)
        # Time that runs out before the launch says nothing about the kernel.
        if finished.timed_out and _LAUNCHED not in finished.output.splitlines():
            return Observation(Verdict.NOT_RUN, "time ran out before the kernel was launched", finished.tail)
        if finished.timed_out:
            return Observation(Verdict.FAIL, "the host's wait for the kernel did not end", finished.tail)
        return _observed(finished)

    def _compile(self, wanted: Compile) -> Observation:
        faults, evidence = [], []
        for arch in wanted.archs or ("",):
            try:
                found, lines = examine(self._listing(wanted, arch), wanted)
            except LookupError as error:
                raise Broken(str(error)) from None
            faults += [f"{arch}: {fault}" if arch else fault for fault in found]
            evidence += [f"{arch}: {lines[0]}" if arch else lines[0], *lines[1:]]
        more = f", and {len(faults) - 1} more" if len(faults) > 1 else ""
        verdict = Verdict.FAIL if faults else Verdict.PASS
        return Observation(verdict, faults[0] + more if faults else "", "\n".join(evidence))

    def _listing(self, wanted: Compile, arch: str) -> str:
        source = self.side.folder / wanted.source if wanted.source else self.declared.folder / wanted.probe
        flags = [
            "--cuda-device-only" if arch else "--cuda-host-only",
            f"--offload-arch={arch or 'gfx90a'}",  # or hipcc looks for a GPU
            *_OUTPUT[wanted.look_at],
            *wanted.flags,
        ]
        output = self._compiled(source, flags, wanted.must_compile)
        if wanted.look_at == "symbols":
            if (symbols := self._execute(["nm", "--demangle", str(output)], {})).code:
                raise NoVerdict("nm cannot read the object", symbols.tail)
            return symbols.output
        return output.read_text(errors="replace")

    def _compiled(self, source: Path, flags: list[str], must_compile: bool = False) -> Path:
        tree = self.side.folder
        if not source.is_file():
            raise Broken(f"the tree has no {source.relative_to(tree)}")
        try:
            generated = self.side.generated_headers(self.toolchain)
        except Failed as error:
            raise Broken("the tree's headers cannot be generated", error.problem) from None
        rocm = Version(self.toolchain.rocm_version)
        command = [
            self.toolchain.hipcc,
            f"-std=c++{self.side.cxx_standard}",
            *_FLAGS,
            f"-DROCM_VERSION={rocm.major * 10000 + rocm.minor * 100 + rocm.micro}",
            f"-DTORCH_HIP_VERSION={rocm.major * 100 + rocm.minor}",
            *(f"-I{folder}" for folder in (tree, tree / "aten/src", generated)),
            *(f"-idirafter{self.toolchain.env['ROCM_PATH']}/include/{name}" for name in _FLAT_INCLUDES),
            *flags,
            *("-x", "hip", str(source)),
        ]
        output = self.scratch / key_of(command, self.toolchain_key)
        with locked(output.with_suffix(".lock"), ""):
            if not output.exists():
                # Most patches change nothing that this file includes.
                self._run_compiler([*command, "-E"], text := output.with_suffix(".i"), must_compile)
                kept = home("checks", "compiled", key_of(output.name, sha256_of(text)))
                if kept.exists():
                    shutil.copyfile(kept, output)
                else:
                    self._run_compiler(command, output, must_compile)
                    write_atomically(kept, output.read_bytes())
        return output

    def _run_compiler(self, command: list[str], output: Path, must_compile: bool) -> None:
        finished = self._execute([*command, "-o", str(output)], {})
        if finished.code and _COMPILER_DIED.search(finished.output):
            raise NoVerdict("the compiler was killed, or crashed", finished.tail)
        if finished.code:
            errors = re.findall(r"(?m)^.*\berror\b.*", finished.output.replace(f"{self.side.folder}/", ""))
            evidence = "\n".join(errors[:5]) or finished.tail
            raise Broken("it does not compile", evidence, is_defect=must_compile and bool(errors))

    def _execute(self, command: list[str], env: dict[str, str]) -> Finished:
        seconds, tree = self.declared.check.timeout, self.side.folder
        try:
            finished = self.toolchain.run(
                command,
                cwd=tree,
                env=env,
                readable=[home("checks")],
                writable=[self.scratch],
                timeout=seconds,
                check=False,
            )
        except MachineLacks as error:
            raise Broken(error.problem.rstrip(".")) from None
        if finished.timed_out:
            raise Broken(f"it did not end within {seconds:g} s", finished.tail)
        if finished.code and DISK_FULL in finished.output:
            raise disk_full()
        if finished.code in _KILLED:
            raise NoVerdict("it was killed, most likely for lack of memory", finished.tail)
        return finished


def _observed(finished: Finished) -> Observation:
    said = finished.output.strip().rpartition("\n")[2]
    crashed = "Traceback (most recent call last)" in finished.output
    if finished.code == 0:
        return Observation(Verdict.PASS, "", finished.tail)
    if _COMPILER_DIED.search(finished.output):
        raise NoVerdict("a program that it ran was killed, or crashed", finished.tail)
    if finished.code == _CANNOT_RUN:
        return Observation(Verdict.NOT_RUN, said or "it declined to run", finished.tail)
    if finished.code != 1 or (crashed and "\nAssertionError" not in finished.output):
        raise Broken(f"it broke with exit code {finished.code}: {said}", finished.tail)
    return Observation(Verdict.FAIL, said or "it exited with 1", finished.tail)
