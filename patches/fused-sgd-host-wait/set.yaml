format: 1
version: 1
purpose: >-
  The MultiTensorApply host-wait fix: with HIP 5.4 to 6.0, fused SGD's four-wide loop never ends, and the
  host waits for ever on the kernel.
category: bug fixes
upstream:
  - https://github.com/pytorch/pytorch/pull/125456
patches:
  - file: integer-counter.patch
    torch: ">=2.3"
