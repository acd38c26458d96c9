#include "step.h"

// What clang needs from HIP's headers to launch a kernel.
struct dim3 {
  unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);

__attribute__((global)) void cuda_kernel(float *values) {
  *values += STEP;
}

extern "C" int kernel_step() {
  return STEP + 0;
}
