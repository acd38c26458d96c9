format: 1
version: 1
purpose: Matrix products go to rocBLAS on a GPU for which the loaded hipBLASLt has no kernels.
category: correctness
patches:
  - file: only-with-kernels.patch
    torch: "==2.6.*"
