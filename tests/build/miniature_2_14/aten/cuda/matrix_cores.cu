#include "launch.h"

#if defined(__HIP_DEVICE_COMPILE__) && !defined(__gfx90a__)
#error "This kernel is for gfx90a alone."
#endif

__attribute__((global)) void matrix_kernel(float *values) {
  *values *= 2;
}
