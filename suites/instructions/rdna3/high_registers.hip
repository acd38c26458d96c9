// On gfx11 the scalar registers 102 to 105 are like any other. Only large kernels reach them, such as grid_sample's.
#include "../expect.h"

__global__ void kernel(unsigned long* out) {
  unsigned long loaded;
  asm volatile("s_load_b64 s[102:103], %1, 0\n s_waitcnt lgkmcnt(0)\n s_mov_b64 %0, s[102:103]"
               : "=s"(loaded)
               : "s"(__builtin_amdgcn_kernarg_segment_ptr())
               : "s102", "s103");
  *out = loaded == reinterpret_cast<unsigned long>(out);
}

int main() { return expect(kernel, 1); }
