"""The licence notices of the libraries that a wheel bundles."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from pipeline.support.errors import BadInput
from pipeline.toolchain import Toolchain

_COMMON_LICENCES = "/usr/share/common-licenses"
_DPKG_OWNER = r"(?m)^([a-z0-9][a-z0-9+.-]+)(?::\w+)?: (/.*)"


def collect_notices(
    bundled: Mapping[str, str], toolchain: Toolchain, stated: Mapping[str, str], project_root: Path
) -> dict[str, bytes]:
    """By file name. A library that has no notice is not shipped."""
    notices, owners = {}, _debian_owners(bundled.values(), toolchain)
    for soname, path in bundled.items():
        own = next((file for pattern, file in stated.items() if fnmatchcase(soname, pattern)), None)
        text = _read(project_root / own) if own else _from_package(path, owners, toolchain)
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


def _ask(toolchain: Toolchain, *command: str) -> str:
    """Through env, so that a missing program is an empty answer."""
    return toolchain.run(["env", *command], check=False).output


def _debian_owners(paths: Iterable[str], toolchain: Toolchain) -> dict[str, str]:
    """dpkg knows a file by the path that it was shipped under, which may be from before /usr was merged."""
    spellings = [spelling for path in paths for spelling in (path, path.removeprefix("/usr"))]
    listing = _ask(toolchain, "dpkg-query", "--search", *spellings)
    return {path.removeprefix("/usr"): owner for owner, path in re.findall(_DPKG_OWNER, listing)}


def _from_package(path: str, owners: Mapping[str, str], toolchain: Toolchain) -> bytes:
    if owner := owners.get(path.removeprefix("/usr")):
        files = [f"/usr/share/doc/{owner}/copyright"]
    else:
        files = re.findall(r"(?m)^/.*", _ask(toolchain, "rpm", "--query", "--licensefiles", "--file", path))
    return b"\n".join(filter(None, (_read(toolchain.host_path(file)) for file in files)))


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
