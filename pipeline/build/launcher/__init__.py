"""The compiler launcher. It is copied into each build folder and run by the toolchain's Python, so it
uses the standard library alone and imports nothing else of torchfork."""
