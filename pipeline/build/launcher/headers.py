"""Which headers are worth precompiling for a source file."""

from __future__ import annotations

import os
import re

_C10 = ("algorithm", "chrono", "functional", "mutex", "sstream", "unordered_map", "c10/util/Exception.h")
_CORE = (
    "ATen/core/Tensor.h",
    "ATen/Context.h",
    "ATen/Dispatch.h",
    "ATen/TensorIterator.h",
    "ATen/TensorUtils.h",
    "ATen/NamedTensorUtils.h",
    "ATen/core/dispatch/Dispatcher.h",
    "torch/library.h",
)
_CPU_KERNELS = (*_CORE, "ATen/Parallel.h", "ATen/cpu/vec/vec.h", "ATen/cpu/vec/functional.h")
_HIP = (*_CORE, "ATen/hip/HIPContext.h")
_ALL_OPERATORS = (*_CORE, "ATen/ATen.h")
_AUTOGRAD = (*_ALL_OPERATORS, "torch/csrc/autograd/variable.h", "torch/csrc/autograd/function.h")
_JIT = (
    *_AUTOGRAD,
    "torch/csrc/jit/ir/ir.h",
    "torch/csrc/jit/api/module.h",
    "torch/csrc/jit/ir/alias_analysis.h",
)
_PYTHON = ("torch/csrc/python_headers.h", *_AUTOGRAD, "torch/csrc/utils/pybind.h")

# The first entry that fits wins: a pattern for the path, one for the text or the command, the headers.
AREAS = (
    (r"\.hip$", r"Loops\.cuh>", ("hip/hip_runtime.h", *_HIP, "ATen/native/hip/Loops.cuh")),
    (r"\.hip$", "", ("hip/hip_runtime.h", *_HIP)),
    (
        r"^torch/csrc/",
        r"(?s)THP_BUILD_MAIN_LIB.*torch/csrc/jit/",
        (*_PYTHON, "torch/csrc/jit/python/pybind_utils.h"),
    ),
    (r"^torch/csrc/", "THP_BUILD_MAIN_LIB", (*_PYTHON, "torch/csrc/utils/python_arg_parser.h")),
    (r"^torch/csrc/api/", "", (*_JIT, "torch/types.h", "torch/nn/module.h", "torch/nn/functional.h")),
    (r"^torch/csrc/jit/tensorexpr/", "", (*_JIT, "torch/csrc/jit/tensorexpr/tensor.h")),
    (r"^torch/csrc/jit/", "", _JIT),
    (r"^torch/csrc/", "", _AUTOGRAD),
    (r"aten/src/ATen/", "-DCPU_CAPABILITY=", _CPU_KERNELS),
    (r"aten/src/ATen/", "-Dtorch_hip_EXPORTS", _HIP),
    (r"aten/src/ATen/", r"#include <ATen/ATen\.h>|ATen/functorch/", _ALL_OPERATORS),
    (r"aten/src/ATen/", "", _CORE),
    (r"^c10/(core|util)/", "", _C10),
)

# These only forbid includes or expose constants. Any other macro might change what a header means.
_HARMLESS_MACROS = re.compile(r"TORCH_ASSERT_\w+|_USE_MATH_DEFINES|__STDC_FORMAT_MACROS")
_COMMENT = re.compile(r"//.*?$|/\*.*?\*/", re.DOTALL | re.MULTILINE)


def headers_for(source: str, tree: str, command: list[str]) -> tuple[str, ...]:
    """Empty where the file should be compiled as it is."""
    with open(source, encoding="latin-1") as file:
        text = file.read()
    if not all(map(_HARMLESS_MACROS.fullmatch, _macros_before_includes(text))):
        return ()
    path, evidence = os.path.relpath(source, tree), " ".join([*command, text])
    for path_pattern, evidence_pattern, headers in AREAS:
        if re.search(path_pattern, path) and re.search(evidence_pattern, evidence):
            return headers
    return ()


def _macros_before_includes(text: str) -> list[str]:
    """Those that the file's opening directives define or undefine ahead of an include."""
    macros: list[str] = []
    ahead = 0
    for line in _COMMENT.sub("", text).replace("\\\n", "").splitlines():
        directive = re.match(r"\s*#\s*(\w+)\s*(\w*)", line)
        if not directive and line.strip():
            break
        if directive and directive[1] in ("define", "undef"):
            macros.append(directive[2])
        elif directive and directive[1] == "include":
            ahead = len(macros)
    return macros[:ahead]
