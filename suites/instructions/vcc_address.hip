// A compiler that runs out of scalar registers keeps an address in VCC, as in rocSOLVER's SVD.
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  *out = 1;
  asm volatile("s_waitcnt 0\n s_mov_b64 vcc, %2\n s_nop 4\n global_store_dword %0, %1, vcc\n s_waitcnt 0"
               :
               : "v"(0), "v"(2), "s"(out)
               : "vcc", "memory");
}

int main() { return expect(kernel, 2); }
