format: 1
checks:
  - name: blocklist-names-real-suites
    shows: Every entry of ROCM_BLOCKLIST names a real suite, and none is a c10d, NCCL or checkpoint suite.
    script: [read_blocklist.py]
    reads: ["test/*.py"]
