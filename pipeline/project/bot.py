"""The `bot` section of `fork.yaml`."""

from typing import Annotated, Literal

from msgspec import Meta, field

from pipeline.project.document import Section

Approver = Annotated[str, Meta(pattern=r"^@?[A-Za-z0-9][\w-]*(\[bot\]|/[A-Za-z0-9][\w.-]*)?\Z")]


class MergeRule(Section, frozen=True):
    name: str
    patterns: Annotated[tuple[str, ...], Meta(min_length=1)]  # must cover every changed path; "!" excludes
    approved_by: tuple[Approver, ...] = ()  # logins and ORGANISATION/TEAM; empty means anyone who may write
    required_checks: tuple[str, ...] = ()


class BotConfig(Section, frozen=True):
    backport_label: Annotated[str, Meta(min_length=1)] = "backport"  # the target follows it
    merge_method: Literal["merge", "squash", "rebase"] = "squash"
    merge_rules: tuple[MergeRule, ...] = ()
    follow: dict[str, str] = field(default_factory=dict)  # a line, and the upstream branch that it tracks
    watch: dict[str, tuple[str, ...]] = field(default_factory=dict)  # a line, and branches that it only tries
    upstream: str = ""  # the repository of those; by default a line's git source
