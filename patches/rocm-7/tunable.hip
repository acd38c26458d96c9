#include <ATen/hip/tunable/GemmHipblaslt.h>

static_assert(at::cuda::tunable::HipDataTypeFor<float>() == HIP_R_32F);
