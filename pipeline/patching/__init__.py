"""Patch files, merging one file, and landing changes on a commit."""
