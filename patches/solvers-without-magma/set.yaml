format: 1
version: 1
purpose: Cholesky, least squares, LDL, eigenvalues and an accurate SVD work on the GPU in a build without MAGMA.
category: correctness
upstream:
  - https://github.com/pytorch/pytorch/pull/163977
  - https://github.com/pytorch/pytorch/pull/157154
  - https://github.com/pytorch/pytorch/pull/174769
patches:
  - file: hipsolver.patch
    torch: "==2.6.*"
  - file: cpu-fallback.patch
    torch: "==2.6.*"
  - file: accurate-svd.patch
    torch: "==2.6.*"
