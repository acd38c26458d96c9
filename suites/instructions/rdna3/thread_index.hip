// gfx11 gets a thread's three indices in its first register, ten bits each. Softmax and most reductions use two.
#include "../expect.h"

__global__ void kernel(unsigned long* out) { *out = __ballot(threadIdx.y == 2); }

int main() { return expect(kernel, 0b0100, dim3(1, 4)); }
