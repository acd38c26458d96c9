"""Like PyTorch's hipify, this makes a HIP copy of each CUDA file."""

from pathlib import Path

Path("aten/hip").mkdir()
for file in Path("aten/cuda").iterdir():
    Path("aten/hip", file.name.replace(".cu", ".hip")).write_text(file.read_text().replace("cuda", "hip"))
