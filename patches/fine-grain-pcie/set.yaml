format: 1
version: 1
purpose: >-
  A ROCm build sets HSA_FORCE_FINE_GRAIN_PCIE=1 during import, unless the user has set it, so that RCCL
  can use peer-to-peer transfers on hosts that have only PCIe.
category: distributed
upstream:
  - https://github.com/pytorch/pytorch/pull/76985
patches:
  - file: set-on-import.patch
