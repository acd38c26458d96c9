"""The audit: whether a wheel would work, found without installing it, a GPU or ROCm."""
