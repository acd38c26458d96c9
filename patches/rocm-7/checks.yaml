format: 1
checks:
  - name: wavefront-64
    patch: wavefront-size
    shows: In a kernel for gfx90a and gfx942, C10_WARP_SIZE is the constant 64.
    toolchain: debian-rocm7.2
    reads: &headers ["*.h", "*.hpp", "*.cuh"]
    compile:
      probe: wavefront.hip
      archs: [gfx90a, gfx942]
      must_compile: true
      look_at: ir
      function: write_size
      has: ["store i32 64,"]
  - name: wavefront-32
    patch: wavefront-size
    shows: In a kernel for gfx1030, gfx1100 and gfx1201, it is the constant 32.
    toolchain: debian-rocm7.2
    reads: *headers
    compile:
      probe: wavefront.hip
      archs: [gfx1030, gfx1100, gfx1201]
      must_compile: true
      look_at: ir
      function: write_size
      has: ["store i32 32,"]
  - name: host-asks-the-device
    patch: wavefront-size
    shows: Host code gets the size from the current device, since one wheel may serve both widths.
    toolchain: debian-rocm7.2
    reads: *headers
    compile:
      probe: wavefront.hip
      must_compile: true
      look_at: ir
      function: size_on_the_host
      has: [hipDeviceGetAttribute]
  - name: tunable-gemm-compiles
    patch: hip-data-type
    shows: TunableOp's hipBLASLt code compiles with hipBLAS 3.
    toolchain: debian-rocm7.2
    reads: *headers
    compile:
      probe: tunable.hip
      flags: [-DHIPBLAS_V2]
      must_compile: true
      look_at: symbols
  - name: jiterator-traits
    patch: hiprtc-traits
    shows: hipRTC compiles a kernel that uses the jiterator's type traits.
    toolchain: debian-rocm7.2
    reads: ["*.h", aten/src/ATen/hip/llvm_basic.cpp, aten/src/ATen/native/hip/jit_utils.cpp]
    script: [run_hiprtc.py, traits]
  - name: fuser-integers
    patch: hiprtc-integers
    shows: hipRTC compiles a kernel that uses the sized integers and bfloat16 of TorchScript's fuser.
    toolchain: debian-rocm7.2
    reads: *headers
    script: [run_hiprtc.py, integers]
