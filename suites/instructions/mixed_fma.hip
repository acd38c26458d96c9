// v_fma_mix_f32 rounds once: (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24, and 0 if the product is rounded first.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  float result;
  asm("v_fma_mix_f32 %0, %1, %1, %2" : "=v"(result) : "v"(1 + 0x1p-12f), "v"(-1 - 0x1p-11f));
  *out = result * 0x1p24f;
}

int main() { return expect(kernel, 1); }
