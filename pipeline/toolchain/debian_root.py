"""A Debian system with ROCm in it, which torchfork provisions in its home folder."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec
from packaging.requirements import Requirement

from pipeline.project.document import Section
from pipeline.project.fork_yaml import NO_LOCK, DebianRoot, Package, PackageLock, PackageStep, ToolchainSpec
from pipeline.support import debian, machine, offline
from pipeline.support.console import say
from pipeline.support.files import key_of, locked, write_atomically, write_json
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


def _packages_in(manifest: Path) -> tuple[Package, ...]:
    return msgspec.json.decode(manifest.read_bytes(), type=_Manifest).packages


@dataclass(frozen=True, kw_only=True)
class DebianToolchain(SandboxedToolchain):
    test_overlay: Path | None

    def missing_build_requirements(self, backend: str, requirements: Sequence[str]) -> Sequence[str]:
        probe = "import sys; __import__(sys.argv[1].partition('.')[0])"
        if not self.python_folders and not self.inspect(self.python, "-c", probe, backend).code:
            return ()  # the root has them as packages of its own
        # With the root's CMake and ninja, every Python gets the same commands, and so shares the cache.
        return [each for each in requirements if Requirement(each).name not in ("cmake", "ninja")]

    def for_tests(self) -> Toolchain:
        """With what ROCm needs to run, which the compiler and the linker must not see."""
        return replace(self, overlay=self.test_overlay)

    def let_load_rocm(self, venv: Path) -> None:
        """Python alone starts under the tests' libc; the compilers that it runs keep the root's."""
        loaders = sorted(self.test_overlay.glob("usr/lib/*/ld-linux*")) if self.test_overlay else []
        if loaders:
            loader = Path("/", loaders[0].relative_to(self.root))
            start = shlex.join([str(loader), "--library-path", str(loader.parent), "--argv0"])
            script = f'#!/bin/sh\nexec {start} "$0" {shlex.quote(self.python)} "$@"\n'
            for program in venv.glob("bin/python*"):
                program.unlink()  # a link to the real one
                write_atomically(program, script)
                program.chmod(0o755)


@dataclass(frozen=True)
class DebianProvider(Provider):
    recipe: DebianRoot
    lock: PackageLock

    brings_rocm = True

    @property
    def folder(self) -> Path:
        """A changed package list gets a new root; a changed mirror or setting does not."""
        recipe = self.recipe
        parts: list[object] = [recipe.install, *recipe.headers, *recipe.unpack, *recipe.for_tests]
        parts += [*self.lock.packages, *self.lock.suites.items()]
        key = key_of((recipe.suite, *msgspec.to_builtins(parts)), self.spec.rocm)
        return home("toolchains", f"{self.name}-{key[:8]}")

    def find(self) -> Toolchain | None:
        manifest, root = self.folder / "packages.json", self.folder / "root"
        if not manifest.exists():
            return None
        packages = _packages_in(manifest)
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
                if not self.find() and not offline.restore_toolchain(self.folder / "packages.json"):
                    self._provision()
        return ready

    def diagnose(self) -> str:
        ready = self.find()
        is_at_hand = ready or offline.offline_folder()
        missing = debian.installable_packages("bwrap", *([] if is_at_hand else ["mmdebstrap"]))
        if shutil.which("bwrap"):
            sandbox.require_usable()
        state = f"ROCm {ready.rocm_version} in {self.folder}" if ready else "the first build provisions it"
        return state + (f", after installing {', '.join(missing)}" if missing else "")

    def disk_gb_to_provision(self) -> float:
        return 0 if self.find() else max(0, self.recipe.disk_gb - machine.disk_used(self.folder) / machine.GB)

    def without_rocm(self, toolchain: Toolchain) -> Toolchain:
        assert isinstance(toolchain, DebianToolchain)
        bare = bare_root(self.recipe.suite, self.recipe.mirror)
        return replace(toolchain, root=bare.root, env={}, overlay=None, test_overlay=None)

    def extended(self, toolchain: Toolchain, packages: Sequence[str]) -> Toolchain:
        """In a copy of the root, so that a companion's libraries never make torch compile again."""
        assert isinstance(toolchain, DebianToolchain)
        if not packages:
            return toolchain
        folder = self.folder / "extended" / key_of(sorted(packages))[:8]
        manifest = folder / "packages.json"
        with locked(home("locks", "provision"), "the package cache"):
            if not manifest.exists() and not offline.restore_toolchain(manifest):
                say(f"Adding {', '.join(packages)} to a copy of toolchain {self.name}")
                added = self._installer(folder).extend(toolchain.root, packages)
                write_json(manifest, _Manifest(1, added))
        return replace(
            toolchain,
            root=folder / "root",
            test_overlay=toolchain.test_overlay and folder / "root" / TEST_OVERLAY,
            packages=(*toolchain.packages, *_packages_in(manifest)),
        )

    def _installer(self, folder: Path) -> Installer:
        return Installer(folder, self.recipe, self.lock, debian.find_mirror(self.recipe.mirror))

    def _provision(self) -> None:
        folder = self.folder
        machine.require_disk(folder, self.disk_gb_to_provision(), f"toolchain {self.name}")
        say(f"Provisioning toolchain {self.name} (log: {folder / 'provision.log'})")
        installer = self._installer(folder)
        manifest = _Manifest(1, installer.provision(self.spec.rocm))
        write_json(folder / "packages.json", manifest)
        installer.delete_locked_downloads()


def bare_root(suite: str, mirror: str = "") -> DebianToolchain:
    """That Debian with Python and nothing else."""
    recipe = DebianRoot(suite, (PackageStep(("python3",)),), mirror=mirror, disk_gb=1)
    bare = DebianProvider(f"{suite}-with-python", ToolchainSpec(recipe), recipe, NO_LOCK).require()
    assert isinstance(bare, DebianToolchain)
    return bare
