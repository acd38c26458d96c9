format: 1
version: 1
purpose: Build and run PyTorch 2.6 with ROCm 7. With ROCm 6 the code stays as it was.
category: build
needed_to_build: true
upstream:
  - https://github.com/pytorch/pytorch/pull/156979
  - https://github.com/pytorch/pytorch/pull/158271
  - https://github.com/pytorch/pytorch/pull/158868
  - https://github.com/pytorch/pytorch/pull/159996
patches:
  - file: wavefront-size.patch
    torch: "==2.6.*"
  - file: hip-data-type.patch
    torch: "==2.6.*"
  - file: hiprtc-traits.patch
    torch: "==2.6.*"
  - file: hiprtc-integers.patch
    torch: "==2.6.*"
