format: 1
version: 1
purpose: From ROCm 5.0, call RCCL's own all-to-all instead of a loop of sends and receives.
category: distributed
upstream:
  - https://github.com/pytorch/pytorch/pull/75128
patches:
  # Written against 1.13.1's file with upstream's branch taken out; never tried on a 1.11 source.
  - file: equal-split.patch
    superseded: ">=1.12"
  - file: unequal-split.patch
    superseded: ">=2.6"
