"""The licence notices of the libraries that a wheel bundles."""

import re
import shutil
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from pipeline.errors import BadInput
from pipeline.toolchain import Toolchain

_COMMON_LICENCES = "/usr/share/common-licenses"


def collect_notices(
    bundled: Mapping[str, str], toolchain: Toolchain, stated: Mapping[str, str], project_root: Path
) -> dict[str, bytes]:
    """By file name. A library that has no notice is not shipped."""
    notices = {}
    for soname, path in bundled.items():
        own = next((file for pattern, file in stated.items() if fnmatchcase(soname, pattern)), None)
        text = _read(project_root / own) if own else _from_package(path, toolchain)
        if not text:
            raise BadInput(
                f"The wheel needs {path}, and no licence notice was found for it"
                + (f" in {own}." if own else "."),
                f"In fork.yaml, under release > libraries, give `notices: {{{soname}: FILE}}`, "
                "or list it as external.",
            )
        notices[f"{soname}.txt"] = text
        # Debian's notices point to these instead of quoting them.
        for name in re.findall(rf"{_COMMON_LICENCES}/([\w.-]*\w)", text.decode(errors="replace")):
            if full_text := _read(toolchain.host_path(f"{_COMMON_LICENCES}/{name}")):
                notices[f"common-licenses/{name}"] = full_text
    return notices


def _from_package(path: str, toolchain: Toolchain) -> bytes:
    files: list[str] = []
    if toolchain.root or shutil.which("dpkg-query"):
        # dpkg knows a file by the path that it was shipped under, which may be from before /usr was merged.
        asked = toolchain.run(["dpkg-query", "--search", path, path.removeprefix("/usr")], check=False)
        owners = re.findall(r"^([a-z0-9][a-z0-9+.-]+)(?::\w+)?: /", asked.output, re.MULTILINE)
        files = [f"/usr/share/doc/{package}/copyright" for package in owners[:1]]
    if not files and not toolchain.root and shutil.which("rpm"):
        asked = toolchain.run(["rpm", "--query", "--licensefiles", "--file", path], check=False)
        files = [line for line in asked.output.splitlines() if line.startswith("/")]
    return b"\n".join(filter(None, (_read(toolchain.host_path(file)) for file in files)))


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
