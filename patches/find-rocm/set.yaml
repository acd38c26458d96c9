format: 1
version: 1
purpose: "`import torch` finds ROCm in ROCM_PATH, the system or /opt/rocm, and else says what to install."
category: usability
patches:
  - file: load-on-import.patch
    torch: ">=2.6"
    superseded: ">=2.8"
