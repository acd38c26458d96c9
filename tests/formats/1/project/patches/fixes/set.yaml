format: 1
version: 2
purpose: Fixes.
patches:
  - file: answer.patch
    torch: "==2.6.*"
