"""What this machine has: cores, memory, disk and AMD GPUs."""

import math
import os
import re
import shutil
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

from pipeline.support.console import size
from pipeline.support.errors import MachineLacks

GB = 10**9
KFD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")
CGROUP = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def cores() -> int:
    """Those we may use: the quota of a container or a batch job counts."""
    counts = [len(os.sched_getaffinity(0))]
    for group in _cgroups("cpu"):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        match " ".join(_read(group / name) for name in files).split():
            case [quota, period] if quota.isdecimal():
                counts.append(math.ceil(int(quota) / int(period)))
    return min(counts)


def free_memory() -> int:
    """In bytes, within the limit of a container or a batch job."""
    free = [int(_table(Path("/proc/meminfo"))["MemAvailable:"]) * 1024]
    for group in _cgroups("memory"):
        limit = (_read(group / "memory.max") or _read(group / "memory.limit_in_bytes")).strip()
        if limit.isdecimal():
            used = _table(group / "memory.stat")
            free.append(int(limit) - int(used.get("anon") or used.get("total_rss", "0")))
    return min(free)


def _cgroups(controller: str) -> set[Path]:
    """Ours and those around it, in either version: Slurm limits the job, and not the task inside it."""
    groups = {CGROUP}
    for line in _read(OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            groups |= {CGROUP / controllers / each for each in (own, *own.parents)}
    return groups


def free_disk(path: Path) -> int:
    return shutil.disk_usage(next(folder for folder in (path, *path.parents) if folder.exists())).free


def disk_used(folder: Path) -> int:
    files = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(os.lstat(file).st_blocks * 512 for file in files if os.path.lexists(file))


def require_disk(path: Path, gigabytes: float, purpose: str, already_there: Iterable[Path] = ()) -> None:
    """`already_there` is what an earlier, unfinished run wrote; it need not fit twice."""
    free, needed = free_disk(path), gigabytes * GB
    if free < needed:
        needed -= sum(map(disk_used, already_there))
    if free < needed:
        raise MachineLacks(
            f"{size(needed)} of disk is needed for {purpose}, but {path} has {size(free)} free.",
            "Free some space (`torchfork clean` shows what it holds), or set TORCHFORK_HOME elsewhere.",
        )


def gpu_architectures() -> list[str]:
    """One entry for each AMD GPU that HIP would show, from the kernel driver, so that no ROCm is needed."""
    nodes = map(_table, sorted(KFD_NODES.glob("*/properties"), key=lambda file: int(file.parent.name)))
    gpus = [node for node in nodes if int(node.get("gfx_target_version", 0))]  # CPUs have 0
    if (choice := os.environ.get("ROCR_VISIBLE_DEVICES")) is not None:
        gpus = _chosen(gpus, choice)
    if choice := os.environ.get("HIP_VISIBLE_DEVICES") or os.environ.get("CUDA_VISIBLE_DEVICES"):
        gpus = _chosen(gpus, choice)  # it counts among those that are left
    if posing := re.fullmatch(r"(\d+)\.(\d+)\.(\d+)", os.environ.get("HSA_OVERRIDE_GFX_VERSION", "")):
        return ["gfx{}{:x}{:x}".format(*map(int, posing.groups()))] * len(gpus)
    versions = (int(gpu["gfx_target_version"]) for gpu in gpus)  # 90010 is gfx90a
    return [f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}" for version in versions]


def _chosen(gpus: list[dict[str, str]], choice: str) -> list[dict[str, str]]:
    """By number or by id. As in ROCm, the list ends at the first entry that names no GPU."""
    numbers = {str(at): at for at in range(len(gpus))}
    numbers |= {f"gpu-{int(gpu.get('unique_id', 0)):016x}": at for at, gpu in enumerate(gpus)}
    names = takewhile(numbers.__contains__, (name.strip().lower() for name in choice.split(",")))
    return [gpus[at] for at in dict.fromkeys(numbers[name] for name in names)]


def _table(file: Path) -> dict[str, str]:
    return {words[0]: words[1] for words in map(str.split, _read(file).splitlines()) if len(words) > 1}


def _read(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:  # the kernel lacks the feature, or a container hides it
        return ""
