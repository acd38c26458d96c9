"""A line or a wheel against an earlier release."""

from dataclasses import replace
from pathlib import Path

from msgspec import structs
from packaging.version import Version

from pipeline.maintain.review.difference import Review, kernels_of_wheels, review, with_kernels
from pipeline.maintain.review.sides import Side, side_of_provenance
from pipeline.release.gates import CHANNELS
from pipeline.release.index import Index, IndexEntry
from pipeline.support.errors import BadInput
from pipeline.wheel.provenance import Provenance


def since_release(index: Index, previous: IndexEntry | None, new: Side) -> Review:
    if not (previous and previous.provenance):
        return review(Side("nothing"), new)
    old = side_of_provenance(previous.version, previous.provenance)
    found = review(old, new)
    try:
        return with_kernels(found, kernels_of_wheels(replace(old, wheel=index.file(previous.file)), new), new)
    except BadInput as error:  # an index may have lost its old files
        return structs.replace(found, notes=(*found.notes, f"No kernel was compared: {error.problem}"))


def since_last_release(root: Path, new: Side, stated: Provenance | None, sha256: str) -> Review | None:
    """Against the line's highest version in any channel; for a wheel, one that was built in the same way."""

    def is_earlier(other: Provenance) -> bool:
        if not stated:
            return True
        versions = [(Version(each.torch or "0"), each.revision) for each in (other, stated)]
        targets = {(each.archs, each.toolchain, each.profile) for each in (other, stated)}
        return len(targets) == 1 and versions[0] <= versions[1]

    try:
        listed = [(i, e) for channel in CHANNELS for i in Index.all_in(root / channel) for e in i.entries()]
    except BadInput as error:  # that must not fail a build
        return Review(old="unknown", new=new.label, warnings=(error.problem,))
    found = [
        (index, each)
        for index, each in listed
        if each.provenance and each.provenance.line == new.line and is_earlier(each.provenance)
        if each.sha256 != sha256 and each.yanked is None
    ]
    return since_release(*max(found, key=lambda pair: Version(pair[1].version)), new) if found else None
