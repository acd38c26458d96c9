"""Where GPU code runs. Nothing outside this folder asks which kind of device it holds."""

from pipeline.project.loading import Project
from pipeline.support.errors import unknown_name
from pipeline.toolchain.devices.emulated import EmulatedDevice
from pipeline.toolchain.devices.local import Device, Job
from pipeline.toolchain.devices.prefixed import PrefixedDevice

__all__ = ["THIS_MACHINE", "Device", "Job", "device_of"]

THIS_MACHINE = Device()


def device_of(project: Project, name: str | None) -> Device:
    if name is None:
        return THIS_MACHINE
    if name not in project.config.devices:
        raise unknown_name("device", name, project.config.devices)
    spec = project.config.devices[name]
    if spec.emulator:
        return EmulatedDevice(name, spec, emulator=spec.emulator, project_root=project.root)
    return PrefixedDevice(name, spec) if spec.prefix_words else Device(name, spec)
