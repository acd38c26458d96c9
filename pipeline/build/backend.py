"""The PEP 517 command for a tree, whether it builds with setuptools or with scikit-build-core."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pipeline.build.target import TorchWheel
from pipeline.build.workspace import Workspace
from pipeline.support.console import say
from pipeline.support.errors import BadInput, Failed, MachineLacks
from pipeline.support.files import key_of, sha256_of, write_atomically
from pipeline.support.process import Command
from pipeline.toolchain import Toolchain
from pipeline.wheel.archive import with_runtime

_UNZIPPED = Path(__file__).with_name("unzipped.py")
_ASK_THE_BACKEND = """
import build, json, sys
json.dump(sorted(build.ProjectBuilder(".").get_requires_for_build("wheel")), open(sys.argv[1], "w"))
"""


@dataclass(frozen=True)
class Backend:
    command: tuple[str, ...]  # it starts with the Python; add the output folder
    env: dict[str, str]


class Pyproject(NamedTuple):
    backend: str
    build_requirements: list[str]
    dependencies: list[str]


def backend_for(workspace: Workspace) -> Backend:
    file = workspace.tree / "pyproject.toml"
    name, requirements, _ = read_pyproject(file.read_bytes() if file.exists() else b"")
    target, toolchain = workspace.target, workspace.target.toolchain
    python, env = toolchain.python, {**target.settings, "NINJA_STATUS": "[%f/%t] "}
    options = []
    if name.startswith("scikit_build_core") and not target.torch:
        options += [
            f"-Cbuild-dir={workspace.build_folder}",
            f"-Ccmake.define.CMAKE_PROJECT_INCLUDE={workspace.hook}",
        ]
        env["SKBUILD_NINJA_MAKE_FALLBACK"] = "false"  # progress, timing and `verify --compile` need ninja
    else:
        env |= workspace.tool_settings()
    stated = ["build", *requirements, *target.build_requirements]
    if missing := stated if target.torch else toolchain.missing_build_requirements(name, stated):
        venv = workspace.folder / "environment"
        python, env["PATH"] = str(venv / "bin/python"), f"{venv}/bin:{toolchain.environment(env)['PATH']}"
        _install_stated(toolchain, venv, missing, target.torch)
        _install_asked_for(workspace, venv, env)
    # An isolated environment would lie at a new path on each run, and so recompile everything. -I keeps
    # the tree's own build/ folder from being taken for the module of that name.
    front_end = (python, "-I", "-u", "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check")
    command = (*front_end, *options, "--outdir")
    if name.startswith("setuptools.build_meta") and workspace.accelerate and not target.torch:
        write_atomically(script := workspace.hook.with_name(_UNZIPPED.name), _UNZIPPED.read_bytes())
        command = (python, str(script), name, *command)
    return Backend(command, env | {"PYTHONUNBUFFERED": "1"})


def read_pyproject(content: bytes) -> Pyproject:
    try:
        stated = tomllib.loads(content.decode())
    except ValueError as error:
        raise BadInput(
            f"The fork's pyproject.toml is damaged: {error}.", "Correct the patch that edits it."
        ) from error
    system = stated.get("build-system", {})
    return Pyproject(
        system.get("build-backend", "setuptools.build_meta"),
        system.get("requires", ["setuptools", "wheel"]),
        stated.get("project", {}).get("dependencies", []),
    )


def _install_stated(
    toolchain: Toolchain, venv: Path, requirements: Sequence[str], torch: TorchWheel | None
) -> None:
    stamp = venv / key_of(requirements, toolchain.python, toolchain.key, torch and torch.identity.sha256)
    if not stamp.exists():
        say("Installing the build's requirements")
        toolchain.create_venv(venv)
        _install(toolchain, venv, requirements, torch)
        if torch and len(with_runtime(torch.path)) == 1:
            toolchain.let_load_rocm(venv)
        write_atomically(stamp, "")


def _install_asked_for(workspace: Workspace, venv: Path, env: Mapping[str, str]) -> None:
    """scikit-build-core asks for CMake and ninja only where those on the PATH will not do."""
    scripts = [workspace.tree / name for name in ("pyproject.toml", "setup.py", "CMakeLists.txt")]
    stamp, answer = venv / key_of([sha256_of(file) for file in scripts if file.exists()]), venv / "asked.json"
    if not stamp.exists():
        command: Command = [venv / "bin/python", "-I", "-c", _ASK_THE_BACKEND, answer]
        if (asked := workspace.run(command, workspace.tree, env, lambda _: None)).code:
            raise Failed(
                f"The build back end cannot say what it requires:\n{asked.tail}",
                f"The full log is {workspace.log}. Mend the cause and run the same command.",
            )
        if requirements := json.loads(answer.read_bytes()):
            _install(workspace.target.toolchain, venv, requirements, workspace.target.torch)
        write_atomically(stamp, "")


def _install(toolchain: Toolchain, venv: Path, requirements: Sequence[str], torch: TorchWheel | None) -> None:
    """With the torch wheel each time, or a requirement on torch would bring another."""
    if (
        installed := toolchain.pip_install(venv, requirements, with_runtime(torch.path) if torch else [])
    ).code:
        raise MachineLacks(
            f"pip could not install the build's requirements:\n{installed.tail}",
            "Check the network and pip's configuration, then run the same command again.",
        )
