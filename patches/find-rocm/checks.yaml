format: 1
checks:
  - name: first-use-says-why
    patch: say-why-no-gpu
    shows: The first use names a missing driver, a lack of access, or a GPU that the wheel has no code for.
    script: [first_use.py]
    reads: [torch/cuda/__init__.py]
