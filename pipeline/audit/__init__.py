"""Inspecting a torch wheel without installing it, a GPU or ROCm."""
