# Later releases no longer compile as for ROCm 5.
format: 1
checks:
  - name: equal-split
    patch: equal-split
    shows: From ROCm 5.0, an equal split is one call of ncclAllToAll.
    torch: "<2.7"
    toolchain: debian-rocm5.7
    reads: &headers ["*.h", "*.hpp", "*.cuh"]
    compile:
      source: torch/csrc/cuda/nccl.cpp
      flags: &rocm-5 [-UROCM_VERSION, -DROCM_VERSION=50000, -DUSE_NCCL, -O0]
      look_at: ir
      function: nccl26all2all_single_equal_split
      has: ['@ncclAllToAll\(']
      lacks: ['@nccl(Send|Recv)\(']
  - name: unequal-split
    patch: unequal-split
    shows: From ROCm 5.0, an unequal split is one call of ncclAllToAllv.
    torch: "<2.7"
    toolchain: debian-rocm5.7
    reads: *headers
    compile:
      source: torch/csrc/cuda/nccl.cpp
      flags: *rocm-5
      look_at: ir
      function: nccl28all2all_single_unequal_split
      has: ['@ncclAllToAllv\(']
      lacks: ['@nccl(Send|Recv)\(']
  - name: loop-before-rocm-5
    shows: Before ROCm 5.0, both splits still send and receive in a loop.
    torch: "<2"
    toolchain: debian-rocm5.7
    guard: true
    reads: *headers
    compile:
      source: torch/csrc/cuda/nccl.cpp
      flags: [-UROCM_VERSION, -DROCM_VERSION=49999, -DUSE_NCCL, -O0]
      look_at: ir
      function: nccl2[68]all2all_single_(un)?equal_split
      has: ['@ncclSend\(', '@ncclRecv\(']
      lacks: ['@ncclAllToAll']
