# With Debian's clang 21 the unpatched headers already give the hardware add, so these use clang 17.
format: 1
checks:
  - name: fp32-gfx942
    patch: fp32
    shows: On gfx942, adding a float is one instruction and not a compare-and-swap loop.
    toolchain: debian-rocm5.7
    reads: &headers ["*.h", "*.hpp", "*.cuh"]
    compile:
      probe: probe.hip
      archs: [gfx942]
      look_at: isa
      function: add_float
      has: [global_atomic_add_f32]
      lacks: [cmpswap]
  - name: fp32-older-gpus
    patch: fp32
    shows: gfx908 and gfx90a keep their hardware float add.
    toolchain: debian-rocm5.7
    guard: true
    reads: *headers
    compile:
      probe: probe.hip
      archs: [gfx908, gfx90a]
      look_at: isa
      function: add_float
      has: [global_atomic_add_f32]
      lacks: [cmpswap]
  - name: fp64
    patch: fp64
    shows: On gfx90a and gfx942, adding a double is one instruction and not a compare-and-swap loop.
    toolchain: debian-rocm5.7
    reads: *headers
    compile:
      probe: probe.hip
      archs: [gfx90a, gfx942]
      look_at: isa
      function: add_double
      has: [global_atomic_add_f64]
      lacks: [cmpswap]
