format: 1
version: 2
purpose: Matrix products go to rocBLAS on a GPU for which the loaded hipBLASLt has no kernels, and streams share no handle.
category: correctness
upstream:
  - https://github.com/pytorch/pytorch/pull/179053
patches:
  - file: only-with-kernels.patch
    torch: "==2.6.*"
  - file: handle-per-stream.patch
    torch: "==2.6.*"
  - file: eight-bit-products.patch
    torch: "==2.6.*"
