// v_bcnt_u32_b32 adds its second operand to the count. Every 64-bit population count relies on that.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  unsigned count;
  asm("v_bcnt_u32_b32 %0, %1, %2" : "=v"(count) : "v"(0b111), "v"(4));
  *out = count;
}

int main() { return expect(kernel, 7); }
