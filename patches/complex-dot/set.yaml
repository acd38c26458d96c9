format: 1
version: 1
purpose: Dot products of complex tensors on the CPU are right with OpenBLAS, where they were zero.
category: correctness
patches:
  - file: through-cblas.patch
    torch: "==2.6.*"
