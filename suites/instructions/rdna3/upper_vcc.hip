// With 32 lanes a comparison writes only the lower half of VCC. Large kernels keep a value in the other.
#include "../expect.h"

__global__ void kernel(unsigned long* out) {
  unsigned kept;
  asm volatile("s_mov_b32 vcc_hi, 5\n v_cmp_eq_u32_e32 vcc_lo, 0, %1\n s_mov_b32 %0, vcc_hi" : "=s"(kept) : "v"(0) : "vcc");
  *out = kept;
}

int main() { return expect(kernel, 5); }
