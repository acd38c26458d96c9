// v_cls_i32 counts the sign bit itself, as v_ffbh_i32 did. Converting a 64-bit integer to a float relies on that.
#include "../expect.h"

__global__ void kernel(unsigned long* out) {
  unsigned count;
  asm("v_cls_i32 %0, %1" : "=v"(count) : "v"(0x0000ffff));
  *out = count;
}

int main() { return expect(kernel, 16); }
