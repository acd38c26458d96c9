"""`fork.yaml` and each `set.yaml`, parsed once into frozen values."""
