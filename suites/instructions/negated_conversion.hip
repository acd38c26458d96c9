// A conversion negates its operand first, if the instruction says so.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  double result;
  asm("v_cvt_f64_f32 %0, -%1" : "=v"(result) : "v"(2.0f));
  *out = result < 0;
}

int main() { return expect(kernel, 1); }
