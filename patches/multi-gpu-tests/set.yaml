format: 1
version: 1
purpose: >-
  Keep the multi-GPU suites running on ROCm: every entry of the block list names a real suite, and the
  c10d and NCCL suites are not on it.
category: testing
upstream:
  - https://github.com/pytorch/pytorch/pull/27518
patches:
  - file: blocklist-1.13.patch
    name: blocklist
    torch: ">=1.13,<2"
  - file: blocklist.patch
    torch: ">=2,<2.7"  # upstream has since removed the fused entries
