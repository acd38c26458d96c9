// The file as a build with a BLAS other than MKL compiles it.
#include <ATen/Config.h>
#undef AT_BUILD_WITH_BLAS
#define AT_BUILD_WITH_BLAS() 1
#include <ATen/native/BlasKernel.cpp>
