"""ROCm's libraries, and which of its releases each name belongs to."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

LIBRARIES = ("libamd*", "libhip*", "libhsa*", "libroc*", "libMIOpen*", "librccl*")

RUNTIME_PACKAGE = "rocm_runtime"
RUNTIME_LIBRARIES = f"{RUNTIME_PACKAGE}/lib"

_SONAME = re.compile(r"lib(?P<stem>\w+)(-[0-9a-f]+)?\.so(\.(?P<number>\d+))?")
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
    known = {soname: releases for soname in sorted(sonames) if (releases := _releases_with(soname))}
    return [(older, newer) for older in known for newer in known if known[older][1] < known[newer][0]]


def stem_of(path: str) -> str:
    """`rocblas` for librocblas.so.4, also with the hash that auditwheel adds to what it bundles."""
    parts = _SONAME.match(posixpath.basename(path))
    return parts["stem"] if parts else ""


def _releases_with(soname: str) -> tuple[int, int] | None:
    parts = _SONAME.match(soname)
    return _RELEASES.get(parts["stem"], {}).get(int(parts["number"] or -1)) if parts else None
