"""A container image. skopeo fetches it and umoci unpacks it, so it needs neither a daemon nor root."""

import json
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec

from pipeline.project.document import Section
from pipeline.project.fork_yaml import IMAGE_REFERENCE, Package
from pipeline.support import debian, offline, process
from pipeline.support.console import say
from pipeline.support.errors import MachineLacks
from pipeline.support.files import key_of, locked, write_atomically, write_json
from pipeline.support.folders import home
from pipeline.toolchain import sandbox
from pipeline.toolchain.installed_rocm import with_rocm
from pipeline.toolchain.interface import Provider, Toolchain
from pipeline.toolchain.pythons import portable_python
from pipeline.toolchain.sandboxed import SandboxedToolchain

_TOOLS = ("skopeo", "umoci")
_LOOPBACK = re.compile(r"(localhost|127\.\d+\.\d+\.\d+)(:\d+)?/")  # as for Docker, these need no TLS
_OF_A_CONTAINER = ("HOME", "TERM")


class _Manifest(Section, frozen=True):
    """Written last: an image without one is unfinished."""

    format: Literal[1]
    digest: str
    env: dict[str, str]


class ImageToolchain(SandboxedToolchain):
    def with_python(self, wanted: str | None) -> Toolchain:
        """One of the image's own, if it has that."""
        names = ["python3"]
        if wanted:
            tag = "cp" + wanted.replace(".", "")
            names = [f"python{wanted}", f"/opt/python/{tag}-{tag}/bin/python", wanted]  # as in manylinux
        if own := next(filter(None, map(self.which, names)), None):
            return replace(self, python=own)
        if not wanted:
            raise MachineLacks(f"Toolchain {self.name} has no python3.", "Choose one with --python.")
        program, prefix = portable_python(wanted)
        return replace(self, python=str(program), python_folders=(prefix,))


@dataclass(frozen=True)
class ImageProvider(Provider):
    brings_rocm = True

    @property
    def folder(self) -> Path:
        return home("toolchains", f"{self.name}-{key_of(self.spec.image)[:8]}")

    def find(self) -> Toolchain | None:
        try:
            return with_rocm(self._unpacked(), self.spec) if self._manifest.exists() else None
        except MachineLacks:
            return None

    def require(self) -> Toolchain:
        self._provide()
        return with_rocm(self._unpacked(), self.spec)

    def require_for_tests(self, python: str | None) -> Toolchain:
        self._provide()
        return self._unpacked().with_python(python)  # a user's system has no hipconfig

    def diagnose(self) -> str:
        is_at_hand = self._manifest.exists() or offline.offline_folder()
        missing = debian.installable_packages("bwrap", *(() if is_at_hand else _TOOLS))
        if shutil.which("bwrap"):
            sandbox.require_usable()
        if self._manifest.exists() and not missing:
            return f"ROCm {self.require().rocm_version} in {self.folder}"
        after = f", after installing {', '.join(missing)}" if missing else ""
        return f"the first build fetches {self.spec.image}{after}"

    @property
    def _manifest(self) -> Path:
        return self.folder / "image.json"

    def _provide(self) -> None:
        debian.require_programs("bwrap")
        sandbox.require_usable()
        if not self._manifest.exists():
            with locked(home("locks", "provision"), "the toolchains"):
                if not self._manifest.exists() and not offline.restore_toolchain(self._manifest):
                    self._provision()

    def _unpacked(self) -> Toolchain:
        manifest = msgspec.json.decode(self._manifest.read_bytes(), type=_Manifest)
        name, tag, _ = self._reference()
        package = Package(name, tag.lstrip(":"), manifest.digest.removeprefix("sha256:"))
        env, root = {**manifest.env, **self.spec.env}, self.folder / "bundle/rootfs"
        return ImageToolchain(self.name, "python3", env=env, packages=(package,), root=root)

    def _reference(self) -> tuple[str, str, str]:
        parts = IMAGE_REFERENCE.fullmatch(self.spec.image)
        assert parts, "fork.yaml was checked"
        return parts["name"], parts["tag"] or "", parts["digest"] or ""

    def _provision(self) -> None:
        debian.require_programs(*_TOOLS)
        name, tag, digest = self._reference()
        if not digest:
            digest = self._skopeo("inspect", "--no-tags", "--format={{.Digest}}", f"docker://{name}{tag}")
            say(f"For the same image on every machine, write `image: {name}{tag}@{digest}`")
        say(f"Fetching image {name}@{digest}")
        self._open_up()
        shutil.rmtree(self.folder / "bundle", ignore_errors=True)
        self._skopeo("copy", f"docker://{name}@{digest}", "oci:layers:image")
        self._run("umoci", "unpack", "--rootless", "--image", "layers:image", "bundle")
        self._open_up()
        shutil.rmtree(self.folder / "layers")
        hosts = self.folder / "bundle/rootfs/etc/hosts"  # a container engine would supply it
        if not hosts.parent.is_symlink():
            hosts.unlink(missing_ok=True)
            write_atomically(hosts, sandbox.HOSTS)
        settings = json.loads((self.folder / "bundle/config.json").read_bytes())["process"]["env"]
        env = {key: value for key, _, value in (each.partition("=") for each in settings)}
        kept = {key: value for key, value in env.items() if key not in _OF_A_CONTAINER}
        write_json(self._manifest, _Manifest(1, digest, kept))

    def _open_up(self) -> None:
        """Images have read-only folders, which no user but root could delete again."""
        if (self.folder / "bundle").exists():
            self._run("chmod", "-R", "u+rwX", "bundle")

    def _skopeo(self, command: str, *arguments: str) -> str:
        without_tls = "--src-tls-verify=false" if command == "copy" else "--tls-verify=false"
        options = [without_tls] if _LOOPBACK.match(self._reference()[0]) else []
        return self._run("skopeo", command, "--retry-times=2", *options, *arguments).split()[-1]

    def _run(self, *command: str) -> str:
        self.folder.mkdir(parents=True, exist_ok=True)
        finished = process.run(command, cwd=self.folder, check=False)
        if process.DISK_FULL.lower() in finished.output.lower():
            raise process.disk_full()
        if finished.code:
            raise MachineLacks(
                f"{command[0]} failed for image {self.spec.image}:\n{finished.tail}",
                "Check its name, the network and `skopeo login`, then run the same command again.",
            )
        return finished.output
