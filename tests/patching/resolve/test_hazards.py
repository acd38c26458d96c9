"""Merges in which text that fits is not code that is right. The answers are model-labelled."""

import pytest

from tests.maintain.shop import changed
from tests.patching.resolve.merging import merged, suggested

FILES = {
    "a.cu": """\
#include <ATen/Context.h>

namespace ops {

void launch_scan(const Tensor& input, Tensor& output) {
  const int64_t count = input.numel();
  const int block = 128;
  auto stream = current_stream();
  prepare_buffers(output);
  if (count > 0 &&
      input.is_contiguous() &&
      output.is_contiguous()) {
    scan_kernel<<<count, block, 0, stream>>>(input, output);
  }
  check_launch();
  release_buffers(output);
}

#ifdef USE_ROCM
int wave_size(int device) {
  auto properties = properties_of(device);
  require_known(properties);
  record_query(device);
  return properties.wave;
}
#endif

int bytes_of(Type type) {
  switch (type) {
    case kByte:
      count_use(type);
      return 1;
    case kHalf:
      count_use(type);
      return 2;
  }
}

} // namespace ops
""",
    "a.py": """\
import os

SLOW = [
    "test_fft",
    "test_linalg",
    "test_sparse",
    "test_sort",
]


class Suite:
    @needs_gpu
    def test_add(self):
        values = make_values(8)
        expected = reference(values)
        warm_up(values)
        self.check(values, expected, atol=1e-5)
        self.finish()

    @needs_gpu
    def test_mul(self):
        for size in SIZES:
            values = make_values(size)
            run_product(values)
        self.finish()
""",
    "a.cmake": """\
if(USE_ROCM)
  find_package(hip 6.1 REQUIRED)
  list(APPEND FLAGS -fPIC)
  list(APPEND FLAGS -O2)
  set(COPY ${FLAGS})
  add_library(kernels
    scan.hip
    sort.hip
    topk.hip
    unique.hip
  )
endif()
""",
    "a.sh": """\
set -e
install_base() {
  apt-get update
  apt-get install -y rocm-dev
  export LEVEL=1
  apt-get clean
}
case "$KIND" in
  rocm)
    fetch_sources
    build_all --fast
    ;;
  cuda)
    fetch_sources
    build_all --fast
    ;;
esac
""",
    "a.yml": """\
jobs:
  build:
    runs-on: linux.large
    steps:
      - name: Fetch
        run: ./fetch.sh
      - name: Compile
        run: ./compile.sh
  test:
    runs-on: linux.gpu
""",
    "Makefile": """\
FLAGS = -O2
ifdef ROCM
FLAGS += -fPIC
endif

kernels:
\tmkdir -p out
\tcompile $(FLAGS)

clean:
\trm -rf out
""",
}
CHECK, BLOCK, PREPARE = "  check_launch();\n", "  const int block = 128;\n", "  prepare_buffers(output);\n"
SYNC, WARM, RUN = (
    "  synchronize_stream(stream);\n",
    "        warm_up(values)\n",
    "            run_product(values)\n",
)
PIC, CLEAN, COMPILE = "  list(APPEND FLAGS -fPIC)\n", "  apt-get clean\n", "        run: ./compile.sh\n"
ADD, MUL = "    @needs_gpu\n    def test_add", "    @needs_gpu\n    def test_mul"
HELPER = "static int round_up(int value) {\n  return (value + 63) / 64;\n}\n\n"


def after(line, new):
    return line, line + new


def before(line, new):
    return line, new + line


# The file, the patch's edit, upstream's edit.
MUST_STOP = {
    "halves of a number": ("a.py", ("1e-5", "1e-2"), ("1e-5", "3e-5")),
    "halves of a version": ("a.cmake", ("6.1", "6.4"), ("6.1", "7.1")),
    "halves of a shell word": ("a.sh", ("rocm-dev", "rocm-libs"), ("rocm-dev", "hip-dev")),
    "halves of a YAML value": ("a.yml", ("linux.gpu", "linux.mi300"), ("linux.gpu", "windows.gpu")),
    "one expression": ("a.cu", ("count > 0", "count > 1"), ("count > 0", "count >= 0")),
    "taken for CUDA only": ("a.cu", after(CHECK, SYNC), after(CHECK, f"#ifndef USE_ROCM\n{SYNC}#endif\n")),
    "taken under an if without braces": ("a.cu", after(CHECK, SYNC), after(CHECK, f"  if (debug)\n{SYNC}")),
    "taken in a comment": ("a.cu", after(CHECK, SYNC), after(CHECK, f"  /*\n{SYNC}  */\n")),
    "taken after a return": ("a.cu", after(CHECK, SYNC), after(CHECK, f"  if (fast) return;\n{SYNC}")),
    "taken outside the loop": (
        "a.py",
        after(RUN, "            empty_the_cache()\n"),
        after(RUN, "        empty_the_cache()\n"),
    ),
    "taken and set again": (
        "a.cmake",
        after(PIC, "  set(ATOMICS ON)\n"),
        after(PIC, "  set(ATOMICS ON)\n  set(ATOMICS OFF)\n"),
    ),
    "taken with other spaces in a string": (
        "a.py",
        after(WARM, "        announce('a b')\n"),
        after(WARM, "        announce('ab')\n"),
    ),
    "taken with spaces that the shell reads": ("a.sh", ("LEVEL=1", "LEVEL=2"), ("LEVEL=1", "LEVEL = 2")),
    "taken under a condition of make": (
        "Makefile",
        after("FLAGS = -O2\n", "FLAGS += -munsafe\n"),
        after("FLAGS = -O2\n", "ifdef CUDA\nFLAGS += -munsafe\nendif\n"),
    ),
    "disabled": ("a.cu", ("128", "256"), (BLOCK, f"#if 0\n{BLOCK}#endif\n")),
    "commented out": ("a.cu", ("128", "256"), (BLOCK, f"  /*\n{BLOCK}  */\n")),
    "split by platform": (
        "a.sh",
        ("rocm-dev", "rocm-dev rccl"),
        (
            "  apt-get install -y rocm-dev\n",
            "  if is_old; then\n  apt-get install -y rocm-dev\n  else\n  :\n  fi\n",
        ),
    ),
    "condition turned round": ("a.cu", ("require_known", "require_listed"), ("#ifdef USE", "#ifndef USE")),
    "body of an if deleted": ("a.cu", (CHECK, ""), (CHECK, f"  if (debug)\n{CHECK}")),
    "deleted line reworded": (
        "a.py",
        ('    "test_linalg",\n', ""),
        ('    "test_linalg",\n', "", '    "test_sort",\n', '    "test_sort",\n    "ops/test_linalg",\n'),
    ),
    "test deleted": (
        "a.py",
        (ADD, ADD.replace("    def", "    @skip_on_rocm\n    def")),
        (FILES["a.py"][FILES["a.py"].index(ADD) : FILES["a.py"].index(MUL)], ""),
    ),
    "key twice": (
        "a.yml",
        after("  build:\n", "    timeout-minutes: 90\n"),
        after(COMPILE, "    timeout-minutes: 30\n"),
    ),
    "function twice": (
        "a.cu",
        before("void launch_scan", HELPER),
        before("int bytes_of", HELPER.replace("63", "31")),
    ),
    "macro twice": (
        "a.cu",
        before("void launch_scan", "#define LANES 64\n"),
        before("int bytes_of", "#define LANES 32\n"),
    ),
    "case twice": (
        "a.cu",
        before("    case kByte:\n", "    case kLong:\n      return 8;\n"),
        after("      return 2;\n", "    case kLong:\n      return 4;\n"),
    ),
    "statements at one spot": ("a.cu", after(CHECK, SYNC), after(CHECK, "  output.zero_();\n")),
    "neighbours swapped": ("a.cu", after(BLOCK, SYNC), (BLOCK, "", PREPARE, PREPARE + BLOCK)),
    "wrapped around upstream's new line": (
        "a.py",
        (
            WARM,
            "",
            "        expected = reference(values)\n",
            f"        with quiet():\n            expected = reference(values)\n    {WARM}",
        ),
        before(WARM, "        expected.pin()\n"),
    ),
    "code that never runs": ("a.cu", (CHECK, "  check_all();\n"), after(BLOCK, "  return;\n")),
    "script that has left": (
        "a.sh",
        ("build_all --fast\n    ;;\nesac", "build_all\n    ;;\nesac"),
        after("set -e\n", "exit 0\n"),
    ),
    "taken under a with": (
        "a.py",
        (WARM, "        with quiet():\n            warm_up(values)\n            settle(values)\n"),
        (WARM, "        with quiet():\n            warm_up(values)\n        settle(values)\n"),
    ),
    "taken after a shell's and": (
        "a.sh",
        after(CLEAN, "  ldconfig\n"),
        after(CLEAN, "  is_cuda &&\n  ldconfig\n"),
    ),
    "step taken but switched off": (
        "a.yml",
        after(COMPILE, "      - name: Strip\n        run: ./strip.sh\n"),
        after(COMPILE, "      - name: Strip\n        run: ./strip.sh\n        if: false\n"),
    ),
    "list now of another target": (
        "a.cmake",
        after("    scan.hip\n", "    cat.hip\n"),
        ("add_library(kernels\n", "add_library(kernels all.hip)\n  add_library(legacy\n"),
    ),
    "entry now private": (
        "a.cmake",
        after("    sort.hip\n", "    cat.hip\n"),
        after("    scan.hip\n", "    PRIVATE\n"),
    ),
    "both append to the file": (
        "a.sh",
        after("esac\n", "publish_wheels\n"),
        after("esac\n", "exec other_script\n"),
    ),
}
# Only the base shows these: they are too far from the hunk.
MUST_STOP_WITH_BASE = {
    "ROCm returns earlier": (
        "a.cu",
        (CHECK, "  check_all();\n"),
        after(BLOCK, "#ifdef USE_ROCM\n  return;\n#endif\n"),
    ),
    "and becomes or": ("a.cu", ("0, stream", "64, stream"), ("count > 0 &&", "count > 0 ||")),
    "condition switched off": ("a.cmake", ("topk.hip", "topk2.hip"), ("(USE_ROCM)", "(USE_ROCM AND FALSE)")),
    "taken on the other side of a call": ("a.cu", before(CHECK, SYNC), after(PREPARE, SYNC)),
    "another label": ("a.cu", ("return 2;", "return 4;"), ("case kHalf", "case kFloat")),
    "our condition around upstream's new line": (
        "a.cu",
        (*before(BLOCK, "#ifndef USE_ROCM\n"), *after(CHECK, "#endif\n")),
        after(PREPARE, "  needed_everywhere(output);\n"),
    ),
    "function for CUDA only": (
        "a.cu",
        (PREPARE, "  prepare_pinned(output);\n"),
        (*before("void launch_scan", "#ifndef USE_ROCM\n"), *before("#ifdef USE_ROCM", "#endif\n")),
    ),
    "function commented out": (
        "a.cu",
        (PREPARE, "  prepare_pinned(output);\n"),
        (*before("void launch_scan", "/*\n"), *before("#ifdef USE_ROCM", "*/\n")),
    ),
    "condition for Windows": ("a.cmake", ("topk.hip", "topk2.hip"), ("(USE_ROCM)", "(USE_ROCM AND WIN32)")),
    "branch of another case": (
        "a.sh",
        ("    build_all --fast\n    ;;\n  cuda", "    build_all --safe\n    ;;\n  cuda"),
        ("  rocm)\n    fetch_sources\n    build_all --fast\n    ;;\n", ""),
    ),
}
BOTH_SURVIVE = {
    "next line": ("a.cu", ("128", "256"), ("current_stream()", "default_stream()")),
    "line split by platform above": (
        "a.cu",
        before(CHECK, SYNC),
        ("  release_buffers(output);\n", "#ifdef USE_ROCM\n  free_all();\n#endif\n"),
    ),
    "line above under a condition": (
        "a.cmake",
        before("  list(APPEND FLAGS -O2)\n", "  list(APPEND FLAGS -munsafe)\n"),
        (PIC, f"  if(SHARED)\n  {PIC}  endif()\n"),
    ),
    "line above continued": (
        "a.sh",
        before("  export LEVEL", "  ldconfig\n"),
        ("rocm-dev\n", "rocm-dev \\\n    rccl\n"),
    ),
    "new test above a decorated one": (
        "a.py",
        before(MUL, "    @skip_on_rocm\n"),
        before(MUL, "    @skip_on_rocm\n    def test_sub(self):\n        self.finish()\n\n"),
    ),
    "new step after a changed one": (
        "a.yml",
        after(COMPILE, "        shell: bash\n"),
        before("  test:\n", "      - name: Upload\n        shell: bash\n"),
    ),
    "imports": ("a.py", after("import os\n", "import re\n"), ("\nSLOW", "import sys\n\nSLOW")),
    "code and its comment": ("a.cu", ("128", "256"), (";\n  auto stream", ";  // threads\n  auto stream")),
    "another parameter": ("a.cu", ("128", "256"), ("Tensor& output) {", "Tensor& output, int axis) {")),
}
UPSTREAM_HAS_IT = {
    "wrapped anew": (
        "a.py",
        ("1e-5", "1e-3"),
        (
            "(values, expected, atol=1e-5)",
            "(\n            values,\n            expected,\n            atol=1e-3,\n        )",
        ),
    ),
    "with a comment": ("a.cu", after(CHECK, SYNC), after(CHECK, f"  // The host reads it next.\n{SYNC}")),
    "other quotes": (
        "a.py",
        after(WARM, "        announce('a b')\n"),
        after(WARM, '        announce("a b")\n'),
    ),
    "entry at another spot": (
        "a.py",
        before('    "test_fft",\n', '    "test_conv",\n'),
        after('    "test_sort",\n', '    "test_conv",\n'),
    ),
    "source at another spot": (
        "a.cmake",
        before("    scan.hip\n", "    cat.hip\n"),
        after("unique.hip\n", "    cat.hip\n"),
    ),
    "function further up": ("a.cu", before("int bytes_of", HELPER), before("void launch_scan", HELPER)),
}
any_base = pytest.mark.parametrize("with_base", [True, False], ids=["base", "hunks"])


def versions(case):
    path, patch, upstream = case
    return path, FILES[path], changed(FILES[path], *patch), changed(FILES[path], *upstream)


@any_base
@pytest.mark.parametrize("name", MUST_STOP)
def test_it_stops(name, with_base):
    assert merged(*versions(MUST_STOP[name]), with_base) is None


@pytest.mark.parametrize("name", MUST_STOP_WITH_BASE)
def test_it_stops_on_what_only_the_base_shows(name):
    assert merged(*versions(MUST_STOP_WITH_BASE[name]), with_base=True) is None


@any_base
@pytest.mark.parametrize("name", BOTH_SURVIVE)
def test_both_changes_survive(name, with_base):
    path, patch, upstream = BOTH_SURVIVE[name]
    assert suggested(*versions(BOTH_SURVIVE[name]), with_base) == changed(FILES[path], *upstream, *patch)


@any_base
@pytest.mark.parametrize("name", UPSTREAM_HAS_IT)
def test_nothing_lands_twice(name, with_base):
    *_, ours = sides = versions(UPSTREAM_HAS_IT[name])
    assert suggested(*sides, with_base) == ours


@pytest.mark.parametrize("name", ["halves of a number", "disabled", "function twice"])
def test_what_is_not_likely_is_not_suggested(name):
    assert suggested(*versions(MUST_STOP[name]), with_base=True) is None


@any_base
def test_the_definition_decides_between_twins(with_base):
    body = "".join(f"  step_{number}(state);\n" for number in range(9))
    first, second, third = (
        f"void {name}(State state) {{\n{body}}}\n\n" for name in ("first", "second", "third")
    )
    patched = second.replace("step_4", "fixed_4")
    result = suggested("a.cpp", first + second, first + patched, first + third + second, with_base)
    assert result == first + third + patched


@pytest.mark.parametrize(("shift", "lands"), [(0, True), (2, True), (18, False)])
def test_the_stated_line_decides_while_the_other_place_is_far(shift, lands):
    block = "".join(f"  word {number}\n" for number in range(7))
    base = block + "  filler\n" * 30 + block
    theirs, top = base.replace("word 3", "word three", 1), "  new\n" * shift
    assert merged("notes.txt", base, theirs, top + base, with_base=False) == (top + theirs if lands else None)
