"""Reading and writing `fork.yaml` and the sets."""
