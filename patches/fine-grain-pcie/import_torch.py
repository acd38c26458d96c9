"""Import the tree's torch up to its first native library, and ask libc for the variable at that moment."""

import ctypes
import os
import subprocess
import sys
import types
from typing import NoReturn

VARIABLE = "HSA_FORCE_FINE_GRAIN_PCIE"
# The build, what the user has set, and what the ROCm runtime must find.
CASES = [
    ("rocm", "unset", "1"),
    ("rocm", "0", "0"),
    ("rocm", "1", "1"),
    ("other", "unset", "unset"),
    ("other", "0", "0"),
    ("other", "1", "1"),
]


def import_until_a_library_loads(build: str) -> None:
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p

    def report() -> NoReturn:
        print((getenv(VARIABLE.encode()) or b"unset").decode(), flush=True)
        os._exit(0)

    def watch(event: str, arguments: tuple[object, ...]) -> None:
        if event == "ctypes.dlopen" or (event == "import" and arguments[0] == "torch._C"):
            report()

    # A build writes this module; a source tree has none.
    version = types.ModuleType("torch.version")
    vars(version).update(__version__="0", debug=False, cuda=None, hip="5.7.1" if build == "rocm" else None)
    sys.modules["torch.version"] = version
    sys.path.insert(0, os.getcwd())
    sys.addaudithook(watch)
    __import__("torch")


def main() -> int:
    wrong = 0
    for build, given, expected in CASES:
        env = {name: value for name, value in os.environ.items() if name != VARIABLE}
        env |= {} if given == "unset" else {VARIABLE: given}
        found = subprocess.check_output([sys.executable, __file__, build], env=env, text=True).strip()
        print(f"{build} build, variable {given}: the runtime finds {found}")
        wrong += found != expected
    print(f"{wrong} of {len(CASES)} cases are wrong")
    return 1 if wrong else 0


if __name__ == "__main__":
    if sys.argv[1:]:
        import_until_a_library_loads(sys.argv[1])
    else:
        sys.exit(main())
