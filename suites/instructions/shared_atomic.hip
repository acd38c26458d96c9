// An atomic addition in shared memory that returns nothing leaves every register alone.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  __shared__ volatile unsigned cell;
  cell = 5;
  unsigned kept;
  asm volatile("v_mov_b32 v0, 7\n ds_add_u32 %1, %2\n s_waitcnt lgkmcnt(0)\n v_mov_b32 %0, v0"
               : "=v"(kept)
               : "v"(0), "v"(1)
               : "v0", "memory");
  *out = kept;
}

int main() { return expect(kernel, 7); }
