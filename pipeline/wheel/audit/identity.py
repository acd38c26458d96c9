"""Whether the wheel says the same about itself everywhere, and a torch is a ROCm build."""

import re
from collections.abc import Iterator

from packaging.tags import parse_tag
from packaging.utils import canonicalize_name, canonicalize_version

from pipeline.support.versions import major_minor
from pipeline.wheel.archive import Wheel
from pipeline.wheel.audit.findings import Finding
from pipeline.wheel.rocm import release_with_hip


def check_identity(wheel: Wheel) -> Iterator[Finding]:
    if wheel.is_torch and not wheel.build.get("hip"):
        yield Finding("not-rocm", "torch/version.py gives no HIP version, so this is not a ROCm build.")
    if wheel.is_torch and wheel.name != "torch":
        yield Finding("name-mismatch", f"The file is named for {wheel.name}, not for torch.")
    if len(wheel.dist_infos) == 1:
        yield from _check_names(wheel)
        yield from _check_tags(wheel)
        yield from _check_requirements(wheel)
    else:
        yield Finding("bad-metadata", f"A wheel has one .dist-info folder; this has {len(wheel.dist_infos)}.")
    yield from _check_label(wheel)
    stated = wheel.build.get("git_version")
    if wheel.is_torch and wheel.provenance and stated != wheel.provenance.commit:
        yield Finding(
            "commit-mismatch",
            f"torch/version.py names commit {stated}, but the fork commit is {wheel.provenance.commit}.",
        )


def _check_names(wheel: Wheel) -> Iterator[Finding]:
    metadata = wheel.headers("METADATA")
    folder_name, _, folder_version = wheel.dist_infos[0].removesuffix(".dist-info").rpartition("-")
    for place, name in {"METADATA": metadata["Name"], "the .dist-info folder": folder_name}.items():
        if canonicalize_name(str(name)) != wheel.name:
            yield Finding("name-mismatch", f"The file's name says {wheel.name}, but {place} says {name}.")
    versions = {
        "METADATA": metadata["Version"],
        "the .dist-info folder": folder_version,
        **({"torch/version.py": wheel.build.get("__version__")} if wheel.is_torch else {}),
    }
    for place, version in versions.items():
        if canonicalize_version(str(version)) != canonicalize_version(wheel.version):
            yield Finding(
                "version-mismatch", f"The file's name says {wheel.version}, but {place} says {version}."
            )


def _check_tags(wheel: Wheel) -> Iterator[Finding]:
    lines = [str(line).strip() for line in wheel.headers("WHEEL").get_all("Tag", [])]
    try:
        stated = {tag for line in lines for tag in parse_tag(line)}
    except ValueError:
        stated = set()
    named = ", ".join(sorted(map(str, wheel.tags)))
    if stated != wheel.tags:
        yield Finding(
            "tag-mismatch", f"The file's name says {named}, but WHEEL says {', '.join(lines) or 'nothing'}."
        )
    for name in wheel.sizes:
        built_for = re.fullmatch(r"\w+/_C\.cpython-((\d+)\w*)-.*\.so", name)
        if built_for and not all(
            tag.interpreter == f"cp{built_for[2]}" and tag.abi in ("none", f"cp{built_for[1]}")
            for tag in wheel.tags
        ):
            yield Finding("tag-mismatch", f"{name} is built for another Python than the tag {named}.")


def _check_requirements(wheel: Wheel) -> Iterator[Finding]:
    if unreadable := len(wheel.headers("METADATA").get_all("Requires-Dist", [])) - len(wheel.requirements):
        yield Finding(
            "bad-metadata", f"METADATA has {unreadable} Requires-Dist line(s) that pip cannot read."
        )


def rocm_of(wheel: Wheel) -> str:
    """The release that a torch was built with. Only newer ones state it beside HIP's version."""
    if not (hip := wheel.build.get("hip")):
        return ""
    labelled = re.findall(r"rocm(\d\d+\.\d+)", wheel.version.local or "")
    recorded = wheel.provenance and wheel.provenance.rocm
    return wheel.build.get("rocm") or release_with_hip(hip) or recorded or next(iter(labelled), hip)


def _check_label(wheel: Wheel) -> Iterator[Finding]:
    """The part after `+` is what people choose a wheel by."""
    label = wheel.version.local or ""
    if not (built_with := rocm_of(wheel)):
        return
    named = re.search(r"rocm(\d+\.\d+)", label)
    if re.match(r"cpu|cu\d|xpu", label) or (named and named[1] != major_minor(built_with)):
        yield Finding(
            "version-mismatch", f"The version says +{label}, but it was built with ROCm {built_with}."
        )
