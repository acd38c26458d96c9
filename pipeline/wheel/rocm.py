"""ROCm's libraries, and which of its releases each name belongs to."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import permutations

from pipeline.wheel.elf import Elf

LIBRARIES = ("libamd*", "libhip*", "libhsa*", "libroc*", "libMIOpen*", "librccl*", "liborigami*", "librpp*")

ONE_IN_A_PROCESS = ("amdhip64", "hsa-runtime64")

RUNTIME_PACKAGE = "rocm_runtime"
RUNTIME_LIBRARIES = f"{RUNTIME_PACKAGE}/lib"

_SONAME = re.compile(r"lib(?P<stem>[\w-]+?)(-[0-9a-f]+)?\.so(\.(?P<number>\d+))?")
# The first and last major release of ROCm with each soname. Those that never changed tell nothing.
_STILL = 99
_RELEASES = {
    "hipblas": {0: (1, 5), 1: (5, 5), 2: (6, 6), 3: (7, _STILL)},
    "hipblaslt": {0: (5, 6), 1: (7, _STILL)},
    "hipsolver": {0: (1, 6), 1: (7, _STILL)},
    "hipsparse": {0: (1, 5), 1: (6, 6), 4: (7, _STILL)},
    "rocblas": {0: (1, 5), 3: (5, 5), 4: (6, 6), 5: (7, _STILL)},
    "amdhip64": {5: (5, 5), 6: (6, 6), 7: (7, _STILL)},
    "hiprtc": {5: (5, 5), 6: (6, 6), 7: (7, _STILL)},
}


def is_rocm(soname: str) -> bool:
    return any(fnmatchcase(soname, pattern) for pattern in LIBRARIES)


def mismatched(sonames: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs that no release of ROCm has together, the older name first."""
    known = sorted({soname for soname in sonames if stem_of(soname) in _RELEASES})
    return [pair for pair in permutations(known, 2) if _is_of_an_older_release(*pair)]


def _is_of_an_older_release(soname: str, other: str) -> bool:
    (stem, number), (other_stem, other_number) = _parts(soname), _parts(other)
    if stem == other_stem:  # also for numbers that are later than the table
        return 0 <= number < other_number
    releases, others = _RELEASES[stem].get(number), _RELEASES[other_stem].get(other_number)
    return bool(releases and others and releases[1] < others[0])


def release_with_hip(hip: str) -> str:
    """HIP had ROCm's number until 7.14. It then counted on, so ROCm 10.1 has HIP 7.16; empty for those."""
    return "" if re.match(r"7\.(1[5-9]|[2-9]\d)\.", f"{hip}.") else hip


def copies_of(stem: str, libraries: Mapping[str, Elf]) -> list[str]:
    """Without a stand-in for a link, which only loads the real one."""
    named = {name: elf for name, elf in libraries.items() if stem_of(name) == stem}
    return [name for name, elf in named.items() if stem not in map(stem_of, elf.needed)]


def stem_of(path: str) -> str:
    """`rocblas` for librocblas.so.4, also with the hash that auditwheel adds to what it bundles."""
    return _parts(posixpath.basename(path))[0]


def _parts(soname: str) -> tuple[str, int]:
    parts = _SONAME.match(soname)
    return (parts["stem"], int(parts["number"] or -1)) if parts else ("", -1)
