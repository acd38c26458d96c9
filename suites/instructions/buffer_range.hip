// A load past a buffer's end gives zero, also if the scalar offset takes it there. rocBLAS counts on that.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  *out = 0x500000007;
  __threadfence();
  auto first_half = __builtin_amdgcn_make_buffer_rsrc(out, 0, 4, 0x20000);
  int offset = 4;
  asm("" : "+s"(offset));
  *out = 10 + __builtin_amdgcn_raw_buffer_load_b32(first_half, 0, offset, 0);
}

int main() { return expect(kernel, 10); }
