# Every key is described in docs/configuration.md.
format: 1
default_line: "2.6"

lines:
  "1.13":
    torch: 1.13.1
    buildable: false
    note: For forks and checks only; this tarball lacks the submodules that a wheel needs.
    source:
      debian: pytorch=1.13.1+dfsg-4
      suite: bookworm
      upstream_only: true
      sha256: d0355588b8528566d477e6ebf1b4d9d036a6fd75711339f66b27472ce5879dc7
  "2.6":
    torch: 2.6.0
    revision: 6
    toolchain: debian-rocm7.2
    archs: [gfx942]
    features: [rccl, gloo, lapack, openblas, onednn, kineto]
    requirements: ['triton==3.2.0; platform_machine == "x86_64"']  # for torch.compile
    source:
      debian: pytorch=2.6.0+dfsg-7
      suite: trixie
      sha256: 099a9601bc40d67656e75735c44abedb0fbe92d08817852ab7472eebb7e6ddff
      packaging_sha256: 3290d4e5168b6e44191882213f61ad41c134a912fe11a44364c2e74f81f68af0
    # The checked-in header must match the system's flatbuffers.
    prepare:
      - [flatc, --cpp, --gen-mutable, --scoped-enums, -o, torch/csrc/jit/serialization,
         torch/csrc/jit/serialization/mobile_bytecode.fbs]
    # Debian's source has no submodules: use system libraries, and switch off what has none.
    env:
      USE_SYSTEM_LIBS: ON
      ONNX_NAMESPACE: onnx
      USE_FBGEMM: 0
      USE_FLASH_ATTENTION: 0
      USE_GFLAGS: 0
      USE_GLOG: 0
      USE_ITT: 0
      USE_MEM_EFF_ATTENTION: 0
      USE_NNPACK: 0
      USE_PYTORCH_QNNPACK: 0
      USE_XNNPACK: 0
  "2.14":
    torch: 2.14.1
    revision: 2
    note: Not yet built.
    network: true  # AOTriton is downloaded
    disk_gb: 40
    features: [rccl, gloo, lapack]
    source:
      git: https://github.com/pytorch/pytorch.git
      ref: v2.14.1

sets:
  - debian-rocm
  - rocm-7
  - fused-sgd-host-wait
  - atomic-add-arch
  - rccl-alltoall
  - fine-grain-pcie
  - multi-gpu-tests
  - gloo-teardown
  - find-rocm
  - hipblaslt-kernels
  - solvers-without-magma
  - complex-dot
  - security
  - reduce-fence

toolchains:
  host: {}
  # Not yet run. PyTorch's own builder, for line 2.14: AMD's ROCm, glibc 2.28 and every Python.
  manylinux-rocm7.2:
    rocm: "7.2"
    image: pytorch/manylinux2_28-builder:rocm7.2
    env:  # its MKL is on no search path
      CMAKE_INCLUDE_PATH: /opt/intel/include
      CMAKE_LIBRARY_PATH: /opt/intel/lib
  debian-rocm7.2:
    rocm: "7.2"
    debian:
      suite: trixie
      disk_gb: 10
      install:
        - packages: &pytorch-needs [
            g++, make, cmake, ninja-build, ccache, mold, git, patch, patchelf,
            libblas-dev, liblapack-dev, libcpuinfo-dev, libcpp-httplib-dev, libeigen3-dev, libfmt-dev,
            libfp16-dev, libflatbuffers-dev, flatbuffers-compiler-dev, libfxdiv-dev, libgloo-dev,
            libnuma-dev, libonnx-dev, libprotobuf-dev, libprotoc-dev, protobuf-compiler, libpsimd-dev,
            libpthreadpool-dev, libsleef-dev, libtensorpipe-dev, libuv1-dev, nlohmann-json3-dev, pybind11-dev,
            python3, python3-dev, python3-venv, python3-build, python3-numpy, python3-pybind11,
            python3-setuptools, python3-wheel, python3-yaml, python3-typing-extensions, python3-sympy,
            python3-networkx, python3-jinja2, python3-fsspec, python3-filelock, python3-expecttest,
            python3-hypothesis, python3-pytest]
        - packages: [
            clang-22, llvm-22, lld-22, clang-tools-22, libclang-rt-22-dev, libomp-22-dev, libdrm-dev,
            libelf1t64, libopenblas-openmp-dev, libdnnl-dev, libideep-dev]
      # Installing ROCm would bring unstable's libc, and the wheel would then need that.
      lock: locks/debian-rocm7.2.yaml
      unpack:
        - {suite: sid, packages: [libfmt11, libboost-atomic1.90.0, libboost-filesystem1.90.0]}
      # Debian's own RCCL and rocSOLVER need a newer libc to run. The runtime wheel's do not.
      for_tests:
        - {suite: sid, packages: [libc6]}
    env:
      CC: clang-22
      CXX: clang++-22
      CMAKE_LINKER_TYPE: MOLD
      HIP_CLANG_PATH: /usr/lib/llvm-22/bin
      HIP_DEVICE_LIB_PATH: /usr/lib/llvm-22/lib/clang/22/amdgcn/bitcode
      HIPCC_COMPILE_FLAGS_APPEND: --offload-compress
      BLAS: OpenBLAS
      USE_KINETO: 1
      USE_MPI: 0
      USE_MAGMA: 0
  debian-rocm6.4:
    rocm: "6.4"
    lacks: [rccl, openblas, onednn, kineto]
    runtime: false
    debian:
      suite: trixie
      disk_gb: 15
      install:
        - packages: *pytorch-needs
        - suite: sid
          packages: [
            hipcc, libamdhip64-dev, libhipblas-dev, libhipblaslt-dev, libhipfft-dev, libhiprand-dev,
            libhipsparse-dev, libhipsolver-dev, librocblas-dev, librocrand-dev, librocprim-dev, libhipcub-dev,
            librocthrust-dev, libroctx-dev, libmiopen-dev, librocm-smi-dev, libomp-21-dev]
    env:
      CC: clang-21
      CXX: clang++-21
      CMAKE_LINKER_TYPE: MOLD
      HIP_CLANG_PATH: /usr/lib/llvm-21/bin
      HIP_DEVICE_LIB_PATH: /usr/lib/llvm-21/lib/clang/21/amdgcn/bitcode
      BLAS: Generic
      GENERIC_BLAS_LIBRARIES: blas
      USE_KINETO: 0
      USE_MKLDNN: 0
      # Debian's RCCL is built for HIP 5 and cannot be installed beside this ROCm.
      USE_NCCL: 0
      USE_RCCL: 0
      USE_MPI: 0
      USE_MAGMA: 0
  # What a user of that wheel has: ROCm's libraries, and no compiler. For `torchfork test --toolchain`.
  debian-rocm6.4-runtime:
    rocm: "6.4"
    debian:
      suite: trixie
      disk_gb: 12
      install:
        - packages: [python3]
        - suite: sid
          packages: [
            libamdhip64-6, libhipblas2, libhipblaslt1, libhipfft0, libhiprand1, libhiprtc6, libhipsolver0,
            libhipsparse1, libmiopen1, libroctx64-4]
  # For checks only: the defects show with this compiler, and it has RCCL, but no MIOpen.
  debian-rocm5.7:
    rocm: "5.7"
    torch: "<2.7"
    debian:
      suite: trixie
      install:
        - packages: [
            hipcc, libamdhip64-dev, librccl-dev, librocthrust-dev, g++, python3, python3-yaml,
            python3-typing-extensions]
      lock: locks/debian-rocm5.7.yaml
      # ATen includes these everywhere. Their libraries are gigabytes, and Debian 13 has no hipBLASLt.
      headers:
        - suite: sid
          packages: [
            libhipblas-dev, libhipblas-common-dev, libhipblaslt-dev, libhipsolver-dev, libhipsparse-dev,
            librocblas-dev]
    env:
      HIP_DEVICE_LIB_PATH: /usr/lib/llvm-17/lib/clang/17/amdgcn/bitcode
      # hipBLASLt's fp8 types need a later HIP, and no checked file uses them.
      HIPCC_COMPILE_FLAGS_APPEND: -D_HIPBLASLT_TYPES_H_ -Wno-enum-constexpr-conversion
  # For checks only: Debian's own build of line 2.6's base, for the CPU. Mended files are laid over it.
  debian-torch2.6:
    torch: "==2.6.*"
    runtime: false
    debian:
      suite: trixie
      disk_gb: 3
      install:
        - packages: [
            python3-torch, libtorch-dev, g++, python3-dev, python3-numpy, python3-setuptools, pybind11-dev,
            libcpuinfo-dev, libdnnl-dev, libfmt-dev, libideep-dev, libsleef-dev]

profiles:
  release: {}
  quick:
    optimise: false

# docs/testing.md describes these keys.
suites:
  smoke:
    tests:
      - file: smoke.py
  core:
    requirements: &upstream-needs [expecttest, hypothesis, numpy, psutil, pytest, pyyaml, setuptools]
    env: {CUDA_VISIBLE_DEVICES: "-1", HIP_VISIBLE_DEVICES: "-1"}  # the same tests on every machine
    retries: 1
    min_tests: 2000
    tests:
      - upstream: test_torch.py
      - upstream: test_autograd.py
      # Without what takes minutes on a `quick` wheel.
      - upstream: test_nn.py
        include: ["TestNN::*"]
        exclude: [
          "*batchnorm_half_overflow", "*cross_entropy_loss_precision", "*interpolate_buffer_overflow",
          "*l1_loss_correct", "*upsampling_bfloat16"]
      - upstream: test_optim.py
        exclude: ["*goes_right_direction*", "*large_tensor*", "*rosenbrock*"]
  gloo:
    features: [gloo]
    tests:
      - {file: gloo_teardown.py, torch: ">=2.6"}
  security:
    requirements: [setuptools]  # Inductor imports it
    env: {TORCHINDUCTOR_COMPILE_THREADS: 1, CXX: g++}  # Inductor's default, in place of the build's compiler
    tests:
      - {file: security.py, torch: ">=2.6,<2.7"}
  gpu:
    gpus: 1
    timeout: 120
    env: {HSA_FORCE_FINE_GRAIN_PCIE: 1}
    tests:
      - {file: fused_sgd.py, torch: ">=2.4"}
      - file: atomic_add.py
      - file: fine_grain.py
      - file: training.py
      - {file: singular_values.py, torch: "==2.6.*"}
  gpu-core:
    gpus: 1
    requirements: *upstream-needs
    env: {PYTORCH_TEST_WITH_ROCM: 1, PYTORCH_TESTING_DEVICE_ONLY_FOR: cuda}
    min_tests: 500
    tests:
      - {upstream: test_jiterator.py, include: ["*CUDA::*"]}  # kernels that are compiled at run time
      - {upstream: test_indexing.py, include: ["*CUDA::*"]}
      - {upstream: test_sort_and_select.py, include: ["*CUDA::*"]}
      - {upstream: test_reductions.py, include: ["*CUDA::*"]}
      - {upstream: test_nn.py, include: ["*CUDA::*softmax*"]}
      - upstream: test_linalg.py
        include: ["*CUDA::test_*mm_*", "*CUDA::test_*mv_*", "*CUDA::test_*dot_*", "*CUDA::test_matmul_*"]
        exclude: ["*tunableop*", "*int4_mm*", "*int8_mm*"]  # these need composable_kernel or Triton
  operators:
    gpus: 1
    requirements: *upstream-needs
    env: {PYTORCH_TEST_WITH_ROCM: 1}  # the database then lists the dtypes that ROCm supports
    timeout: 60
    min_tests: 4000
    families: true
    tests:
      - file: operators.py
      - file: unlisted_operators.py
  models:
    gpus: 1
    requirements: [setuptools]  # Triton imports it
    env: {TORCHINDUCTOR_COMPILE_THREADS: 1}
    tests:
      - file: models.py
      - file: large_convolutions.py
      - {file: flex_attention.py, torch: ">=2.5"}
  # Whether a failure on the emulator is the emulator's. It needs hipcc.
  instructions:
    gpus: 2
    compiler: true
    tests:
      - {file: instructions.py, own_process: true, include: ["Instructions::*"]}
  instructions-rdna3:
    gpus: 1
    compiler: true
    tests:
      - {file: instructions.py, own_process: true, include: ["Rdna3::*"]}
  compile:
    gpus: 1
    requirements: [setuptools]  # Triton imports it
    env:
      TORCHINDUCTOR_COMPILE_THREADS: 1
    tests:
      - file: compiled_model.py
  multi-gpu:
    gpus: 2
    features: [nccl, gloo]
    requirements: *upstream-needs
    env: {PYTORCH_TEST_WITH_ROCM: 1, HSA_FORCE_FINE_GRAIN_PCIE: 1}
    timeout: 600
    retries: 1
    tests:
      - file: all_to_all.py
      - file: fine_grain.py
      - {upstream: distributed/test_c10d_common.py, own_process: true}
      - {upstream: distributed/test_c10d_gloo.py, own_process: true}
      - {upstream: distributed/test_c10d_nccl.py, own_process: true}
      - {upstream: distributed/test_c10d_spawn_nccl.py, own_process: true}
      - {upstream: distributed/test_nccl.py, own_process: true}
  # The device tests on the CPU. They show that the tests work, and nothing about a GPU.
  rehearsal:
    features: [gloo]
    env: {TORCHFORK_DEVICE: cpu, HSA_FORCE_FINE_GRAIN_PCIE: 1}
    tests:
      - {file: fused_sgd.py, torch: ">=2.4"}
      - file: atomic_add.py
      - file: fine_grain.py
      - file: training.py
      - file: all_to_all.py

# Built against the torch wheel: `torchfork build --companion all`. docs/companions.md describes these keys.
companions:
  torchvision:
    lines:
      "2.6":
        version: 0.21.0
        source:
          debian: pytorch-vision=0.21.0-3
          suite: trixie
          upstream_only: true
          sha256: 0a4a967bbb7f9810f792cd0289a07fb98c8fb5d1303fae8b63e3a6b05d720058
        packages: [libjpeg62-turbo-dev, libpng-dev]
        build_requirements: ["setuptools<80"]  # its setup.py imports pkg_resources
        requirements: [numpy, pillow]  # as its setup.py says, which `download` cannot run
        env:
          FORCE_CUDA: 1  # the GPU operators, also on a machine that has no GPU
          TORCHVISION_USE_WEBP: 0
    suites:
      smoke:
        tests:
          - file: vision_smoke.py
      gpu:
        gpus: 1
        tests:
          - file: vision_operators.py
  torchaudio:
    lines:
      "2.6":
        version: 2.6.0
        source:
          debian: pytorch-audio=2.6.0-1
          suite: trixie
          sha256: 3335d8fcf58c26acf3c628d751103b59226e01c91847ce56efb2a4e7ae8351ef
          packaging_sha256: 9fce900503c6746d5963937d7d09e11adf755ec1d95045720027abff456587a5
        build_requirements: ["cmake<4", ninja]
        requirements: [soundfile]  # reads and writes files, in place of SoX and FFmpeg
        env:
          BUILD_SOX: 0
          USE_FFMPEG: 0
          USE_ROCM: 0  # this release has no HIP kernels, and the switch only looks for an older ROCm
    suites:
      smoke:
        tests:
          - file: audio_smoke.py

devices:
  emulated-mi300x:
    emulator: {model: gfx942_cdna3_kmd, gpus: 2}
    slowness: 2
    env:
      TORCHFORK_MOST_ELEMENTS: 4096
      # Otherwise emulated kernels copy RCCL's code into place, which takes many minutes.
      HSA_CO_DMACOPY_SIZE: 2000000000
      HSA_ENABLE_SDMA: 1
      HSA_NO_SCRATCH_RECLAIM: 1
      DEBUG_HIP_MEM_POOL_VMHEAP: 0  # see suites/instructions/pooled_memory.hip
      # RCCL goes from GPU to GPU, on one small channel. The emulator shares memory only the old way.
      HSA_ENABLE_IPC_MODE_LEGACY: 1
      NCCL_NCHANNELS_PER_PEER: 1
      NCCL_SHM_DISABLE: 1
      NCCL_IB_DISABLE: 1
      NCCL_SOCKET_IFNAME: lo
      NCCL_MAX_NCHANNELS: 1
      NCCL_MAX_P2P_NCHANNELS: 1
      NCCL_BUFFSIZE: 65536
      NCCL_RAS_ENABLE: 0
      RCCL_MSCCL_ENABLE: 0
      RCCL_MSCCLPP_ENABLE: 0
    leave_out: &left-out-on-emulators
      - reason: can stall the emulator, probably as suites/instructions/waiting_stream.hip does
        tests: ["distributed.test_c10d_nccl.DistributedDataParallelTest::*"]
      - reason: too slow on an emulator
        tests: ["test_*CUDA::*", "distributed.*"]
        but: [
          "test_jiterator.*::test_*extra_args*float32*", "test_jiterator.*::test_various_num_*puts_1_*",
          "test_jiterator.*::test_multiple_functors*",
          "test_indexing.Numpy*", "test_indexing.*::test_*int_indices*", "test_indexing.*::test_b*_mask*",
          "test_indexing.*::test_bool_indices*", "test_indexing.*::test_index_*src_datatype*",
          "test_indexing.*::test_index_put_accumulate_[en]*", "test_indexing.*::test_step*",
          "test_sort_and_select.*::test_sort_restride*", "test_sort_and_select.*::test_sort_1d_output*",
          "test_sort_and_select.*::test_topk_1d_output*", "test_sort_and_select.*::test_topk_nonfinite*",
          "test_sort_and_select.*::test_sort_overflow*", "test_sort_and_select.*::test_unique_consecutive*",
          "test_sort_and_select.*::test_topk_zero*", "test_sort_and_select.*::test_kthvalue_scalar*",
          "test_reductions.*::test_ref_small_input_*", "test_reductions.*::test_ref_duplicate_values_*",
          "test_reductions.*::test_ref_extremal_values_*", "test_reductions.*::test_nan_policy_*",
          "test_nn.*::test_softmax_cuda_*", "test_nn.*::test_log_softmax_big*",
          "test_nn.*::test_gumbel_softmax*",
          "test_linalg.*::test_*dot_vs_numpy*", "test_linalg.*::test_mm_conjtranspose*",
          "test_linalg.*::test_addmv_rowmajor*", "test_linalg.*::test_strided_mm_bmm*",
          "test_linalg.*::test_addmm_baddbmm_overflow*", "test_linalg.*::test_mm_bmm_non_memory_dense*",
          # RCCL takes about a minute to start in each process.
          "distributed.test_c10d_common.ComputeBucket*", "distributed.test_c10d_common.ReduceOp*",
          "distributed.test_c10d_gloo.*::test_allreduce_basics_cuda",
          "distributed.test_c10d_gloo.*::test_broadcast_basics_cuda",
          "distributed.test_c10d_nccl.*::test_all_to_all_single",
          "distributed.test_c10d_nccl.*::test_all_reduce_coalesced_nccl",
          "distributed.test_c10d_spawn_nccl.*::test_all_to_all*",
          "distributed.test_nccl.*::test_*_cuda_float32"]
  emulated-radeon:
    emulator: {model: gfx1100_w7900}
    slowness: 2
    env:
      TORCHFORK_MOST_ELEMENTS: 4096
      HSA_CO_DMACOPY_SIZE: 2000000000
      HSA_ENABLE_SDMA: 1
      HSA_NO_SCRATCH_RECLAIM: 1
      DEBUG_HIP_MEM_POOL_VMHEAP: 0  # see suites/instructions/pooled_memory.hip
      HSA_DISABLE_IMAGE: 1  # the model has no tile configuration, and ROCm's image code then aborts
    leave_out: *left-out-on-emulators

matrix:
  lines: ["2.6"]
  archs: [[gfx90a], [gfx942], [gfx1100]]  # so that nobody downloads another GPU's code
  companions: [all]

release:
  suites: [smoke, core, gloo, security, gpu, gpu-core, operators, models, multi-gpu]

bot:
  watch: {"2.14": [main]}
  merge_rules:
    - name: maintainers
      patterns: ["**"]
