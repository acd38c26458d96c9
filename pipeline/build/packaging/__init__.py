"""From the wheel that PyTorch's build wrote to one that installs elsewhere. No later stage changes it."""
