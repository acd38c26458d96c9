// One load may take some threads' values from shared memory, and the others' from global memory.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  __shared__ unsigned long cell;
  cell = 1;
  *out = 2;
  __syncthreads();
  unsigned long found, *address = threadIdx.x ? out : &cell;
  asm volatile("flat_load_dwordx2 %0, %1\n s_waitcnt 0" : "=v"(found) : "v"(address) : "memory");
  if (threadIdx.x) *out = found + 10;
}

int main() { return expect(kernel, 12, 2); }
