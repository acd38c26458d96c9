// With `clamp`, an unsigned difference stops at zero. rocPRIM's merge sort counts on that.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  unsigned result;
  asm("v_sub_u32 %0, %1, %2 clamp" : "=v"(result) : "v"(1u), "v"(2u));
  *out = result;
}

int main() { return expect(kernel, 0); }
