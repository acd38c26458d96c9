format: 1
checks:
  - name: calls-cblas
    patch: through-cblas
    shows: Complex dot products call CBLAS, and no Fortran function whose convention differs between libraries.
    reads: ["*.h", "*.hpp", "*.cuh", aten/src/ATen/native/BlasKernel.cpp]
    compile:
      probe: probe.cpp
      flags: [-O0]
      look_at: symbols
      has: [U cblas_cdotu_sub, U cblas_zdotc_sub]
      lacks: ["U [cz]dot[uc]_$"]
  - name: resolves-conjugates
    patch: sparse-conjugate
    shows: The sparse product that stands in for MKL's turns a conjugate view into values.
    reads: ["*.h", "*.hpp", "*.cuh"]
    compile:
      source: aten/src/ATen/native/sparse/SparseCsrTensorMath.cpp
      flags: [-O0]
      look_at: symbols
      has: ["U at::_ops::resolve_conj::call"]
