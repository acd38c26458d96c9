"""What a platform tag promises, from auditwheel's copy of the manylinux policies."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import resources
from typing import Any

from pipeline.support.console import abbreviated_list
from pipeline.wheel.archive import Wheel
from pipeline.wheel.audit.findings import Finding
from pipeline.wheel.elf import Elf

_MACHINES = {"x86_64": "EM_X86_64", "aarch64": "EM_AARCH64", "ppc64le": "EM_PPC64"}
_LOADERS = ("ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1", "ld64.so.2")


@cache
def _policies() -> list[dict[str, Any]]:
    text = resources.files("auditwheel").joinpath("policy/manylinux-policy.json").read_text()
    return sorted(json.loads(text), key=lambda policy: policy["priority"])


def baseline_libraries() -> frozenset[str]:
    """The libraries that any Linux is taken to have."""
    return frozenset(name for policy in _policies() for name in policy["lib_whitelist"]).union(_LOADERS)


def machine_of(platform: str) -> str:
    """Such as x86_64, from a platform tag."""
    return re.sub(r"^\w*linux(_\d+_\d+|\d*)_", "", platform)


def is_newer(platform: str, other: str) -> bool:
    """Of two manylinux tags for one machine: whether the first asks more of a system."""
    return _numbers(platform) > _numbers(other)


def check_platform(wheel: Wheel, libraries: Mapping[str, Elf]) -> Iterator[Finding]:
    is_pure = not wheel.is_torch and not libraries
    for platform in sorted({tag.platform for tag in wheel.tags if tag.platform != "any" or not is_pure}):
        parts = re.fullmatch(rf"(\w*linux\w*?)_({'|'.join(_MACHINES)})", platform)
        if not parts:
            yield Finding("tag-mismatch", f"The audit knows ROCm wheels for Linux only, not for {platform}.")
            continue
        if foreign := [name for name, elf in libraries.items() if elf.machine != _MACHINES[parts[2]]]:
            yield Finding(
                "tag-mismatch", f"The tag says {platform}, but not built for it: {abbreviated_list(foreign)}."
            )
        yield from _check_symbol_versions(parts[1], parts[2], libraries)


def oldest_policy(machine: str, libraries: Mapping[str, Elf]) -> str | None:
    """The manylinux policy that the most machines meet and these files keep to; None if they outdate all."""
    names = [policy["name"] for policy in reversed(_policies()) if machine in policy["symbol_versions"]]
    return next((name for name in names if not any(_check_symbol_versions(name, machine, libraries))), None)


def _check_symbol_versions(policy: str, machine: str, libraries: Mapping[str, Elf]) -> Iterator[Finding]:
    newest = _newest_versions(policy, machine)
    from_system = baseline_libraries() - {elf.soname for elf in libraries.values()}
    for name, elf in libraries.items():
        too_new = {
            version
            for library, version in elf.versions
            if library in from_system
            and (parts := re.fullmatch(r"([A-Z]+)_([\d.]+)", version))
            and parts[1] in newest
            and _numbers(parts[2]) > newest[parts[1]]
        }
        if too_new:
            needs = abbreviated_list(sorted(too_new, key=_numbers, reverse=True))
            yield Finding("tag-mismatch", f"{name} needs {needs}, which {policy} does not promise.")


def _newest_versions(name: str, machine: str) -> dict[str, tuple[int, ...]]:
    """By family, such as GLIBC. A plain `linux` tag promises nothing, so nothing is too new for it."""
    for policy in _policies():
        if name in (policy["name"], *policy["aliases"]):
            return {
                family: max(_numbers(version) for version in versions if version[0].isdecimal())
                for family, versions in policy["symbol_versions"].get(machine, {}).items()
                if versions
            }
    return {"GLIBC": _numbers(name)} if name.startswith("manylinux_") else {}


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))
