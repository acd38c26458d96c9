"""A conflict that waits, and the ways to decide it: by hand, by name, or by evidence."""
