"""A Debian system with ROCm in it, which torchfork provisions in its home folder."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec
from packaging.requirements import Requirement

from pipeline.project.document import Section
from pipeline.project.fork_yaml import DebianRoot, Package
from pipeline.support import debian, machine
from pipeline.support.console import say
from pipeline.support.files import key_of, locked, write_json
from pipeline.support.folders import home
from pipeline.toolchain import sandbox
from pipeline.toolchain.debian_installer import TEST_OVERLAY, Installer
from pipeline.toolchain.debian_versions import rocm_version_of
from pipeline.toolchain.interface import Provider, Toolchain
from pipeline.toolchain.sandboxed import SandboxedToolchain


class _Manifest(Section, frozen=True):
    """Written last: a root without one is unfinished."""

    format: Literal[1]
    packages: tuple[Package, ...]


@dataclass(frozen=True, kw_only=True)
class DebianToolchain(SandboxedToolchain):
    test_overlay: Path | None

    def missing_build_requirements(self, backend: str, requirements: Sequence[str]) -> Sequence[str]:
        probe = "import sys; print(__import__(sys.argv[1].partition('.')[0]))"
        if not self.python_folders and self.ask(self.python, "-c", probe, backend):
            return ()  # the root has them as packages of its own
        # With the root's CMake and ninja, every Python gets the same commands, and so shares the cache.
        return [each for each in requirements if Requirement(each).name not in ("cmake", "ninja")]

    def for_tests(self) -> Toolchain:
        """With what ROCm needs to run, which the compiler and the linker must not see."""
        return replace(self, overlay=self.test_overlay)


@dataclass(frozen=True)
class DebianProvider(Provider):
    recipe: DebianRoot
    lock: tuple[Package, ...]

    brings_rocm = True

    @property
    def folder(self) -> Path:
        """A changed package list gets a new root; a changed mirror or setting does not."""
        recipe = self.recipe
        parts = [recipe.install, *recipe.headers, *recipe.unpack, *recipe.for_tests, *self.lock]
        key = key_of((recipe.suite, *msgspec.to_builtins(parts)), self.spec.rocm)
        return home("toolchains", f"{self.name}-{key[:8]}")

    def find(self) -> Toolchain | None:
        manifest, root = self.folder / "packages.json", self.folder / "root"
        if not manifest.exists():
            return None
        packages = msgspec.json.decode(manifest.read_bytes(), type=_Manifest).packages
        version = rocm_version_of((each.name, each.version) for each in packages)
        env = {"ROCM_PATH": "/usr", "HIP_PATH": "/usr", **self.spec.env}
        overlay = root / TEST_OVERLAY if self.recipe.for_tests else None
        return DebianToolchain(
            self.name, "/usr/bin/python3", version, env, packages, root=root, test_overlay=overlay
        )

    def require(self) -> Toolchain:
        debian.require_programs("bwrap")
        sandbox.require_usable()
        while not (ready := self.find()):
            # One lock for all roots, since they share the downloaded packages.
            with locked(home("locks", "provision"), "the package cache"):
                if not self.find():
                    self._provision()
        return ready

    def diagnose(self) -> str:
        ready = self.find()
        missing = debian.installable_packages("bwrap", *([] if ready else ["mmdebstrap"]))
        if shutil.which("bwrap"):
            sandbox.require_usable()
        state = f"ROCm {ready.rocm_version} in {self.folder}" if ready else "the first build provisions it"
        return state + (f", after installing {', '.join(missing)}" if missing else "")

    def disk_gb_to_provision(self) -> float:
        return 0 if self.find() else max(0, self.recipe.disk_gb - machine.disk_used(self.folder) / machine.GB)

    def _provision(self) -> None:
        folder = self.folder
        machine.require_disk(folder, self.disk_gb_to_provision(), f"toolchain {self.name}")
        say(f"Provisioning toolchain {self.name} (log: {folder / 'provision.log'})")
        installer = Installer(folder, self.recipe, self.lock, debian.find_mirror(self.recipe.mirror))
        manifest = _Manifest(1, installer.provision(self.spec.rocm))
        write_json(folder / "packages.json", manifest)
        installer.delete_locked_downloads()
