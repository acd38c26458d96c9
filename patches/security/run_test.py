"""Run one regression test on the installed torch 2.6.0, with some files of the checked tree in its place.

A Python file replaces the installed one. C++ files are compiled into a library that is loaded first, and
that exports only the functions named with --export.
"""

import argparse
import importlib.util
import os
import re
import signal
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
from pathlib import Path

CANNOT_RUN = 77
CRASHES = (signal.SIGSEGV, signal.SIGFPE, signal.SIGABRT, signal.SIGBUS)
# The tree is hipified. The headers that torch's build generates come from the installed copy.
COMPILE = (
    *("g++", "-std=c++17", "-O0", "-w", "-fPIC", "-ffunction-sections", "-fdata-sections", "-DNDEBUG"),
    *("-DUSE_ROCM", "-DAT_PER_OPERATOR_HEADERS", "-I.", "-Iaten/src", f"-I{sysconfig.get_path('include')}"),
)
LINK = ("-shared", "-Wl,--gc-sections", "-ltorch_python", "-ltorch_cpu", "-lc10", "-ldnnl", "-lfmt")
READER_SOURCE = "torch/csrc/jit/python/init.cpp"
READER_MODULE = """
#include <ATen/Context.h>
#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/Dtype.h>
#include <torch/csrc/utils/pybind.h>

using caffe2::serialize::PyTorchStreamReader;

PYBIND11_MODULE(checked_reader, module) {
  py::object reader = py::module_::import("torch._C").attr("PyTorchFileReader");
  reader.attr("get_storage_from_record") = py::cpp_function(%s, py::is_method(reader));
}
"""


def replace_file(file: Path, text: str) -> None:
    file.unlink()  # it is a link to the installed one
    file.write_text(text, encoding="utf-8")


def replace_reader_method(folder: Path) -> None:
    """It is a lambda inside a function that is not exported, so its text goes into a module of its own."""
    text = Path(READER_SOURCE).read_text(encoding="utf-8")
    (method,) = re.findall(r'(?s)"get_storage_from_record",\s*(\[\].*?\n {10}\})\)', text)
    (source := folder / "checked_reader.cpp").write_text(READER_MODULE % textwrap.dedent(method))
    subprocess.run([*COMPILE, source, "-o", source.with_suffix(".so"), *LINK], check=True)
    start = folder / "torch/__init__.py"
    replace_file(start, start.read_text(encoding="utf-8") + "\nimport checked_reader\n")


def build_library(folder: Path, sources: list[str], functions: list[str]) -> Path:
    objects = [folder / f"{Path(source).stem}.o" for source in sources]
    for source, output in zip(sources, objects, strict=True):
        subprocess.run([*COMPILE, "-c", source, "-o", output], check=True)
        # Its static initialisers would register operators that the installed torch has already.
        subprocess.run(["objcopy", "--remove-section=.init_array*", output], check=True)
    names = "".join(f"{function}*; " for function in functions)
    (exports := folder / "exports").write_text(f'{{ global: extern "C++" {{ {names}}}; local: *; }};')
    library = folder / "checked.so"
    subprocess.run(["g++", *objects, "-o", library, f"-Wl,--version-script={exports}", *LINK], check=True)
    return library


def environment_with(files: list[str], functions: list[str], folder: Path) -> dict[str, str]:
    installed = Path(importlib.util.find_spec("torch").origin).parent
    subprocess.run(["cp", "--recursive", "--symbolic-link", installed, folder], check=True)
    env = {**os.environ, "PYTHONPATH": str(folder), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    env["UCX_HANDLE_ERRORS"] = "none"  # Debian's torch loads UCX, whose backtraces bury the test's output
    # Inductor's trial of vector code needs SLEEF, which Debian's torch does not export. No test needs it.
    config = folder / "torch/_inductor/config.py"
    replace_file(config, re.sub(r"(vec_isa_ok: .* =) None", r"\1 True", config.read_text(encoding="utf-8")))
    sources = []
    for file in files:
        if file.endswith(".py"):
            replace_file(folder / file, Path(file).read_text(encoding="utf-8"))
        elif file == READER_SOURCE:
            replace_reader_method(folder)
        else:
            sources.append(file)
    if sources:
        env["LD_PRELOAD"] = str(build_library(folder, sources, functions))
    return env


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", help="a part of its name")
    parser.add_argument("files", nargs="+")
    parser.add_argument("--export", action="append", default=[])
    arguments = parser.parse_args()
    if not importlib.util.find_spec("torch"):
        print("this toolchain has no torch")
        sys.exit(CANNOT_RUN)
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [sys.executable, "-m", "unittest", "-v", "-k", arguments.test, "regressions"],
            cwd=Path(__file__).parent,
            env=environment_with(arguments.files, arguments.export, Path(folder)),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    print(done.stdout, flush=True)
    if "OK (skipped" in done.stdout:
        print("the test was skipped")
        sys.exit(CANNOT_RUN)
    if -done.returncode in CRASHES:
        raise AssertionError(f"the test crashed with {signal.Signals(-done.returncode).name}")
    if done.returncode == 1:
        errors = re.findall(r"(?m)^[\w.]*(?:Error|Exception): \S.*", done.stdout)
        raise AssertionError(f"the test failed: {errors[0] if errors else 'see its output'}")
    done.check_returncode()


if __name__ == "__main__":
    main()
