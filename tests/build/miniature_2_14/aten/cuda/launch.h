#pragma once
#if __has_include(<hip/hip_runtime.h>)
#include <hip/hip_runtime.h>
#else
struct dim3 {
  unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
#endif
