"""A line's patches as a git branch, and back."""
