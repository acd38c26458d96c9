format: 1
version: 1
purpose: Dot products and sparse products of complex tensors on the CPU are right without MKL.
category: correctness
patches:
  - file: through-cblas.patch
    torch: "==2.6.*"
  - file: sparse-conjugate.patch
    torch: "==2.6.*"
