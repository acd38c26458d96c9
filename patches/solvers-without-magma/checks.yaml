format: 1
checks:
  - name: calls-hipsolver
    patch: hipsolver
    shows: Cholesky's three operators and least squares call hipSOLVER and hipBLAS.
    toolchain: debian-rocm7.2
    reads: &headers ["*.h", "*.hpp", "*.cuh"]
    compile:
      source: &solvers aten/src/ATen/native/hip/linalg/BatchLinearAlgebra.cpp
      flags: &flags [-DHIPBLAS_V2, -O0]
      look_at: symbols
      has:
        - U at::native::cholesky_helper_cusolver
        - U at::native::_cholesky_solve_helper_cuda_cusolver
        - U at::native::cholesky_inverse_kernel_impl_cusolver
        - U at::native::gels_batched_cublas
  - name: falls-back-to-the-cpu
    patch: cpu-fallback
    shows: ldl_solve no longer reaches the routine that only cuSOLVER has, and eig no longer reaches MAGMA's.
    toolchain: debian-rocm7.2
    reads: *headers
    compile:
      source: *solvers
      flags: *flags
      look_at: symbols
      lacks: [ldl_solve_cusolver, apply_linalg_eig]
  - name: svd-heeds-the-driver
    patch: accurate-svd
    shows: The choice of the SVD's method reads the driver that was asked for, and is no longer always Jacobi.
    toolchain: debian-rocm7.2
    reads: *headers
    compile:
      source: aten/src/ATen/native/hip/linalg/BatchLinearAlgebraLib.cpp
      flags: *flags
      look_at: ir
      function: ^_ZN2at6native12svd_cusolver
      has: ["call.*@_ZSteq.*optional"]
