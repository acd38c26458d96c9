"""The one engine behind apply, fork, rebase and pick."""

from pipeline.patching.landing.attempt import Attempt
from pipeline.patching.landing.commits import change_from_commit, files_between
from pipeline.patching.landing.engine import Series, land
from pipeline.patching.landing.history import History
from pipeline.patching.landing.model import (
    NOT_REACHED,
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
from pipeline.patching.merge.result import Step

__all__ = [
    "NOT_REACHED",
    "Attempt",
    "Difference",
    "FileConflict",
    "FileEdit",
    "History",
    "Landed",
    "Landing",
    "Series",
    "Status",
    "Step",
    "UpstreamCommit",
    "change_from_commit",
    "check_branch",
    "files_between",
    "land",
    "landing_json",
    "landing_text",
    "move_branch",
    "record_resolution",
    "user_identity",
]
