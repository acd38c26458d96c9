format: 1
version: 2
purpose: Build a wheel from Debian's PyTorch source with Debian's ROCm packages.
category: build
needed_to_build: true
patches:
  - file: multiarch-findhip.patch
    torch: ">=2.6"
    sources: [debian]
  - file: version-from-hip.patch
    torch: ">=2.6"
    sources: [debian]
  - file: without-composable-kernel.patch
    torch: ">=2.6"
    sources: [debian]
  - file: build-version.patch
    torch: ">=2.6"
    sources: [debian]
  - file: wheel-libraries.patch
    torch: ">=2.6"
    sources: [debian]
  - file: cxx-standard-for-cxx-only.patch
    torch: ">=2.6"
    sources: [debian]
  - file: gloo-without-hip.patch
    torch: ">=2.6"
    sources: [debian]
  - file: kineto-without-roctracer.patch
    torch: ">=2.6"
    sources: [debian]
