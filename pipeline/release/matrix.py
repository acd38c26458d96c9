"""The targets that `fork.yaml` declares."""

from collections.abc import Iterator
from itertools import product

from pipeline.build.request import Request
from pipeline.build.target import choose_archs
from pipeline.project.loading import Project
from pipeline.project.release import Exclusion
from pipeline.support.errors import BadInput


def targets(project: Project) -> list[Request]:
    matrix = project.config.matrix
    project.profile(matrix.profile)
    every = list({target_label(request): request for request in _combinations(project)}.values())
    for rule in matrix.exclude:
        if not any(_excludes(rule, request) for request in every):
            raise BadInput(f"An exclusion of the matrix matches no target: {rule}.", "Correct or remove it.")
    kept = [request for request in every if not any(_excludes(rule, request) for rule in matrix.exclude)]
    if not kept:
        raise BadInput("The matrix has no target.", "Add a line that can be built, or remove an exclusion.")
    return kept


def target_label(request: Request) -> str:
    python = [f"py{request.python}"] if request.python else []
    archs = "_".join(request.archs).replace(":", ".")
    return "-".join([request.line_name, request.toolchain_name, *python, archs, request.profile])


def _combinations(project: Project) -> Iterator[Request]:
    matrix = project.config.matrix
    lines = matrix.lines or [name for name, line in project.config.lines.items() if line.buildable]
    for name, toolchain, python, archs in product(
        lines, matrix.toolchains or [None], matrix.pythons or [None], matrix.archs
    ):
        companions = tuple(project.companions_of(name, matrix.companions))
        request = Request(
            name,
            project.line(name),
            choose_archs(archs),
            toolchain,
            matrix.profile,
            python,
            companions=companions,
        )
        project.toolchain(request.toolchain_name)
        yield request


def _excludes(rule: Exclusion, request: Request) -> bool:
    return (
        rule.line in ("", request.line_name)
        and rule.toolchain in ("", request.toolchain_name)
        and rule.python in ("", request.python)
        and (not rule.archs or choose_archs(rule.archs) == request.archs)
    )
