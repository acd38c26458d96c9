// Finding the first set bit leaves the scalar condition alone, so compilers put it between a test and its use.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  unsigned position, condition;
  asm("s_cmp_eq_u32 0, 0\n s_ff1_i32_b64 %0, 1\n s_cselect_b32 %1, 1, 0"
      : "=s"(position), "=s"(condition) : : "scc");
  *out = condition;
}

int main() { return expect(kernel, 1); }
