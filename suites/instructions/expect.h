// Runs a kernel on one thread or a few, and compares the number that it stores.
#include <hip/hip_runtime.h>

#include <cstdio>

inline int expect(void (*kernel)(unsigned long*), unsigned long expected, dim3 threads = 1) {
  unsigned long *stored, found;
  if (hipMalloc(&stored, sizeof found)) return 2;
  kernel<<<1, threads>>>(stored);
  if (hipMemcpy(&found, stored, sizeof found, hipMemcpyDeviceToHost)) return 2;
  std::printf("expected %#lx, found %#lx\n", expected, found);
  return found != expected;
}
