// A constant in a 16-bit instruction is a half. MIOpen's sigmoid adds 1.0 that way, and rocFFT uses the packed form.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  unsigned single, packed;
  asm("v_add_f16 %0, 1.0, %1" : "=v"(single) : "v"(0x3c00));
  asm("v_pk_add_f16 %0, 1.0, %1 op_sel_hi:[0,1]" : "=v"(packed) : "v"(0x3c003c00));
  *out = (single & 0xfffful) << 32 | packed;
}

int main() { return expect(kernel, 0x4000'40004000); }
