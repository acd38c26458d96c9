"""The licence notices and source packages of the libraries and headers that go into a wheel."""

import gzip
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from pipeline.support.errors import BadInput
from pipeline.toolchain import Toolchain

_COMMON_LICENCES = "/usr/share/common-licenses"
_DPKG_OWNER = r"(?m)^([a-z0-9][a-z0-9+.-]+)(?::\w+)?(?:, \S+)*: (/.*)"
_PATHS_AT_ONCE = 2000
# A root's unpacked packages have no list of files. These are the ones whose code a compile can take in.
_COMPILED_IN = re.compile(r"-dev$|^rocm-device-libs")


@dataclass(frozen=True)
class Notices:
    texts: dict[str, bytes] = field(default_factory=dict)  # by file name
    sources: dict[str, str] = field(default_factory=dict)  # each notice's source package, with its version
    distribution: str = ""  # such as debian-13

    def files(self) -> dict[str, bytes]:
        rows = "".join(f"{name}\t{source}\n" for name, source in sorted(self.sources.items()) if source)
        return self.texts | ({"SOURCES.tsv": rows.encode()} if rows else {})


def stated_notices(files: Mapping[str, str], project_root: Path) -> dict[str, bytes]:
    """By the pattern that fork.yaml gives them."""
    return {pattern: _read(project_root / file) for pattern, file in files.items()}


def collect_notices(
    bundled: Mapping[str, str],
    toolchain: Toolchain,
    stated: Mapping[str, bytes],
    headers: Collection[str] = (),
) -> Notices:
    """`bundled` has the path of each name. A library that has no notice is not shipped."""
    notices = Notices(distribution=_distribution(toolchain))
    owners = _debian_owners([*bundled.values(), *_one_a_folder(headers)], toolchain)
    installed = _installed_sources(toolchain)
    unpacked = [each.name for each in toolchain.packages if each.name not in installed]

    def add(name: str, text: bytes, source: str) -> None:
        notices.texts[f"{name}.txt"], notices.sources[name] = text, source
        # Debian's notices point to these instead of quoting them.
        for common in re.findall(rf"{_COMMON_LICENCES}/([\w.-]*\w)", text.decode(errors="replace")):
            if full_text := _read(toolchain.host_path(f"{_COMMON_LICENCES}/{common}")):
                notices.texts[f"common-licenses/{common}"] = full_text

    def of_debian(package: str) -> tuple[bytes, str]:
        folder = toolchain.host_path(f"/usr/share/doc/{package}")
        return _read(folder / "copyright"), installed.get(package) or _source_in_changelog(folder)

    for name, path in bundled.items():
        owner = owners.get(path.removeprefix("/usr")) or _unpacked_owner(name, unpacked)
        text, source = of_debian(owner) if owner else _of_another_system(path, toolchain)
        text = next((own for pattern, own in stated.items() if fnmatchcase(name, pattern)), text)
        if not text:
            raise BadInput(
                f"The wheel needs {path}, and no licence notice was found for it.",
                f"In fork.yaml, under release > libraries, give `notices: {{{name}: FILE}}` "
                "with a file that is there, or list it as external.",
            )
        add(name, text, source)
    compiled_in = {owners.get(path.removeprefix("/usr"), "") for path in headers} - {""}
    for package in sorted(compiled_in.union(filter(_COMPILED_IN.search, unpacked if headers else ()))):
        if (found := of_debian(package))[0]:
            add(f"headers/{package}", *found)
    return notices


def _distribution(toolchain: Toolchain) -> str:
    return _ask(toolchain, "sh", "-c", '. /etc/os-release && echo "$ID${VERSION_ID:+-$VERSION_ID}"').strip()


def _one_a_folder(headers: Iterable[str]) -> list[str]:
    """Packages share only the top folders."""
    folders = {}
    for path in headers:
        folder = posixpath.dirname(path)
        folders[path if re.search(r"/include(/[\w-]+-linux-\w+)?$", folder) else folder] = path
    return list(folders.values())


def _ask(toolchain: Toolchain, *command: str) -> str:
    """Through env, so that a missing program is an empty answer."""
    return toolchain.inspect("env", *command).output


def _debian_owners(paths: Iterable[str], toolchain: Toolchain) -> dict[str, str]:
    """dpkg knows a file by the path that it was shipped under, which may be from before /usr was merged."""
    spellings = [spelling for path in paths for spelling in (path, path.removeprefix("/usr"))]
    batches = (spellings[at : at + _PATHS_AT_ONCE] for at in range(0, len(spellings), _PATHS_AT_ONCE))
    listing = "".join(_ask(toolchain, "dpkg-query", "--search", *batch) for batch in batches)
    return {path.removeprefix("/usr"): owner for owner, path in re.findall(_DPKG_OWNER, listing)}


def _installed_sources(toolchain: Toolchain) -> dict[str, str]:
    layout = "--showformat=${db:Status-Status} ${Package} ${source:Package} ${source:Version}\n"
    return dict(re.findall(r"(?m)^installed (\S+) (.+)", _ask(toolchain, "dpkg-query", "--show", layout)))


def _unpacked_owner(name: str, packages: Iterable[str]) -> str:
    """Debian's policy names a library's package after its soname, as librocblas5 or libhsa-runtime64-1."""

    def letters(text: str) -> str:
        return re.sub(r"\.so\b|t64$|[^a-z0-9]", "", text.lower())

    return next((each for each in packages if letters(each) == letters(name)), "")


def _source_in_changelog(folder: Path) -> str:
    changelog = _read(folder / "changelog.Debian.gz")
    first = re.match(rb"(\S+) \((\S+)\)", gzip.decompress(changelog)) if changelog else None
    return b" ".join(first.groups()).decode() if first else ""


def _of_another_system(path: str, toolchain: Toolchain) -> tuple[bytes, str]:
    files = re.findall(r"(?m)^/.*", _ask(toolchain, "rpm", "--query", "--licensefiles", "--file", path))
    source = re.search(
        r"\S+\.src\.rpm", _ask(toolchain, "rpm", "--query", "--qf=%{SOURCERPM}", "--file", path)
    )
    return b"\n".join(filter(None, (_read(toolchain.host_path(file)) for file in files))), source[
        0
    ] if source else ""


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
