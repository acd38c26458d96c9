format: 1
checks:
  - name: asks-the-loaded-library
    patch: only-with-kernels
    shows: Each way into hipBLASLt asks it, and Debian's says yes for gfx90a and gfx1100, and no for gfx942.
    toolchain: debian-rocm7.2
    reads: ["*.h", aten/src/ATen/Context.cpp, aten/src/ATen/native/hip/Blas.cpp]
    script: [ask_hipblaslt.py]
  - name: handle-follows-the-stream
    patch: handle-per-stream
    shows: The function that gives out hipBLASLt's handle asks for the current stream.
    toolchain: debian-rocm7.2
    reads: ["*.h", "*.hpp", "*.cuh"]
    compile:
      source: aten/src/ATen/hip/CublasHandlePool.cpp
      # The file includes rocBLAS inside a namespace, which fails where it is compiled as HIP.
      flags: [-DHIPBLAS_V2, -O0, -include, rocblas/rocblas.h]
      look_at: ir
      function: getCurrentCUDABlasLtHandle
      has: [getCurrentHIPStream]
  - name: eight-bits-reach-rocblas
    patch: eight-bit-products
    shows: The products of int8 and of float8 matrices have a way that does not lead to hipBLASLt.
    toolchain: debian-rocm7.2
    reads: ["*.h", "*.hpp", "*.cuh"]
    compile:
      source: aten/src/ATen/native/hip/Blas.cpp
      flags: [-DHIPBLAS_V2, -O0, -DhipblasDatatype_t=hipDataType]  # the base predates ROCm 7
      look_at: symbols
      has: [U hipblasGemmEx, "U at::_ops::mm_out::call"]
