import ctypes
from pathlib import Path

import torch

native = ctypes.CDLL(str(Path(__file__).with_name("libops.so")))
__all__ = ["native", "torch"]
