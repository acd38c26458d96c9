// An atomic addition of two halves adds each by itself: 1 + 1 is 2 in both.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  *out = 0x3c003c00;
  __threadfence();
  asm volatile("global_atomic_pk_add_f16 %0, %1, off\n s_waitcnt 0" : : "v"(out), "v"(0x3c003c00) : "memory");
}

int main() { return expect(kernel, 0x40004000); }
