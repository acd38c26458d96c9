format: 1
version: 1
purpose: With gloo, destroy_process_group can wait for ever on a thread that needs the GIL.
category: distributed
upstream:
  - https://github.com/pytorch/pytorch/pull/154976
patches:
  - file: release-the-gil.patch
    torch: ">=2.6"
    superseded: ">=2.8"
