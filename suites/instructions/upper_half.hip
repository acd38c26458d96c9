// A conversion takes the absolute value of a register's upper half: -2 gives 2.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  unsigned found;
  asm volatile("v_cvt_f32_f16_sdwa %0, |%1| src0_sel:WORD_1" : "=v"(found) : "v"(0xc0000000));
  *out = found;
}

int main() { return expect(kernel, 0x40000000); }
