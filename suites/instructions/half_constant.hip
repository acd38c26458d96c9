// A constant in a 16-bit instruction is a half. MIOpen's sigmoid adds 1.0 that way.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  unsigned result;
  asm("v_add_f16 %0, 1.0, %1" : "=v"(result) : "v"(0x3c00));
  *out = result & 0xffff;
}

int main() { return expect(kernel, 0x4000); }
