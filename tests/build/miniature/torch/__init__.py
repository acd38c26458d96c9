import ctypes
from pathlib import Path

from torch import _rocm_init, version

_rocm_init.initialize()
native = ctypes.CDLL(str(Path(__file__).with_name("lib") / "libtorch.so"))
__all__ = ["native", "version"]
