format: 1
version: 3
purpose: "`import torch` finds its ROCm, and the first use of a GPU says what is missing."
category: usability
patches:
  - file: load-on-import.patch
    torch: ">=2.6"
    superseded: ">=2.8"
  - file: say-why-no-gpu.patch
    torch: "==2.6.*"
