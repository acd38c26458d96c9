"""Reading a wheel: its metadata, provenance, libraries and GPU code."""
