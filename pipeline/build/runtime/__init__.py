"""The wheel that holds what a torch needs of ROCm, for its GPUs alone."""
