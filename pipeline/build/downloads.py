"""Saving all that a build downloads, for a machine that has no network."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pipeline.build.backend import Pyproject, backend_for, read_pyproject
from pipeline.build.request import Request, check_request, resolve_target
from pipeline.build.target import BuildTarget
from pipeline.build.workspace import Workspace
from pipeline.fork.series import Fork, make_fork, whole_tree
from pipeline.fork.source.saved import save_source
from pipeline.project.fork_yaml import CompanionLine
from pipeline.project.loading import Project
from pipeline.support import offline
from pipeline.support.console import say
from pipeline.support.errors import BadInput, Failed
from pipeline.support.files import locked
from pipeline.support.folders import home
from pipeline.support.process import Command
from pipeline.toolchain import provider_of
from pipeline.toolchain.pip import download_wheels, requirements_of

_PREPARE_METADATA = "import build, sys; build.ProjectBuilder('.').prepare('wheel', sys.argv[1])"


def save_downloads(project: Project, request: Request, folder: Path) -> None:
    views = [project, *map(project.of_package, request.companions)]
    for view in views:
        if view.line(name := view.own_line_name(request.line_name)).network:
            raise BadInput(
                f"Line {name} has `network: true`, and what its own build scripts download cannot be saved.",
                "Give the build those files, as AOTRITON_INSTALLED_PREFIX does, and take that key out.",
            )
    if offline.offline_folder():
        raise BadInput(f"{offline.SETTING} is set, so nothing can be downloaded.", "Unset it.")
    check_request(project, request)
    with locked(folder / ".lock", str(folder)):
        forks = [_save_source(view, view.own_line_name(request.line_name), folder) for view in views]
        target = resolve_target(project, request)
        _save_toolchains(project, target, forks, folder)
        _save_wheels(views, target, forks, folder)


def _save_source(project: Project, line_name: str, folder: Path) -> Fork:
    fork = make_fork(project, line_name)
    fork.whole_tree()
    whole_tree(fork.base, fork.base.commit, {})  # the checks and --unpatched need upstream's own pins
    commits = [fork.base.commit, fork.require_commit(), *fork.submodules.values()]
    save_source(fork.repo, commits, folder / offline.SOURCES / f"{line_name}.tar")
    return fork


def _save_toolchains(project: Project, target: BuildTarget, forks: Sequence[Fork], folder: Path) -> None:
    provider, toolchain, top = (
        provider_of(project, target.toolchain.name),
        target.toolchain,
        home("toolchains"),
    )
    for fork in forks:
        if isinstance(fork.line, CompanionLine):
            provider.extended(toolchain, fork.line.packages)  # inside the toolchain's folder
    used = [
        *toolchain.folders(),
        *(provider.without_rocm(toolchain).folders() if target.ships_runtime else ()),
    ]
    for name in sorted({each.relative_to(top).parts[0] for each in used if each.is_relative_to(top)}):
        say(f"Saving toolchain {name}")
        offline.pack(top / name, folder / offline.TOOLCHAINS / f"{name}.tar")


def _save_wheels(views: Sequence[Project], target: BuildTarget, forks: Sequence[Fork], folder: Path) -> None:
    """Each list that pip will be given is resolved on its own, since they may need different versions."""
    toolchain = target.toolchain
    to_build, of_torch = _ask_the_back_end(forks[0], target)
    of_torch += [*target.requirements, *(toolchain.sdk.requirements(target.archs) if toolchain.sdk else ())]
    lists = [to_build]
    for view, fork in zip(views, forks, strict=True):
        to_run = of_torch
        if isinstance(line := fork.line, CompanionLine):
            # Its setup.py imports torch, so only what is written down can be known.
            stated = _pyproject(fork)
            lists.append(["build", *stated.build_requirements, *line.build_requirements, *of_torch])
            to_run = [*of_torch, *line.requirements, *stated.dependencies]
        lists += [[*to_run, *suite.requirements] for suite in view.config.suites.values()]
    say("Saving the Python packages")
    ours = set(map(canonicalize_name, views[0].packages))
    python, glibc = toolchain.python_version(), toolchain.glibc_version()
    for wanted in dict.fromkeys(map(frozenset, lists)):
        needed = [each for each in map(Requirement, wanted) if canonicalize_name(each.name) not in ours]
        download_wheels(python, needed, glibc, folder / offline.WHEELS / target.python)


def _ask_the_back_end(fork: Fork, target: BuildTarget) -> tuple[list[str], list[str]]:
    """What the build installs, and what its wheel will require. Nothing is compiled."""
    workspace = Workspace.of(target).aside("download")
    with workspace.held(), ExitStack() as stack:
        stack.callback(shutil.rmtree, workspace.folder, ignore_errors=True)
        workspace.check_out(fork.repo, fork.whole_tree(), fork.require_commit())
        backend, answer = backend_for(workspace), workspace.folder / "metadata"
        answer.mkdir(exist_ok=True)
        command: Command = [backend.command[0], "-I", "-c", _PREPARE_METADATA, answer]
        if "setuptools" in _pyproject(fork).backend:
            # PyTorch's setup.py compiles everything before it answers that hook.
            command = [backend.command[0], "setup.py", "egg_info", "--egg-base", answer]
        if (asked := workspace.run(command, workspace.tree, backend.env, lambda _: None)).code:
            raise Failed(
                f"The build back end cannot say what the wheel requires:\n{asked.tail}", "Mend that."
            )
        installed = distributions(
            path=list(map(str, workspace.folder.glob("environment/lib/*/site-packages")))
        )
        return [f"{each.name}=={each.version}" for each in installed], list(map(str, requirements_of(answer)))


def _pyproject(fork: Fork) -> Pyproject:
    return read_pyproject(fork.repo.read(f"{fork.commit}:pyproject.toml") or b"")
