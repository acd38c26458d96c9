"""Entering a root with bubblewrap. Its mounts live in a namespace of their own, so none is left behind."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from pipeline.errors import MachineLacks
from pipeline.process import run

_SYSTEM_FOLDERS = ("usr", "etc", "bin", "sbin", "lib", "lib64", "var/lib/dpkg")
_PACKAGE_CACHE = "/var/cache/apt/archives"
_GPU_DEVICES = ("/dev/kfd", "/dev/dri")
_NETWORK_FILES = ("/etc/resolv.conf", "/etc/hosts")
_HOST_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
CERTIFICATES = "/tmp/host-certificates.crt"


def for_work(
    root: Path, cwd: Path | None, readable: Sequence[Path], writable: Sequence[Path], network: bool
) -> list[str]:
    """The root read-only. Without `network` it has only a loopback of its own."""
    words = [
        *_isolation(),
        *([] if network else ["--unshare-net"]),
        "--hostname",
        "localhost",
        "--unshare-uts",
    ]
    for folder in _SYSTEM_FOLDERS:
        path = root / folder
        words += ["--symlink", os.readlink(path)] if path.is_symlink() else ["--ro-bind-try", str(path)]
        words.append(f"/{folder}")
    words += [*_kernel_folders(), "--ro-bind-try", "/sys", "/sys"]
    for file in _NETWORK_FILES if network else ():
        words += ["--ro-bind-try", file, file]
    for device in _GPU_DEVICES:
        words += ["--dev-bind-try", device, device]
    shared = {path.absolute(): "--ro-bind" for path in readable}
    if cwd and not any(cwd.absolute().is_relative_to(path.absolute()) for path in writable):
        shared[cwd.absolute()] = "--ro-bind"
    shared |= {path.absolute(): "--bind" for path in writable}
    for path in sorted(shared):  # outer folders first, or they would hide the inner ones
        words += [shared[path], str(path), str(path)]
    return [*words, "--chdir", str(cwd.absolute() if cwd else "/"), "--"]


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
        raise MachineLacks(
            f"bubblewrap cannot make a sandbox here: {finished.tail}",
            "Allow user namespaces (in Docker: --privileged), or install ROCm and use `--toolchain host`.",
        )


def _isolation() -> list[str]:
    return [shutil.which("bwrap") or "bwrap", "--die-with-parent", "--unshare-pid", "--unshare-ipc"]


def _kernel_folders() -> list[str]:
    return ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
