format: 1
checks:
  - name: set-before-any-library-loads
    shows: A ROCm build sets the variable before it loads a library, unless the user has; others leave it alone.
    script: [import_torch.py]
    reads: ["torch/*.py"]
