"""After any sequence of changes, a kept home folder gives the wheel of an empty one."""

import os
import random
import shutil

import pytest

from tests.build.machine import member, shared_library
from tests.helpers import needs, write_files

pytestmark = needs("ccache")

READER = """#include <limit.h>
#include <system.h>
#if __has_include(<extra.h>)
int extra;
#endif
#ifdef __OPTIMIZE__
int optimised;
#endif
#ifndef RELEASE
#define RELEASE 0
#endif
int seen[] = {LIMIT, SYSTEM, RELEASE};
const char *where = __FILE__;
"""


def toggle_patch(name, path, old, new):
    def change(site):
        if name in site.patches:
            site.patches.remove(name)
        else:
            site.patch(name, path, old, new)

    return change


def toggle_setting(name, value):
    return lambda site: site.settings.pop(name, None) or site.settings.update({name: value(site)})


def in_place(path, text):
    """As a package manager does it, which gives a file the time that it had in the package."""
    write_files(path.parent, {path.name: text})
    os.utime(path, (1e9, 1e9))


def upgrade_header(site):
    header = site.folder / "include/system.h"
    in_place(header, header.read_text().replace("\n", "1\n"))


def upgrade_compiler(site):
    compiler = site.rocm / "bin/clang++"
    in_place(
        compiler, compiler.read_text().replace('"$@"', f'-URELEASE -DRELEASE={compiler.stat().st_size} "$@"')
    )


def upgrade_library(site):
    library = site.folder / "helper/libhelper.so.1"
    source = f"int helper_value() {{ return 7; }} int after_{library.stat().st_ctime_ns};"
    shared_library(library, source, site.rocm / "lib/libshared.so.1")
    os.utime(library, (1e9, 1e9))


def switch_optimise(site):
    site.config["profiles"]["release"]["optimise"] ^= True


def raise_revision(site):
    site.line["revision"] = site.line.get("revision", 1) + 1


CHANGES = [
    toggle_patch("shadow", "limit.h", "", "#define LIMIT 2\n"),
    toggle_patch("asked-for", "extra.h", "", "\n"),
    toggle_patch("source", "c10/core/added.c", "", "int added;\n"),
    toggle_patch("header", "c10/util/Exception.h", "40", "50"),
    toggle_patch("kernel", "aten/cuda/kernel.cu", "STEP + 0", "STEP + 1"),
    toggle_patch("python", "torch/extra.py", "", "value = 1\n"),
    toggle_patch("default", "CMakeLists.txt", 'WITH_MARKER "" OFF', 'WITH_MARKER "" ON'),
    toggle_setting("CPATH", lambda site: str(site.folder / "other")),
    toggle_setting("CCC_OVERRIDE_OPTIONS", lambda site: "#+-DRELEASE=3"),
    upgrade_header,
    upgrade_compiler,
    upgrade_library,
    switch_optimise,
    raise_revision,
]


@pytest.mark.parametrize(
    ("seed", "steps"), [(1, 1), *(pytest.param(seed, len(CHANGES), marks=pytest.mark.e2e) for seed in (2, 3))]
)
def test_a_kept_home_gives_the_wheel_of_an_empty_one(site, seed, steps):
    site.patch("reader", "c10/core/reader.cpp", "", READER)
    write_files(site.folder, {"include/limit.h": "#define LIMIT 1\n", "other/system.h": "#define SYSTEM 9\n"})
    write_files(site.folder, {"include/system.h": "#define SYSTEM 1\n"})
    site.settings |= {"CPLUS_INCLUDE_PATH": str(site.folder / "include"), "CXXFLAGS": "-O2"}
    site.config["profiles"] = {"release": {"optimise": True}}
    kept, changes = site.home, random.Random(seed).sample(CHANGES, len(CHANGES))
    before = site.build().read_bytes()

    for step, change in enumerate(changes[:steps]):
        change(site)
        site.home = kept
        rebuilt = site.build().read_bytes()
        site.home = site.folder / ("empty" + "!" * step)  # its length must not show either
        wheel = site.build()
        assert wheel.read_bytes() == rebuilt, f"after step {step}"
        assert rebuilt != before or change is CHANGES[9], f"step {step} changed nothing"
        assert os.fsencode(site.home) not in member(wheel, "libtorch_cpu.so")
        shutil.rmtree(site.home)
        before = rebuilt
