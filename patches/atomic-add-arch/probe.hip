// One kernel for each type, so that a check can look at its code alone.
#include <hip/hip_runtime.h>

#include <ATen/hip/Atomic.cuh>

extern "C" __global__ void add_float(float* address, float value) {
  gpuAtomicAddNoReturn(address + threadIdx.x, value);
}

extern "C" __global__ void add_double(double* address, double value) {
  gpuAtomicAddNoReturn(address + threadIdx.x, value);
}
