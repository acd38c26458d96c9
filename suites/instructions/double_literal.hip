// A 32-bit literal is the upper half of a double operand: 1 + 2.5 * 4. rocRAND scales its doubles this way.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  double sum = 1;
  asm("v_fmac_f64 %0, 0x40040000, %1" : "+v"(sum) : "v"(4.0));
  *out = sum;
}

int main() { return expect(kernel, 11); }
