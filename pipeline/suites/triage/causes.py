"""The line that says why a test failed, and the failures that are the machine's fault."""

import re

from pipeline.suites.triage.junit import Case
from pipeline.support.process import DISK_FULL

# A memory access fault or "invalid device function" is left out: a patch or a build can cause those.
_MACHINE_FAULTS = {
    "lost GPU": r"No (HIP|CUDA) GPUs are available|no (ROCm|CUDA)-capable device is detected"
    r"|hipErrorNoDevice|cudaErrorNoDevice|fallen off the bus|GPU is lost|uncorrectable ECC error"
    r"|device\(s\) is/are busy or unavailable|Unable to open /dev/kfd",
    "exhausted memory": r"\b(OutOf)?MemoryError\b|(HIP|CUDA)( error:)? out of memory|hipErrorOutOfMemory"
    r"|can't allocate memory|Cannot allocate memory|std::bad_alloc|(HIP|CU)BLAS_STATUS_ALLOC_FAILED"
    r"|killed by SIGKILL",
    "full disk": rf"{DISK_FULL}|Disk quota exceeded",
}
_EXCEPTION = re.compile(
    r"^(?:E +)?((?:\w+\.)*\w*(?:Error|Exception|Exit|Interrupt)\b(?::.*)?)$", re.MULTILINE
)
_COLOUR = re.compile(r"(\x1b|#x1B)\[[\d;]*m")
_VARYING = re.compile(r"0x[0-9a-f]+|/tmp/\S+|(?<![\w.])\d+(\.\d+)?(e[+-]?\d+)?", re.IGNORECASE)
# These say only that something else failed; the traceback says what.
_WRAPPER = re.compile(r"collection failure$|failed on (setup|teardown)|.*Process \d+ (exited|terminated)")
_LONGEST = 300


def error_line(case: Case) -> str:
    message, detail = _COLOUR.sub("", case.message).strip(), _COLOUR.sub("", case.detail).strip()
    line = message.partition("\n")[0]
    if not line or _WRAPPER.match(line):
        raised = _EXCEPTION.findall(detail) or _EXCEPTION.findall(message)
        line = raised[-1] if raised else line or detail.rpartition("\n")[2]
    return line.strip()[:_LONGEST] or "(no message)"


def signature(case: Case) -> str:
    """The error line without the numbers, addresses and temporary paths that differ from run to run."""
    return _VARYING.sub("#", error_line(case))


def machine_fault(case: Case) -> str:
    """Empty unless the error itself says so: a test's source or expected text may quote the same words."""
    line = error_line(case)
    if re.match(r"(\w+\.)*AssertionError|assert |Failed: ", line):
        return ""
    if line.startswith("Crash:"):  # our own runner's; the process's last words follow
        line += case.detail
    return next((fault for fault, pattern in _MACHINE_FAULTS.items() if re.search(pattern, line)), "")
