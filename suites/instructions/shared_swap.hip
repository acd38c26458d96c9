// A compare-and-swap in shared memory stores 7 where it finds 5. rocSPARSE's hash tables are built that way.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  __shared__ int cell;
  cell = 5;
  __syncthreads();
  atomicCAS(&cell, 5, 7);
  __syncthreads();
  *out = cell;
}

int main() { return expect(kernel, 7); }
