"""The PEP 517 command for a tree, whether it builds with setuptools or with scikit-build-core."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.build.tools import SETUPTOOLS_OPTIONS
from pipeline.build.workspace import Workspace
from pipeline.support.console import say
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.files import key_of, write_atomically


@dataclass(frozen=True)
class Backend:
    command: tuple[str, ...]  # add the output folder
    env: dict[str, str]


def backend_for(workspace: Workspace) -> Backend:
    name, requirements = _build_system(workspace.tree)
    toolchain = workspace.target.toolchain
    python, env = toolchain.python, {**workspace.target.settings, "NINJA_STATUS": "[%f/%t] "}
    if missing := toolchain.missing_build_requirements(["build", *requirements]):
        python = str(_environment_with(workspace, missing))
        env["PATH"] = f"{Path(python).parent}:{toolchain.environment(env)['PATH']}"
    options = []
    if name.startswith("scikit_build_core"):
        options += [
            f"-Cbuild-dir={workspace.build_folder}",
            f"-Ccmake.define.CMAKE_PROJECT_INCLUDE={workspace.hook}",
        ]
    else:
        env["CMAKE_PROJECT_INCLUDE"] = str(workspace.hook)  # setup.py hands every CMAKE_* on
        env["DIST_EXTRA_CONFIG"] = str(workspace.hook.with_name(SETUPTOOLS_OPTIONS))
    # An isolated environment would lie at a new path on each run, and so recompile everything. -I keeps
    # the tree's own build/ folder from being taken for the module of that name.
    front_end = (python, "-I", "-u", "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check")
    return Backend((*front_end, *options, "--outdir"), env | {"PYTHONUNBUFFERED": "1"})


def _build_system(tree: Path) -> tuple[str, list[str]]:
    file = tree / "pyproject.toml"
    try:
        table = (
            tomllib.loads(file.read_text(encoding="utf-8")).get("build-system", {}) if file.exists() else {}
        )
    except tomllib.TOMLDecodeError as error:
        raise BadInput(
            f"The fork's pyproject.toml is damaged: {error}.", "Correct the patch that edits it."
        ) from error
    return table.get("build-backend", "setuptools.build_meta"), table.get("requires", ["setuptools", "wheel"])


def _environment_with(workspace: Workspace, requirements: Sequence[str]) -> Path:
    folder, toolchain = workspace.folder / "environment", workspace.target.toolchain
    stamp, python = folder / key_of(requirements, toolchain.python), folder / "bin/python"
    if not stamp.exists():
        say("Installing the build's requirements")
        toolchain.create_venv(folder)
        installed = toolchain.pip_install(folder, requirements)
        if installed.code:
            raise MachineLacks(
                f"pip could not install the build's requirements:\n{installed.tail}",
                "Check the network and pip's configuration, then run the same command again.",
            )
        write_atomically(stamp, "")
    return python
