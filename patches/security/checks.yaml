# Each runs a test of suites/security.py, to which regressions.py is a link.
format: 1
checks:
  - name: unpickler-items
    patch: unpickler-items
    shows: A weights-only load refuses to set items of a tensor.
    toolchain: debian-torch2.6
    reads: []
    script: [run_test.py, cve_2026_24747_items, torch/_weights_only_unpickler.py]
  - name: storage-size
    patch: storage-size
    shows: A storage that is larger than its record is refused.
    toolchain: debian-torch2.6
    reads: &headers ["*.h", "*.hpp", "*.cuh"]
    script: [run_test.py, cve_2026_24747_a_storage, torch/csrc/jit/python/init.cpp]
  - name: cell-gates
    patch: cell-gates
    shows: lstm_cell and gru_cell refuse weights that lack a gate.
    toolchain: debian-torch2.6
    reads: *headers
    script:
      - run_test.py
      - cve_2025_3001
      - aten/src/ATen/native/RNN.cpp
      - --export=at::native::lstm_cell
      - --export=at::native::gru_cell
  - name: ctc-empty
    patch: ctc-empty
    shows: ctc_loss refuses an empty batch, before it chooses a device.
    toolchain: debian-torch2.6
    reads: *headers
    script: [run_test.py, cve_2025_3730, aten/src/ATen/native/LossCTC.cpp, "--export=at::native::ctc_loss"]
  - name: pool-stride
    patch: pool-stride
    shows: mkldnn_max_pool2d refuses a stride of zero.
    toolchain: debian-torch2.6
    reads: *headers
    script:
      - run_test.py
      - cve_2025_2953
      - aten/src/ATen/native/mkldnn/Utils.cpp
      - aten/src/ATen/native/mkldnn/Pooling.cpp
      - --export=at::native::mkldnn_max_pool2d
  - name: batch-sizes
    patch: batch-sizes
    shows: Unpacking refuses batch sizes that are empty, rising or negative.
    toolchain: debian-torch2.6
    reads: *headers
    script:
      - run_test.py
      - cve_2025_2998
      - aten/src/ATen/native/PackedSequence.cpp
      - --export=at::native::_pad_packed_sequence
  - name: bare-list
    patch: bare-list
    shows: TorchScript refuses a list annotation without an element type.
    toolchain: debian-torch2.6
    reads: *headers
    script:
      - run_test.py
      - cve_2025_3000
      - torch/csrc/jit/frontend/ir_emitter.cpp
      - torch/csrc/jit/ir/ir.cpp
      - --export=torch::jit::CompilationUnit::define
  - name: none-future
    patch: none-future
    shows: An operator refuses None in place of a Future.
    toolchain: debian-torch2.6
    reads: *headers
    script:
      - run_test.py
      - cve_2025_2148
      - torch/csrc/jit/python/pybind_utils.cpp
      - --export=torch::jit::toIValue
  - name: profiler-exit
    patch: profiler-exit
    shows: Python exits cleanly while a profiler records stacks.
    toolchain: debian-torch2.6
    reads: []
    script: [run_test.py, cve_2025_63396, torch/autograd/profiler.py]
  - name: remainder-sign
    patch: remainder-sign
    shows: A compiled distance between slices of a padded tensor is the eager one.
    toolchain: debian-torch2.6
    reads: []
    script: [run_test.py, cve_2025_46148, torch/utils/_sympy/functions.py]
  - name: fold
    patch: fold
    shows: Fold compiles and gives the eager result, with one thread and with two.
    toolchain: debian-torch2.6
    reads: []
    script: [run_test.py, cve_2025_46149, torch/_inductor/codegen/cpp.py]
  - name: fractional-pool
    patch: fractional-pool
    shows: Compiled fractional pooling takes the eager windows.
    toolchain: debian-torch2.6
    reads: []
    script: [run_test.py, cve_2025_46150, torch/_inductor/lowering.py]
  - name: shifts
    patch: shifts
    shows: Compiled shifts by a count out of range give the eager result.
    toolchain: debian-torch2.6
    reads: []
    script: [run_test.py, cve_2025_46152, torch/_inductor/codegen/cpp.py]
  - name: bernoulli
    patch: bernoulli
    shows: With fallback_random, compiled dropout2d draws the eager mask.
    toolchain: debian-torch2.6
    reads: []
    script: [run_test.py, cve_2025_46153, torch/_inductor/decomposition.py]
  - name: named-tuple-slice
    patch: named-tuple-slice
    shows: A slice of linalg.lu's result compiles.
    toolchain: debian-torch2.6
    reads: []
    script: [run_test.py, cve_2025_55551, torch/_dynamo/variables/lists.py]
  - name: random-like
    patch: random-like
    shows: With fallback_random, compiled randn_like after rot90 draws the eager numbers.
    toolchain: debian-torch2.6
    reads: []
    script: [run_test.py, cve_2025_55552, torch/_inductor/decomposition.py, torch/_inductor/lowering.py]
  - name: random-from
    patch: random-from
    shows: A function that calls random_ with two bounds compiles.
    toolchain: debian-torch2.6
    reads: []
    script: [run_test.py, cve_2025_55553, torch/_dynamo/variables/tensor.py]
  - name: scan-index
    patch: scan-index
    shows: The lowering of cummin and cummax compiles for an axis of one element.
    toolchain: debian-torch2.6
    reads: []
    script: [run_test.py, cve_2025_55557, torch/_inductor/lowering.py]
  - name: sparse-result
    patch: sparse-result
    shows: A function that calls to_sparse and to_dense compiles.
    toolchain: debian-torch2.6
    reads: []
    script: [run_test.py, cve_2025_55560, torch/_dynamo/variables/builder.py]
  - name: checkpoints-load
    guard: true
    shows: Ordinary checkpoints still load, with sparse tensors, optimiser state and allow-listed classes.
    toolchain: debian-torch2.6
    reads: *headers
    script:
      - run_test.py
      - ordinary_checkpoints
      - torch/_weights_only_unpickler.py
      - torch/csrc/jit/python/init.cpp
