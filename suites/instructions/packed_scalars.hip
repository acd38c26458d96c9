// A pair of scalar registers gives packed arithmetic two numbers: (1.0, 1.0) * (2.0, 4.0).
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  asm("v_pk_mul_f32 %0, %1, %2" : "=v"(*out) : "v"(0x3f800000'3f800000ul), "s"(0x40800000'40000000ul));
}

int main() { return expect(kernel, 0x40800000'40000000); }
