"""`advisories/answers.yaml`: what a project says of the advisories that it has not fixed."""

from typing import Literal

from pipeline.project.document import Section
from pipeline.project.sets import is_reason, require_range

# OpenVEX's.
Justification = Literal[
    "component_not_present",
    "vulnerable_code_not_present",
    "vulnerable_code_not_in_execute_path",
    "vulnerable_code_cannot_be_controlled_by_adversary",
    "inline_mitigations_already_exist",
]


class Answer(Section, frozen=True):
    id: str
    reason: str
    torch: str = ""  # the versions it holds for; empty means all
    justification: Justification | None = None

    def __post_init__(self) -> None:
        require_range(self.torch)
        if not (self.reason.strip() and is_reason(self.reason)):
            raise ValueError(f"the answer to {self.id} needs a reason, in words")


class Answers(Section, frozen=True):
    format: Literal[1]
    not_affected: tuple[Answer, ...] = ()
    waived: tuple[Answer, ...] = ()  # still affected, but `stable` takes the wheel
