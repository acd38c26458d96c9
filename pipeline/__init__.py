"""torchfork: upstream PyTorch plus versioned patch sets, to a ROCm fork and its tested wheels."""
