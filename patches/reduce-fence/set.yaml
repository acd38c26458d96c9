format: 1
version: 1
purpose: >-
  Restore the fence with which the last block of a reduction sees the other blocks' results. Without it a large
  reduction, such as argmax, is wrong now and then.
category: bug fixes
upstream:
  - https://github.com/pytorch/pytorch/pull/193291
patches:
  - file: acquire.patch
    torch: "==2.14.*"
