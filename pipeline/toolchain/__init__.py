"""Where commands run and which ROCm they see: the host's, or a provisioned Debian root."""

from pipeline.config.fork import ToolchainSpec
from pipeline.errors import MachineLacks
from pipeline.toolchain.host import host_toolchain
from pipeline.toolchain.model import Package, Toolchain
from pipeline.toolchain.provision import provision_root, provisioned_root

__all__ = ["Package", "Toolchain", "find_toolchain", "require_toolchain"]


def find_toolchain(name: str, spec: ToolchainSpec) -> Toolchain | None:
    """The toolchain if it is ready for use; nothing is installed."""
    try:
        return provisioned_root(name, spec) if spec.debian else host_toolchain(name, spec)
    except MachineLacks:
        return None


def require_toolchain(name: str, spec: ToolchainSpec) -> Toolchain:
    """The toolchain, provisioned first where it is a Debian root that is not there yet."""
    return provision_root(name, spec, spec.debian) if spec.debian else host_toolchain(name, spec)
