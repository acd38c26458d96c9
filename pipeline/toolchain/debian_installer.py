"""Filling a Debian root. Each step can be repeated, so an interrupted run goes on where it stopped."""

import os
import re
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.project.fork_yaml import DebianRoot, Package, PackageLock, PackageStep
from pipeline.support import debian
from pipeline.support.console import say, status_line, warn
from pipeline.support.errors import MachineLacks
from pipeline.support.files import sha256_of, write_atomically
from pipeline.support.folders import home
from pipeline.support.process import DISK_FULL, Finished, disk_full, run
from pipeline.support.versions import dotted_number
from pipeline.toolchain import debian_versions, sandbox

TEST_OVERLAY = "var/lib/torchfork/for-tests"  # no compiler or linker looks there

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")
_UNPACK = 'dpkg-deb --fsys-tarfile "$0" | tar -x --no-same-owner --keep-directory-symlink -C "$@"'


@dataclass(frozen=True)
class Installer:
    folder: Path
    recipe: DebianRoot
    lock: PackageLock
    mirror: str

    @property
    def root(self) -> Path:
        return self.folder / "root"

    @property
    def cache(self) -> Path:
        return home("downloads", "debs")

    def provision(self, rocm: str) -> tuple[Package, ...]:
        """Every package that the compiler and the linker can see."""
        (self.cache / "partial").mkdir(parents=True, exist_ok=True)
        if not self.root.exists():
            self._bootstrap()
        self._inside("dpkg", "--configure", "--pending")  # in case the last run was cut off
        self._update_lists()
        debian.require_fetched(self._apt("install", "--fix-broken"), "an unfinished installation")
        locked = self.lock.packages
        coming = [each for step in self.recipe.install for each in self._plan(step)]
        coming += [(each.name, each.version) for each in locked]
        debian_versions.require_rocm_version(coming, rocm)
        groups = (self.recipe.unpack, self.recipe.headers, self.recipe.for_tests)
        of_rocm, whole, headers, for_tests = self.fetch_locked(locked), *map(self._fetch_steps, groups)
        for step in self.recipe.install:
            say(f"Installing {len(step.packages)} packages from {step.suite or self.recipe.suite}")
            debian.require_fetched(self._apt(*_install(step)), "the toolchain's packages")
        installed = self._installed_packages()
        replaced = self._purge_replaced(installed, {each.name for each in locked})
        unpacked = [
            *self._unpack([*of_rocm, *whole], "/"),
            *self._unpack(headers, "/", "./usr/include"),
        ]
        (self.root / TEST_OVERLAY).mkdir(parents=True, exist_ok=True)
        self._unpack(for_tests, f"/{TEST_OVERLAY}")
        debian.require_fetched(self._inside("ldconfig"), "the list of libraries")
        return (*(each for each in installed if each.name not in replaced), *unpacked)

    def extend(self, original: Path, packages: Sequence[str]) -> tuple[Package, ...]:
        """Make the root a copy of `original` with more packages, and return those."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.root.mkdir(parents=True)
        (self.cache / "partial").mkdir(parents=True, exist_ok=True)
        # The gigabytes under /usr are hard links, which is safe since dpkg never writes into a file there.
        for entry in original.iterdir():
            run(["cp", "--archive", *(["--link"] if entry.name == "usr" else []), entry, self.root])
        self._configure_apt(set())
        debian.require_fetched(self._apt("update", "--error-on=any"), "the package lists")
        # Purging the older ROCm left apt unwilling to install. It plans as for an empty system instead.
        plan = self._plan(PackageStep(tuple(packages)), "-oDir::State::status=/dev/null")
        listing = self._inside("dpkg-query", "--show", "--showformat=${Package}\n", whole=True).output
        there = {*listing.split(), *(each.name for each in self.lock.packages)} - set(packages)
        files = self._download([f"{name}={version}" for name, version in plan if name not in there])
        if files:
            debian.require_fetched(self._inside("dpkg", "--install", *files), ", ".join(packages))
        return tuple(map(self._package_in, files))

    def delete_locked_downloads(self) -> None:
        """They are gigabytes, and the root holds their files."""
        for package in self.lock.packages:
            for file in self.cache.glob(f"{package.name}_{dotted_number(package.version)}*"):
                file.unlink()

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
        (draft / "etc/hosts").write_text(sandbox.HOSTS)
        draft.rename(self.root)
        tarball.unlink()

    def _update_lists(self) -> None:
        """Only the suites of what is not locked must be there."""
        needed = {step.suite for step in self.recipe.install if step.suite}
        for suite, names in self.recipe.unpacked_by_suite.items():
            if set(names) - {each.name for each in self.lock.suites.get(suite, ())}:
                needed.add(suite)
        self._configure_apt(needed)
        debian.require_fetched(self._apt("update", "--error-on=any"), "the package lists")
        if self.lock.packages or self.lock.suites:
            moving = debian_versions.ROCM_SUITES if self.lock.packages else ()
            self._configure_apt({*needed, *self.lock.suites, *moving})
            # Many mirrors leave out experimental, and the packages may have moved on from there anyway.
            if (updated := self._apt("update", "--error-on=any")).code:
                warn(f"the mirror does not serve every suite:\n{_errors_of(updated)}")

    def _configure_apt(self, suites: set[str]) -> None:
        others = sorted(suites - {self.recipe.suite})
        sources = [f"deb {self.mirror} {suite} main\n" for suite in [self.recipe.suite, *others]]
        pins = [f"Package: *\nPin: release {suite}\nPin-Priority: 100\n\n" for suite in others]
        write_atomically(self.root / "etc/apt/sources.list", "".join(sources))
        write_atomically(self.root / "etc/apt/preferences.d/torchfork", "".join(pins))
        if shutil.which("apt-config"):
            dump = run(["apt-config", "dump", "Acquire::http::Proxy", "Acquire::https::Proxy"]).output
            write_atomically(self.root / "etc/apt/apt.conf.d/50proxy", dump)

    def _plan(self, step: PackageStep, *options: str) -> list[tuple[str, str]]:
        """The name and version of each package that the step would install."""
        plan = self._apt("--simulate", *options, *_install(step))
        if plan.code:
            raise MachineLacks(
                f"apt cannot install the packages from {step.suite or self.recipe.suite}:\n{plan.tail}",
                "Correct the packages in fork.yaml, or set TORCHFORK_DEBIAN_MIRROR to a "
                "snapshot of Debian in which they fit together.",
            )
        return debian_versions.simulated_packages(plan.output)

    def _fetch_steps(self, steps: Sequence[PackageStep]) -> list[str]:
        """What the lock lacks is taken as its suite has it today."""
        files = []
        for step in steps:
            suite = step.suite or self.recipe.suite
            pinned = {each.name: each for each in self.lock.suites.get(suite, ())}
            files += self.fetch_locked([pinned[name] for name in step.packages if name in pinned])
            files += self._download([f"{name}/{suite}" for name in step.packages if name not in pinned])
        return files

    def fetch_locked(self, locked: Sequence[Package]) -> list[str]:
        """Their files in the cache: from the mirror, else the snapshot archive, else a later rebuild."""
        if not locked:
            return []
        listing = self._inside("apt-cache", "show", "--", *(each.name for each in locked), whole=True)
        offered = debian_versions.offered_packages(listing.output)
        if listed := [f"{each.name}={each.version}" for each in locked if each in offered]:
            self._apt("download", "--", *listed)  # a mirror may list a file that it has dropped
        files = {each: self._in_cache(each) for each in locked}
        if dropped := [each for each in locked if not files[each]]:
            try:
                for each in dropped:
                    files[each] = self._from_snapshots(each)
            except MachineLacks as error:
                warn(error.problem)
        for each in (each for each in dropped if not files[each]):
            other = debian_versions.match_lock(each, offered, self._is_later)
            [files[each]] = self._download([f"{other.name}={other.version}"])
        return list(files.values())

    def _in_cache(self, package: Package) -> str:
        files = self.cache.glob(f"{_file_stem(package.name, package.version)}_*.deb")
        return next((file.name for file in files if sha256_of(file) == package.sha256.lower()), "")

    def _from_snapshots(self, package: Package) -> str:
        from pipeline.support.snapshots import ASK_APT, Snapshots  # it imports requests, which is slow

        snapshots = Snapshots.find(lambda: self._inside(*ASK_APT, whole=True).output)
        architecture = self._inside("dpkg", "--print-architecture", whole=True).output.strip()
        if not (file := snapshots.package(package.name, package.version, architecture, package.sha256)):
            return ""
        return file.replace(
            self.cache / f"{_file_stem(package.name, package.version)}_{architecture}.deb"
        ).name

    def _is_later(self, version: str, other: str) -> bool:
        return self._inside("dpkg", "--compare-versions", version, "gt", other).code == 0

    def _purge_replaced(self, installed: Sequence[Package], locked: Collection[str]) -> list[str]:
        """MPI's packages bring parts of an older ROCm, which the build must not find."""
        has_hip = any(map(debian_versions.HIP_RUNTIME.fullmatch, locked))
        names = [each.name for each in installed]
        older = [
            name for name in names if name in locked or (has_hip and debian_versions.HIP_RUNTIME.match(name))
        ]
        if older:
            debian.require_fetched(self._inside("dpkg", "--purge", "--force-depends", *older), "one ROCm")
        return older

    def _unpack(self, files: Sequence[str], folder: str, *only: str) -> list[Package]:
        """Their files alone: nothing that they depend on comes along, and none of their scripts runs."""
        if files:
            say(f"Unpacking {len(files)} packages")
        for file in files:
            unpacked = self._inside("bash", "-o", "pipefail", "-c", _UNPACK, file, folder, *only)
            debian.require_fetched(unpacked, f"the files of {file}")
        return list(map(self._package_in, files))

    def _download(self, wanted: Sequence[str]) -> list[str]:
        """The names of their files in the cache."""
        if not wanted:
            return []
        # Away from the cache, since apt lists only what it would have to fetch.
        listed = self._inside("env", "--chdir=/tmp", "apt-get", "download", "--print-uris", "--", *wanted)
        debian.require_fetched(listed, "the toolchain's packages")
        debian.require_fetched(self._apt("download", "--", *wanted), "the toolchain's packages")
        return re.findall(r"^'\S+' (\S+\.deb) ", listed.output, re.MULTILINE)

    def _package_in(self, file: str) -> Package:
        name, version, _ = file.replace("%3a", ":").split("_")
        return Package(name, version, sha256_of(self.cache / file))

    def _installed_packages(self) -> tuple[Package, ...]:
        listing = self._inside("dpkg-query", "--show", "--showformat=${Package} ${Version} ${Architecture}\n")
        files = {
            (name, version): self.cache / f"{_file_stem(name, version)}_{architecture}.deb"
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

    def _inside(self, *command: str, whole: bool = False) -> Finished:
        """With `whole`, all the output is returned instead of logged."""
        env = {name: os.environ[name] for name in _PROXY_VARIABLES if name in os.environ}
        env |= {"PATH": "/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C.UTF-8"}
        env["FAKEROOTDONTTRYCHOWN"] = "1"
        with status_line() as show:
            finished = run(
                [*sandbox.for_installing(self.root, self.cache, self.mirror), *command],
                env=env,
                log_file=None if whole else self.folder / "provision.log",
                on_line=lambda line: show(f"  {line.strip()[:76]}"),
                check=False,
            )
        if finished.code and (DISK_FULL in finished.output or "enough free space" in finished.output):
            raise disk_full()
        return finished


def _file_stem(name: str, version: str) -> str:
    return f"{name}_{version.replace(':', '%3a')}"


def _install(step: PackageStep) -> list[str]:
    return ["install", *([f"--target-release={step.suite}"] if step.suite else []), "--", *step.packages]


def _errors_of(finished: Finished) -> str:
    return "\n".join(line for line in finished.output.splitlines() if line.startswith("E: "))
