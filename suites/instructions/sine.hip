// The sine of a double uses v_trig_preop_f64 to reduce a large angle. sin(1e22) is -0.8522008...
#include "expect.h"

__global__ void kernel(unsigned long* out) {
  volatile double angle = 1e22;
  *out = sin(angle) * -1e6;
}

int main() { return expect(kernel, 852200); }
