"""Entering a root with bubblewrap. Its mounts live in a namespace of their own, so none is left behind."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from pipeline.support.errors import MachineLacks
from pipeline.support.process import run
from pipeline.toolchain.interface import Access

_KERNEL_FOLDERS = {"/proc": "--proc", "/dev": "--dev", "/tmp": "--tmpfs"}
_PACKAGE_CACHE = "/var/cache/apt/archives"
_GPU_DEVICES = ("/dev/kfd", "/dev/dri")
_NETWORK_FILES = ("/etc/resolv.conf", "/etc/hosts")
_HOST_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
CERTIFICATES = "/tmp/host-certificates.crt"
HOSTS = "127.0.0.1 localhost\n::1 localhost\n"


def for_work(root: Path, access: Access, overlay: Path | None = None) -> list[str]:
    """The root read-only, with the files of `overlay` in place of its own of the same name."""
    words = [*_isolation(), "--hostname", "localhost", "--unshare-uts"]
    words += [] if access.network else ["--unshare-net"]  # it then has only a loopback of its own
    cwd, writable = access.cwd, access.writable
    shared = dict.fromkeys(map(Path, ("/sys", *(_NETWORK_FILES if access.network else ()))), "--ro-bind-try")
    shared |= dict.fromkeys(map(Path, _GPU_DEVICES), "--dev-bind-try")
    shared |= {path.absolute(): "--ro-bind" for path in access.readable}
    if cwd and not any(cwd.absolute().is_relative_to(path.absolute()) for path in writable):
        shared[cwd.absolute()] = "--ro-bind"
    shared |= {path.absolute(): "--bind" for path in writable}
    words += _own_files(root, Path("/"), [*shared, *map(Path, _KERNEL_FOLDERS)])
    words += [*(_laid_over(root, overlay) if overlay else []), *_kernel_folders()]
    for path in sorted(shared):  # outer folders first, or they would hide the inner ones
        words += [shared[path], str(path), str(path)]
    return [*words, "--chdir", str(cwd.absolute() if cwd else "/"), "--"]


def _own_files(root: Path, folder: Path, taken: Sequence[Path]) -> Iterator[str]:
    """A read-only folder has no room for a mount, so one that gets any is put together entry by entry."""
    for entry in sorted((root / folder.relative_to("/")).iterdir()):
        if (inside := folder / entry.name) in taken:
            continue
        if entry.is_symlink():
            yield from ("--symlink", os.readlink(entry), str(inside))
        elif any(path.is_relative_to(inside) for path in taken):
            yield from _own_files(root, inside, taken)
        else:
            yield from ("--ro-bind", str(entry), str(inside))


def _laid_over(root: Path, overlay: Path) -> list[str]:
    """One mount a file, since mounting a whole overlay needs a newer bubblewrap than Ubuntu 24.04 has."""
    names = (file.relative_to(overlay) for file in sorted(overlay.rglob("*")) if _is_regular(file))
    replaced = (name for name in names if _is_regular(root / name))
    return [word for name in replaced for word in ("--ro-bind", str(overlay / name), f"/{name}")]


def _is_regular(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def for_installing(root: Path, package_cache: Path, mirror: str) -> list[str]:
    """The root writable and on the network, as its own root user."""
    words = [*_isolation(), "--bind", str(root), "/", *_kernel_folders()]
    words += ["--bind", str(package_cache), _PACKAGE_CACHE, "--chdir", _PACKAGE_CACHE]
    words += ["--ro-bind-try", _HOST_CERTIFICATES, CERTIFICATES]
    local_mirror = [mirror.removeprefix("file:")] if mirror.startswith("file:") else []
    for path in (*_NETWORK_FILES, *local_mirror):
        words += ["--ro-bind-try", path, path]
    if os.geteuid() == 0:
        return [*words, "--"]
    # A user's namespace holds one id, so packages that give files to a system group need fakeroot.
    return [*words, "--unshare-user", "--uid", "0", "--gid", "0", "--", "fakeroot"]


def require_usable() -> None:
    finished = run(
        [*_isolation(), "--unshare-net", "--ro-bind", "/", "/", "--proc", "/proc", "true"], check=False
    )
    if finished.code:
        advice = "Allow user namespaces (in Docker: --privileged)"
        if _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1":  # as on Ubuntu 24.04
            switch = f"kernel.{_APPARMOR_SWITCH.name}"
            advice = f"Give bwrap an AppArmor profile with `userns`, or run `sudo sysctl {switch}=0`"
        raise MachineLacks(
            f"bubblewrap cannot make a sandbox here: {finished.tail}",
            f"{advice}. Or install ROCm and use `--toolchain host`.",
        )


def _isolation() -> list[str]:
    return [shutil.which("bwrap") or "bwrap", "--die-with-parent", "--unshare-pid", "--unshare-ipc"]


def _kernel_folders() -> list[str]:
    return [word for folder, option in _KERNEL_FOLDERS.items() for word in (option, folder)]
