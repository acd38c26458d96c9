"""Both sides bring in one name, far enough apart for git to merge them. The answers are model-labelled."""

import pytest

from tests.patching.resolve.merging import merged, suggested

# What stands before a file's spots, a line between two of them, and what follows.
FRAMES = {
    "module.py": ("import os\n", "prepare_{}(os)\n", ""),
    "method.py": ("class Pool:\n    def __init__(self):\n", "        self.slot_{} = None\n", ""),
    "top.cu": ("#pragma once\n", "void launch_{}();\n", ""),
    "body.cu": ("void launch(Stream stream) {\n", "  stage_{}(stream);\n", "}\n"),
    "enum.h": ("enum class Kind {\n", "  Kind{},\n", "};\n"),
    "top.cmake": ("project(demo)\n", "include(Part{})\n", ""),
    "list.cmake": ("target_link_libraries(demo\n", "  part{}\n", ")\n"),
    "top.sh": ("set -e\n", "stage_{} --quiet\n", ""),
    "command.sh": ("cmake \\\n", "  -DPART{}=ON \\\n", "  ..\n"),
    "steps.yml": ("steps:\n", "  - run: ./stage{}.sh\n", ""),
    "Makefile": ("CC = cc\n", "PART{} = yes\n", ""),
    "requirements.txt": ("numpy\n", "package{}\n", ""),
    "table.json": ("{\n", '  "key{}": 0,\n', '  "last": 0\n}\n'),
}
ONE_NAME = [
    ("module.py", "from rocm import wave\n", "def wave():\n    return 32\n"),
    ("module.py", "wave = 64\n", "wave = 32\n"),
    ("method.py", "        self.limit = 64\n", "        self.limit = 32\n"),
    ("top.cu", "using index_t = int;\n", "using index_t = long;\n"),
    ("top.cu", "typedef int index_t;\n", "typedef long index_t;\n"),
    ("top.cu", "inline int wave() { return 64; }\n", "inline int wave() { return 32; }\n"),
    ("top.cu", "int wave(int a) {\n  return 64;\n}\n", "int wave(int arch = 0) {\n  return 32;\n}\n"),
    ("body.cu", "  dim3 grid(1, 2);\n", "  dim3 grid(4);\n"),
    ("body.cu", "  int lanes{64};\n", "  int lanes = 32;\n"),
    ("body.cu", "  __shared__ float spare[64];\n", "  __shared__ float spare[32];\n"),
    ("enum.h", "  Wave = 64,\n", "  Wave\n"),
    ("top.cmake", 'option(USE_CK "ck" ON)\n', 'option(USE_CK "Use CK" OFF)\n'),
    ("top.cmake", "set(WAVE 64)\n", "set(WAVE 32)\n"),
    ("top.cmake", "add_library(extra a.cpp)\n", "add_library(extra SHARED b.cpp c.cpp)\n"),
    ("top.sh", "export JOBS=4\n", "export JOBS=16\n"),
    ("command.sh", "  -DHIP=ON \\\n", "  -DHIP=OFF \\\n"),
    ("steps.yml", "  - name: Clean\n    run: rm -r a\n", "  - name: Clean\n    run: git clean\n"),
    ("Makefile", "ARCH = gfx90a\n", "ARCH := gfx942\n"),
    ("requirements.txt", "triton==3.1\n", "triton>=3.2\n"),
    ("table.json", '  "wave": 64,\n', '  "wave": 32,\n'),
]
TWO_NAMES = [
    ("module.py", "os = wrapped(os)\n", "os = logged(os)\n"),
    ("top.cu", "void stop(int);\n", "void stop(float);\n"),
    ("top.cu", "int wave(int a) {\n  return 64;\n}\n", "int wave(Device a) {\n  return 32;\n}\n"),
    ("top.cu", "int A::size() {\n  return 64;\n}\n", "int A::size() const {\n  return 32;\n}\n"),
    ("top.cu", "typedef struct {\n  int a;\n} One;\n", "typedef struct {\n  long b;\n} Two;\n"),
    ("top.cmake", 'set(FLAGS "${FLAGS} -O2")\n', 'set(FLAGS "${FLAGS} -g")\n'),
    ("command.sh", "  --arch=gfx90a \\\n", "  --arch=gfx942 \\\n"),
    ("requirements.txt", 'six==1; python_version < "3.9"\n', 'six==2; python_version >= "3.9"\n'),
]
any_base = pytest.mark.parametrize("with_base", [True, False], ids=["base", "hunks"])


def text_of(path, first="", last=""):
    head, line, tail = FRAMES[path]
    return head + first + "".join(map(line.format, range(8))) + last + tail


def versions(path, patch, upstream):
    return path, text_of(path), text_of(path, first=patch), text_of(path, last=upstream)


@any_base
@pytest.mark.parametrize("case", ONE_NAME, ids=lambda case: case[1].strip()[:24])
def test_one_name_is_not_brought_in_twice(case, with_base):
    assert merged(*versions(*case), with_base) is None


@any_base
@pytest.mark.parametrize("case", TWO_NAMES, ids=lambda case: case[1].strip()[:24])
def test_what_may_stand_side_by_side_lands(case, with_base):
    assert merged(*versions(*case), with_base) == text_of(*case)


@any_base
def test_an_entry_that_upstream_has_at_another_spot_is_not_added(with_base):
    *_, ours = sides = versions("list.cmake", "  hip\n", "  hip\n")
    assert merged(*sides, with_base) is None and suggested(*sides, with_base) == ours


def test_without_the_base_an_entry_of_a_list_with_repeats_is_not_called_upstreams():
    base = "SHAPE = [\n" + '    "rows",\n' * 5 + '    "batch",\n]\n'
    patched = base.replace("[\n", '[\n    "batch",\n')
    assert merged("a.py", base, patched, base, with_base=False) in (None, patched)


def test_a_short_statement_that_upstream_adds_to_the_same_block_stops():
    assert merged(*versions("body.cu", "  n++;\n", "  n++;\n"), with_base=True) is None
