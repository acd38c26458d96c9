#include <ATen/core/Tensor.h>

#include "launch.h"
#include "step.h"

static_assert(Addable<float>);

__attribute__((global)) void cuda_kernel(float *values) {
  *values += STEP;
}

extern "C" int kernel_is_optimised() {
#ifdef __OPTIMIZE__
  return 1;
#else
  return 0;
#endif
}
