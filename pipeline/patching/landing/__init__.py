"""The one engine behind apply, fork, rebase and pick."""

from pipeline.patching.landing.commits import change_from_commit
from pipeline.patching.landing.engine import land
from pipeline.patching.landing.model import (
    Difference,
    FileConflict,
    FileEdit,
    Landed,
    Landing,
    Status,
    UpstreamCommit,
)
from pipeline.patching.landing.refs import check_branch, move_branch, user_identity
from pipeline.patching.landing.render import landing_json, landing_text
from pipeline.patching.landing.resolutions import record_resolution
from pipeline.patching.merge.result import Step, has_markers

__all__ = [
    "Difference",
    "FileConflict",
    "FileEdit",
    "Landed",
    "Landing",
    "Status",
    "Step",
    "UpstreamCommit",
    "change_from_commit",
    "check_branch",
    "has_markers",
    "land",
    "landing_json",
    "landing_text",
    "move_branch",
    "record_resolution",
    "user_identity",
]
