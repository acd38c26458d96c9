format: 1
checks:
  - name: loop-ends
    shows: Every loop of the fused SGD kernels has an exit, so the host's wait ends.
    toolchain: debian-rocm5.7
    reads: &headers ["*.h", "*.hpp", "*.cuh"]
    compile:
      source: aten/src/ATen/native/hip/FusedSgdKernel.hip
      archs: [gfx90a]
      look_at: ir
      function: multi_tensor_apply_kernel.*FusedSgdMathFunctor
      loops_end: true
  # Switching the four-wide path off would end the hang too. The hanging build passes this one.
  - name: four-wide-path-stays
    shows: The float kernels still load and store four values at a time.
    toolchain: debian-rocm5.7
    guard: true
    reads: *headers
    compile:
      source: aten/src/ATen/native/hip/FusedSgdKernel.hip
      archs: [gfx90a]
      look_at: isa
      function: multi_tensor_apply_kernel.*FusedSgdMathFunctorIf
      has: [global_load_dwordx4, global_store_dwordx4]
  - name: kernel-ends
    shows: Launched on a device, the float kernel ends with the right weights.
    torch: "<2.7"  # the script knows the layout of the kernel's arguments
    toolchain: debian-rocm5.7
    reads: *headers
    launch:
      source: aten/src/ATen/native/hip/FusedSgdKernel.hip
      archs: [gfx90a, gfx942]
      script: [launch_sgd.py]
      seconds: 15
