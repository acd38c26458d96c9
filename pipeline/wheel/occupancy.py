"""How many waves of a kernel one SIMD can hold, as LLVM's AMDGPU back end counts them."""

import re
from functools import cache
from math import ceil

# The first pattern that fits gives the most waves, the SIMD's vector registers for waves of 64 and the
# step in which it hands them out, and the KiB of shared memory that four SIMDs have.
_GPUS = {
    r"gfx950": (8, 512, 8, 160),
    r"gfx(90a|94.|9-4-generic)": (8, 512, 8, 64),
    r"gfx([89]..|9-generic)": (10, 256, 4, 64),
    r"gfx(101.|10-1-generic)": (20, 512, 4, 128),
    r"gfx(110[01]|1151|120.|12-generic)": (16, 768, 12, 128),
    r"gfx(103.|110[23]|115[023]|10-3-generic|11-generic)": (16, 512, 8, 128),
}


@cache
def occupancy(
    processor: str, wave_size: int, vgprs: int, sgprs: int, shared: int, most_threads: int, paired: bool
) -> int | None:
    """The most that it can reach; None for an unknown GPU. `paired` is RDNA's WGP mode."""
    facts = next((facts for pattern, facts in _GPUS.items() if re.fullmatch(pattern, processor)), None)
    if not facts:
        return None
    most, registers, step, kibibytes = facts
    is_rdna = processor.startswith("gfx1")
    by_vgprs = registers // step // ceil(max(vgprs, 1) * wave_size / 64 / step)
    by_sgprs = most if is_rdna else 10 - sum(sgprs > limit for limit in (80, 88, 100))
    simds, barriers = (4, 16) if not is_rdna else (4, 32) if paired else (2, 16)
    slots, waves = most * simds, ceil(most_threads / wave_size)
    groups = max(1, min(slots, kibibytes * 256 * simds // max(shared, 1)))
    by_groups = waves * min(groups, slots // waves, barriers if waves > 1 else slots)
    if by_groups < groups:  # smaller workgroups do better
        by_groups = groups * min(slots // groups, waves)
    return max(1, min(by_vgprs, by_sgprs, ceil(by_groups / simds)))
