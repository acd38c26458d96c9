"""Merging one file. Pure: bytes in, a resolution or a reason out."""
