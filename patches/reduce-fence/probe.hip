// Only the step that combines the blocks, so that no other fence can pass for its own.
#include <hip/hip_runtime.h>

#include <ATen/native/hip/Reduce.cuh>

struct Add {
  __device__ float operator()(float left, float right) const { return left + right; }
};
using Sum = at::native::ReduceOp<float, at::native::func_wrapper_t<float, Add>, uint32_t, float>;

extern "C" __global__ void combine_blocks(Sum sum, float* values) {
  extern __shared__ char memory[];
  values[threadIdx.x] = sum.global_reduce<1>({values[threadIdx.x]}, nullptr, memory)[0];
}
