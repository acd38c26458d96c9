"""A wheel's bill of materials, in CycloneDX (PEP 770). To be reproducible, it names no time."""

import re
from collections.abc import Mapping
from urllib.parse import quote

import msgspec
from packaging.utils import canonicalize_name

from pipeline.wheel.provenance import Provenance

FILE_NAME = "sboms/torchfork.cdx.json"

_Component = dict[str, object]


def python_purl(name: str, version: str) -> str:
    return f"pkg:pypi/{canonicalize_name(name)}@{quote(version, safe='')}"


def bill_of_materials(
    name: str, version: str, sources: Mapping[str, str], distribution: str, fork: Provenance | None = None
) -> bytes:
    """`sources` has each library's source package, and `distribution` reads like `debian-13`."""
    own = python_purl(name, version)
    by_source: dict[str, list[str]] = {}
    for library, source in sorted(sources.items()):
        by_source.setdefault(source or library, []).append(library)
    components = [_upstream(fork)] if fork else []
    components += [_package(source, libraries, distribution) for source, libraries in by_source.items()]
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": {"components": [{"type": "application", "name": "torchfork"}]},
            "component": _library(canonicalize_name(name), version, own),
        },
        "components": components,
        "dependencies": [{"ref": own, "dependsOn": [each["bom-ref"] for each in components]}],
    }
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def _library(name: str, version: str, purl: str) -> _Component:
    return {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}


def _upstream(fork: Provenance) -> _Component:
    """A component of its own, since scanners pass over a version with a `+`, and over ancestors."""
    pedigree: dict[str, object] = {
        "commits": [{"uid": fork.commit}],
        "patches": [
            {
                "type": "unofficial",
                "resolves": [{"type": "defect", "name": each.name, "description": f"sha256 {each.sha256}"}],
            }
            for each in fork.patches
            if each.landed
        ],
    }
    if fork.source and fork.source.debian:
        ancestor = _package(fork.source.debian.replace("=", " "), [], "debian")
        pedigree["ancestors"] = [ancestor | {"bom-ref": "source"}]
    purl = python_purl(fork.package, fork.torch)
    return _library(fork.package, fork.torch, purl) | {"bom-ref": "upstream", "pedigree": pedigree}


def _package(source: str, libraries: list[str], distribution: str) -> _Component:
    vendor, _, release = distribution.partition("-")
    where = f"&distro={quote(distribution)}" if release else ""
    files = {"properties": [{"name": "torchfork:holds", "value": each} for each in libraries]}
    if found := re.fullmatch(r"(.+)-([^-]+-[^-]+)\.src\.rpm", source):
        kind, arch = "rpm", "src"
    elif found := re.fullmatch(r"(\S+) (\S+)", source):
        kind, arch = "deb", "source"
    else:  # of no package
        return {"type": "library", "bom-ref": f"file:{source}", "name": source, **files}
    purl = f"pkg:{kind}/{vendor}/{quote(found[1])}@{quote(found[2], safe=':')}?arch={arch}{where}"
    return _library(found[1], found[2], purl) | files
