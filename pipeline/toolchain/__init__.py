"""Where commands run and which ROCm they see. Nothing outside this folder asks which kind it holds."""

from pipeline.project.loading import Project
from pipeline.toolchain.debian_root import DebianProvider
from pipeline.toolchain.host import HostProvider
from pipeline.toolchain.image import ImageProvider
from pipeline.toolchain.interface import Provider, Toolchain

__all__ = ["Provider", "Toolchain", "provider_of"]


def provider_of(project: Project, name: str) -> Provider:
    spec = project.toolchain(name)
    if spec.debian:
        return DebianProvider(name, spec, spec.debian, project.package_lock(spec))
    return ImageProvider(name, spec) if spec.image else HostProvider(name, spec)
