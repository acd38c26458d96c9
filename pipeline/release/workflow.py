"""The matrix for GitHub Actions, and the workflow that runs it."""

import json
from collections.abc import Iterable

from packaging.utils import canonicalize_name

from pipeline.build.request import Request
from pipeline.project.loading import TORCH, Project
from pipeline.project.release import MOST_MATRIX_JOBS
from pipeline.release.gates import required_suites
from pipeline.release.matrix import target_label, targets
from pipeline.support import templating
from pipeline.support.errors import BadInput
from pipeline.toolchain import provider_of


def build_jobs(project: Project) -> list[dict[str, str]]:
    return [_job(project, request) for request in targets(project)]


def shard_jobs(project: Project) -> list[dict[str, str]]:
    count, builds = project.config.release.actions.shards, build_jobs(project)
    if count * len(builds) > MOST_MATRIX_JOBS:
        raise BadInput(
            f"{len(builds)} targets with {count} shards each are more than GitHub's {MOST_MATRIX_JOBS} jobs.",
            "Lower release > actions > shards in fork.yaml.",
        )
    return [job | {"shard": f"{number}/{count}"} for job in builds for number in range(1, count + 1)]


def gpu_jobs(project: Project) -> list[dict[str, str]]:
    """One for each architecture of each wheel."""
    return [
        _job(project, request) | {"gpu": gpu}
        for request in targets(project)
        for gpu in dict.fromkeys(arch.partition(":")[0] for arch in request.archs)
    ]


def release_workflow(project: Project) -> str:
    actions = project.config.release.actions
    packages = dict.fromkeys([TORCH, *(name for each in targets(project) for name in each.companions)])
    for job in shard_jobs(project):
        if not provider_of(project, job["toolchain"]).brings_rocm and not job["container"]:
            raise BadInput(
                f"Target {job['name']} needs an image that has ROCm.",
                f"In fork.yaml, under release > actions, give `containers: {{{job['toolchain']}: IMAGE}}`.",
            )
    return templating.render(
        "release.yml.j2",
        {"yaml": _as_yaml},
        actions=actions,
        cpu_suites=_suites_by_wheel(project, packages, on_gpus=False),
        gpu_suites=_suites_by_wheel(project, packages, on_gpus=True),
    )


def _suites_by_wheel(project: Project, packages: Iterable[str], on_gpus: bool) -> dict[str, list[str]]:
    """By what a wheel's file name starts with."""
    found = {
        canonicalize_name(package).replace("-", "_"): [
            name
            for name, suite in required_suites(project.of_package(package)).items()
            if bool(suite.gpus) == on_gpus
        ]
        for package in packages
    }
    return {start: names for start, names in found.items() if names}


def _job(project: Project, request: Request) -> dict[str, str]:
    return {
        "name": target_label(request),
        "line": request.line_name,
        "toolchain": request.toolchain_name,
        "python": request.python or "",
        "archs": ",".join(request.archs),
        "profile": request.profile,
        "companions": " ".join(request.companions),
        "container": project.config.release.actions.containers.get(request.toolchain_name, ""),
    }


def _as_yaml(value: object) -> str:
    """JSON is YAML. Quoting does not stop the runner from expanding an expression, so none is let through."""
    text = json.dumps(value)
    if "${{" in text:
        raise BadInput(f"{text} in fork.yaml holds a workflow expression.", "Use plain text there.")
    return text
