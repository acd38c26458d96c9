"""AMD target IDs, such as `gfx90a:xnack+`, and which code runs on which GPU.

The rules are those of LLVM's "Clang Offload Bundler" and "User Guide for AMDGPU Backend".
"""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from pipeline.support.errors import BadInput

PROCESSOR = r"gfx(?:\d+(?:-\d+)?-generic|\d{2,3}[0-9a-f])"
SPIRV = "amdgcnspirv"  # HIP compiles it for whichever GPU it finds
_FEATURES = ("sramecc", "xnack")
_GENERIC = {
    "gfx9-generic": ("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    "gfx9-4-generic": ("gfx942", "gfx950"),
    "gfx10-1-generic": tuple(f"gfx101{step}" for step in range(4)),
    "gfx10-3-generic": tuple(f"gfx103{step}" for step in range(7)),
    "gfx11-generic": tuple(f"gfx11{minor}{step}" for minor in (0, 5) for step in range(4)),
    "gfx12-generic": ("gfx1200", "gfx1201"),
}


@dataclass(frozen=True, order=True)
class GpuArch:
    processor: str
    features: tuple[str, ...] = ()  # such as "xnack+"; one that is left out may be on or off

    @classmethod
    def parse(cls, text: str) -> "GpuArch":
        processor, *features = text.split(":")
        return cls(processor, tuple(sorted(features)))

    def __str__(self) -> str:
        return ":".join((self.processor, *self.features))

    def runs_on(self, gpu: "GpuArch") -> bool:
        fits = self.processor in (gpu.processor, SPIRV) or gpu.processor in _GENERIC.get(self.processor, ())
        return fits and set(self.features) <= set(gpu.features)

    def gpus(self) -> Iterator["GpuArch"]:
        """Each GPU this names, with every feature set. XNACK is off unless a user turns it on."""
        stated = {feature[:-1]: [feature] for feature in self.features}
        settings = {"sramecc": ["sramecc+", "sramecc-"], "xnack": ["xnack-"], **stated}
        for processor in _GENERIC.get(self.processor, (self.processor,)):
            for features in itertools.product(*settings.values()):
                yield GpuArch(processor, features)


def covers(code: Collection[GpuArch], wanted: GpuArch) -> bool:
    """Whether each GPU that `wanted` names can load one of these code objects."""
    return all(any(each.runs_on(gpu) for each in code) for gpu in wanted.gpus())


def parse_archs(words: Iterable[str]) -> list[GpuArch]:
    """Architectures as people give them: one a word, or lists as in PYTORCH_ROCM_ARCH."""
    found = []
    for word in words:
        for text in re.split(r"[;,\s]+", word.strip(";, ").lower()):
            target = GpuArch.parse(text)
            names = [feature[:-1] for feature in target.features]
            well_formed = re.fullmatch(rf"{SPIRV}|{PROCESSOR}(:({'|'.join(_FEATURES)})[+-])*", text)
            if not well_formed or len(names) != len(set(names)):
                raise BadInput(
                    f"{text!r} is not an AMD GPU architecture.",
                    "Write it as LLVM does: gfx90a, gfx942:xnack+ or gfx11-generic.",
                )
            found.append(target)
    return list(dict.fromkeys(found))


def listed(targets: Iterable[GpuArch]) -> str:
    return ", ".join(map(str, sorted(targets))) or "no GPU"
