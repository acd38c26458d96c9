"""The launcher with real ccache: an object from the cache is the one that the compiler would make now."""

import json
import shutil
import subprocess
import sys

import pytest

from pipeline.build.tools import LAUNCHER
from tests.helpers import needs, write_files, write_script

pytestmark = needs("ccache")

ASKS = "#if {}\n#define VALUE two\n#else\n#define VALUE one\n#endif\n"
LOW, HIGH = "#define VALUE one\n", "#define VALUE two\n"
CASES = {
    "an earlier include folder": ("#include <value.h>\n", {"late/value.h": LOW}, "early/value.h"),
    "beside the includer": ('#include "value.h"\n', {"late/value.h": LOW}, "src/value.h"),
    "a generated header": ("#include <a/value.h>\n", {"late/a/value.h": LOW}, "build/a/value.h"),
    "a system header": (f"#include <iso646.h>\n#ifndef VALUE\n{LOW}#endif\n", {}, "early/iso646.h"),
    "has_include": (ASKS.format("__has_include(<extra>)"), {}, "late/extra"),
    "has_include in a header": (
        "#include <a/asks.h>\n",
        {"late/a/asks.h": ASKS.format('defined(__cplusplus) && \\\n __has_include("extra.h")')},
        "late/a/extra.h",
    ),
    "a name in a macro": (
        "#define TEXT(x) #x\n#define NAME TEXT(extra.h)\n" + ASKS.format("__has_include(NAME)"),
        {},
        "late/extra.h",
    ),
    "a name in the command": (ASKS.format("__has_include(STATED)"), {}, "early/stated.h"),
}


@pytest.mark.parametrize("compiler", [pytest.param(each, marks=needs(each)) for each in ("g++", "clang++")])
@pytest.mark.parametrize("case", CASES)
def test_a_header_that_comes_or_goes_is_seen(tmp_path, compiler, case):
    source, files, new = CASES[case]
    tree, tools = tmp_path / "tree", tmp_path / "tools"
    write_files(tree, {"src/a.cpp": source + "int VALUE;\n", "build/keep": "", **files})
    shutil.copytree(LAUNCHER, tools / "launcher")
    start = f"PYTHONPATH={tools} exec {sys.executable} -S -m launcher"
    write_script(tools / "on-path/torchfork-uncached", f'echo >> {tmp_path}/compiles; {start} uncached "$@"')
    write_script(tools / "cxx", f'{start} cxx "$@"')
    ccache = {"CCACHE_DIR": str(tmp_path / "cache"), "CCACHE_PREFIX": "torchfork-uncached"}
    ccache |= {"CCACHE_BASEDIR": str(tmp_path), "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime"}
    settings = {
        "optimise": True,
        "accelerate": True,
        "ccache": ccache,
        "tree": str(tree),
        "system_headers": [],
    }
    (tools / "launcher/settings.json").write_text(json.dumps(settings))

    def variable():
        words = [f"-I{tree}/build", "-I", f"{tree}/early", f"-I{tree}/late", '-DSTATED="stated.h"']
        words += ["-MD", "-MF", "a.d", "-o", "a.o", "-c", tree / "src/a.cpp"]
        done = subprocess.run([tools / "cxx", compiler, *words], cwd=tree / "build", capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return subprocess.check_output(["nm", tree / "build/a.o"], text=True).split()[-1]

    assert variable() == "one"
    write_files(tree, {"early/unrelated.h": HIGH, "late/unrelated.h": HIGH})
    assert variable() == "one"
    assert (tmp_path / "compiles").read_text() == "\n"
    write_files(tree, {new: HIGH})
    assert variable() == "two"
    write_files(tree, {new: None})
    assert variable() == "one"
