"""Take the text that the tree puts before its run-time kernels, and have the real hipRTC compile it."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

TRAITS_KERNEL = """
static_assert(std::is_same<std::enable_if<true, int>::type, int>::value, "");
static_assert(std::is_floating_point<float>::value && std::is_integral<int>::value, "");
extern "C" __global__ void kernel() {}
"""
INTEGERS_KERNEL = """
extern "C" __global__ void kernel(int64_t* sum, int8_t a, uint8_t b, int16_t c, __nv_bfloat16 d) {
  *sum = a + b + c + static_cast<int64_t>(__bfloat162float(d));
}
"""
PRINT_DECLARATIONS = """
#include <torch/csrc/jit/codegen/fuser/cuda/resource_strings.h>
int main() {
  using namespace torch::jit::fuser::cuda;
  at::jit::TemplateEnv env;
  env.s("HalfHeader", "");
  env.s("BFloat16Header", bfloat16_support_literal);
  env.s("RandHeader", "");
  env.s("IndexType", "unsigned int");
  std::cout << type_declarations_template.format(env);
}
"""


def print_traits() -> str:
    """The function alone, since the file that holds it needs all of ATen."""
    file = Path("aten/src/ATen/native/hip/jit_utils.cpp").read_text()
    function = re.findall(r"(?ms)^std::string get_traits_string_but_hiprtc_safe.*?^#endif\n}", file)[0]
    return (
        f"#include <ATen/hip/llvm_basic.cpp>\nusing namespace at::cuda;\n{function}\n"
        "int main() { std::cout << get_traits_string_but_hiprtc_safe(); }"
    )


def output_of(program: str) -> str:
    built = Path(os.environ["TMPDIR"], "print")
    flags = ["-std=c++17", "-I.", "-Iaten/src", "-DUSE_ROCM", "-DC10_USING_CUSTOM_GENERATED_MACROS"]
    flags += ["-DROCM_VERSION=(HIP_VERSION_MAJOR * 10000)", "-include", "hip/hip_version.h"]
    command = [os.environ["CXX"], *flags, "-include", "iostream", "-xc++", "-", "-o", str(built)]
    subprocess.run(command, input=program, text=True, check=True)
    return subprocess.check_output([built], text=True)


def errors_of(source: str) -> list[str]:
    hiprtc, program, size = ctypes.CDLL("libhiprtc.so"), ctypes.c_void_p(), ctypes.c_size_t()
    hiprtc.hiprtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.hip", 0, None, None)
    options = (ctypes.c_char_p * 2)(b"--offload-arch=gfx90a", b"-std=c++17")
    if hiprtc.hiprtcCompileProgram(program, len(options), options) == 0:
        return []
    hiprtc.hiprtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value + 1)
    hiprtc.hiprtcGetProgramLog(program, log)
    return re.findall(r"error: .*", log.value.decode()) or ["hipRTC failed without a message"]


if __name__ == "__main__":
    if sys.argv[1] == "traits":
        errors = errors_of(output_of(print_traits()) + TRAITS_KERNEL)
    else:
        errors = errors_of(output_of(PRINT_DECLARATIONS) + INTEGERS_KERNEL)
    print("\n".join(errors[:3]) or "hipRTC compiles it")
    sys.exit(1 if errors else 0)
