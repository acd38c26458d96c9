"""Making a Debian root. Each step can be repeated, so an interrupted run goes on where it stopped."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from packaging.version import Version

from pipeline import debian, machine
from pipeline.config.document import Section
from pipeline.config.fork import DebianRoot, PackageStep, ToolchainSpec
from pipeline.console import say, status_line
from pipeline.errors import MachineLacks
from pipeline.files import key_of, locked, sha256_of, write_atomically
from pipeline.home import home
from pipeline.process import DISK_FULL, Finished, disk_full, run
from pipeline.toolchain import sandbox
from pipeline.toolchain.model import Package, Toolchain, major_minor

_HIP_RUNTIME = r"libamdhip64-\d+"
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


class _Manifest(Section, frozen=True):
    """Written last: a root without one is unfinished."""

    format: Literal[1]
    packages: tuple[Package, ...]


def provisioned_root(name: str, spec: ToolchainSpec) -> Toolchain | None:
    folder = _folder(name, spec)
    if not (folder / "packages.json").exists():
        return None
    packages = msgspec.json.decode((folder / "packages.json").read_bytes(), type=_Manifest).packages
    version = _newest(each.version for each in packages if re.fullmatch(_HIP_RUNTIME, each.name))
    env = {"ROCM_PATH": "/usr", "HIP_PATH": "/usr", **spec.env}
    return Toolchain(name, "/usr/bin/python3", version, folder / "root", env, packages)


def provision_root(name: str, spec: ToolchainSpec, recipe: DebianRoot) -> Toolchain:
    debian.require_programs("bwrap")
    sandbox.require_usable()
    folder = _folder(name, spec)
    while not (ready := provisioned_root(name, spec)):
        # One lock for all roots, since they share the downloaded packages.
        with locked(home("locks", "provision"), "the package cache"):
            if not provisioned_root(name, spec):
                machine.require_disk(folder, recipe.disk_gb, f"toolchain {name}", already_there=[folder])
                say(f"Provisioning toolchain {name} (log: {folder / 'provision.log'})")
                _Installer(folder, recipe, debian.find_mirror(recipe.mirror)).provision(spec.rocm)
    return ready


def _folder(name: str, spec: ToolchainSpec) -> Path:
    """A changed package list gets a new root; a changed mirror or setting does not."""
    root = spec.debian
    recipe = root and (root.suite, *msgspec.to_builtins([root.install, *root.headers]))
    return home("toolchains", f"{name}-{key_of(recipe, spec.rocm)[:8]}")


def _newest(debian_versions: Iterable[str]) -> str:
    """Other packages, MPI's among them, may pull in an older HIP runtime beside the one we ask for."""
    upstream = (found[0] for version in debian_versions if (found := re.search(r"\d+(\.\d+)+", version)))
    return max(upstream, key=Version, default="")


def require_rocm_version(simulation: str, wanted: str) -> None:
    """Refuse, before the download, an installation that apt says would bring another ROCm."""
    coming = _newest(re.findall(rf"^Inst {_HIP_RUNTIME} (?:\[\S+\] )?\((\S+)", simulation, re.MULTILINE))
    if coming and wanted and major_minor(coming) != wanted:
        raise MachineLacks(
            f"This toolchain needs ROCm {wanted}, but the Debian mirror now has {coming}.",
            f"Set TORCHFORK_DEBIAN_MIRROR to a snapshot of Debian from when it had {wanted}, "
            "or add a toolchain for the new version to fork.yaml.",
        )


@dataclass(frozen=True)
class _Installer:
    folder: Path
    recipe: DebianRoot
    mirror: str

    @property
    def root(self) -> Path:
        return self.folder / "root"

    @property
    def cache(self) -> Path:
        return home("downloads", "debs")

    def provision(self, rocm: str) -> None:
        (self.cache / "partial").mkdir(parents=True, exist_ok=True)
        if not self.root.exists():
            self._bootstrap()
        self._configure_apt()
        self._inside("dpkg", "--configure", "--pending")  # in case the last run was cut off
        debian.require_fetched(self._apt("update", "--error-on=any"), "the package lists")
        debian.require_fetched(self._apt("install", "--fix-broken"), "an unfinished installation")
        plans = [self._apt("--simulate", *_install(step)).output for step in self.recipe.install]
        require_rocm_version("".join(plans), rocm)
        for step in self.recipe.install:
            say(f"Installing {len(step.packages)} packages from {step.suite or self.recipe.suite}")
            debian.require_fetched(self._apt(*_install(step)), "the toolchain's packages")
        headers = [package for step in self.recipe.headers for package in self._unpack_headers(step)]
        manifest = msgspec.json.encode(_Manifest(1, (*self._installed_packages(), *headers)))
        write_atomically(self.folder / "packages.json", msgspec.json.format(manifest))

    def _bootstrap(self) -> None:
        """Through a tarball, so that the files belong to the user whichever mode mmdebstrap chose."""
        debian.require_programs("mmdebstrap")
        tarball, draft = self.folder / "base.tar", self.folder / "root.draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        options = ['--aptopt={} "{}"'.format(*option.split("=")) for option in debian.APT_OPTIONS]
        options += ["--variant=apt", "--include=fakeroot,netbase", f"--keyring={debian.KEYRING}"]
        source = f"deb {self.mirror} {self.recipe.suite} main"
        command = ["mmdebstrap", *options, self.recipe.suite, str(tarball), source]
        finished = run(command, log_file=self.folder / "provision.log", check=False)
        debian.require_fetched(finished, f"Debian {self.recipe.suite}")
        run(["tar", "-xf", tarball, "-C", draft, "--no-same-owner", "--exclude=./dev/*"])
        (draft / "etc/hosts").write_text("127.0.0.1 localhost\n::1 localhost\n")
        draft.rename(self.root)
        tarball.unlink()

    def _configure_apt(self) -> None:
        steps = (*self.recipe.install, *self.recipe.headers)
        others = sorted({step.suite for step in steps if step.suite} - {self.recipe.suite})
        sources = [f"deb {self.mirror} {suite} main\n" for suite in [self.recipe.suite, *others]]
        pins = [f"Package: *\nPin: release {suite}\nPin-Priority: 100\n\n" for suite in others]
        write_atomically(self.root / "etc/apt/sources.list", "".join(sources))
        write_atomically(self.root / "etc/apt/preferences.d/torchfork", "".join(pins))
        if shutil.which("apt-config"):
            dump = run(["apt-config", "dump", "Acquire::http::Proxy", "Acquire::https::Proxy"]).output
            write_atomically(self.root / "etc/apt/apt.conf.d/50proxy", dump)

    def _unpack_headers(self, step: PackageStep) -> Iterator[Package]:
        wanted = [f"{package}/{step.suite or self.recipe.suite}" for package in step.packages]
        # Away from the cache, since apt lists only what it would have to fetch.
        listed = self._inside("env", "--chdir=/tmp", "apt-get", "download", "--print-uris", "--", *wanted)
        debian.require_fetched(listed, "the toolchain's headers")
        debian.require_fetched(self._apt("download", "--", *wanted), "the toolchain's headers")
        for file in re.findall(r"^'\S+' (\S+\.deb) ", listed.output, re.MULTILINE):
            unpack = 'dpkg-deb --fsys-tarfile "$0" | tar -x -C / --no-same-owner ./usr/include'
            debian.require_fetched(self._inside("sh", "-c", unpack, file), f"the headers in {file}")
            name, version, _ = file.replace("%3a", ":").split("_")
            yield Package(name, version, sha256_of(self.cache / file))

    def _installed_packages(self) -> tuple[Package, ...]:
        listing = self._inside("dpkg-query", "--show", "--showformat=${Package} ${Version} ${Architecture}\n")
        files = {
            (name, version): self.cache / f"{name}_{version.replace(':', '%3a')}_{architecture}.deb"
            for name, version, architecture in map(str.split, listing.output.splitlines())
        }
        if from_bootstrap := ["=".join(package) for package, file in files.items() if not file.exists()]:
            fetched = self._apt("install", "--reinstall", "--download-only", *from_bootstrap)
            debian.require_fetched(fetched, "the base system's packages")
        return tuple(Package(name, version, sha256_of(file)) for (name, version), file in files.items())

    def _apt(self, *arguments: str) -> Finished:
        options = [
            *debian.APT_OPTIONS,
            f"Acquire::https::CaInfo={sandbox.CERTIFICATES}",
            "APT::Sandbox::User=root",
            "Dpkg::Use-Pty=0",
            "Dpkg::Options::=--force-unsafe-io",
        ]
        flags = ["--yes", "--quiet", "--no-install-recommends", *(f"-o{option}" for option in options)]
        return self._inside("apt-get", *flags, *arguments)

    def _inside(self, *command: str) -> Finished:
        env = {name: os.environ[name] for name in _PROXY_VARIABLES if name in os.environ}
        env |= {"PATH": "/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C.UTF-8"}
        env["FAKEROOTDONTTRYCHOWN"] = "1"
        with status_line() as show:
            finished = run(
                [*sandbox.for_installing(self.root, self.cache, self.mirror), *command],
                env=env,
                log_file=self.folder / "provision.log",
                on_line=lambda line: show(f"  {line.strip()[:76]}"),
                check=False,
            )
        if finished.code and (DISK_FULL in finished.output or "enough free space" in finished.output):
            raise disk_full()
        return finished


def _install(step: PackageStep) -> list[str]:
    return ["install", *([f"--target-release={step.suite}"] if step.suite else []), "--", *step.packages]
