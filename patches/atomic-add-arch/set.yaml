format: 1
version: 1
purpose: >-
  Use the hardware's floating-point atomic add where a GPU has one, instead of a compare-and-swap loop.
  Like upstream's fix, this relies on unsafeAtomicAdd, which is undefined on fine-grained memory.
category: performance
upstream:
  - https://github.com/pytorch/pytorch/pull/128750
  - https://github.com/pytorch/pytorch/pull/151724
patches:
  - file: fp32.patch
    torch: ">=1.12"
    superseded: ">=2.5"
  - file: fp64-before-2.5.patch
    name: fp64
    torch: ">=1.12,<2.5"
  - file: fp64.patch
    torch: ">=2.5"
    superseded: ">=2.8"
