// The two ways in which PyTorch uses the size: as a constant in kernels, and to choose a launch's shape.
#include <hip/hip_runtime.h>

#include <c10/macros/Macros.h>

extern "C" __global__ void write_size(int* result) {
  constexpr int size = C10_WARP_SIZE;
  *result = size;
}

extern "C" int size_on_the_host() {
  return C10_WARP_SIZE;
}
