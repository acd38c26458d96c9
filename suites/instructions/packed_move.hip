// op_sel chooses both halves of v_pk_mov_b32's result. Here they are the low halves of its two sources.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  asm("v_pk_mov_b32 %0, %1, %2 op_sel:[0,0]" : "=v"(*out) : "v"(0x2'00000001ul), "v"(0x4'00000003ul));
}

int main() { return expect(kernel, 0x3'00000001); }
