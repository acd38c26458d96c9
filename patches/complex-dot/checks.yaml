format: 1
checks:
  - name: calls-cblas
    shows: Complex dot products call CBLAS, and no Fortran function whose convention differs between libraries.
    compile:
      probe: probe.cpp
      flags: [-O0]
      look_at: symbols
      has: [U cblas_cdotu_sub, U cblas_zdotc_sub]
      lacks: ["U [cz]dot[uc]_$"]
