import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from functools import partial

from pipeline.build.doctor import examine, finding, gpu_finding
from pipeline.build.target import choose_archs
from pipeline.cli.outcome import Outcome
from pipeline.project.loading import Project
from pipeline.support.console import table
from pipeline.support.errors import MachineLacks
from pipeline.toolchain import provider_of
from pipeline.toolchain.devices import device_of
from pipeline.toolchain.host import HostToolchain


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--line", help="the line that you want to build (default: fork.yaml's default_line)")
    parser.add_argument("--toolchain", help="default: the line's")
    parser.add_argument(
        "--profile", default="release", help="the profile to ask memory for (default: release)"
    )
    parser.add_argument("--arch", action="append", default=[], help="say what ROCm lacks for it; repeatable")


def run(arguments: Namespace) -> Outcome:
    project = Project.current()
    line = project.line(project.line_name(arguments.line))
    chosen = arguments.toolchain or line.toolchain
    findings = examine(line, provider_of(project, chosen), project.profile(arguments.profile))
    toolchains = {name: provider_of(project, name).find() for name in project.config.toolchains}
    archs = choose_archs(arguments.arch, line)
    if arguments.arch or toolchains.get(chosen):
        findings += [gpu_finding(toolchains.get(chosen), arch) for arch in archs]
    rocm = {name: found.rocm_version if found else None for name, found in toolchains.items()}

    rows = [["ok" if each.ok else "LACKS", each.name, f"{each.detail} {each.next_step}"] for each in findings]
    others = [[name, f"ROCm {version}" if version else "not installed"] for name, version in rocm.items()]
    toolchain = toolchains.get(chosen) or HostToolchain("host", sys.executable)
    devices = [
        finding(name, partial(device_of(project, name).describe, toolchain))
        for name in project.config.devices
    ]
    states = [[each.name, f"{each.detail} {each.next_step}"] for each in devices]
    ok = all(each.ok for each in findings)
    return Outcome(
        {
            "ok": ok,
            "findings": [asdict(each) for each in findings],
            "toolchains": rocm,
            "devices": [asdict(each) for each in devices],
        },
        f"{table(rows)}\n\nToolchains:\n{table(others, indent='  ')}"
        + (f"\n\nDevices:\n{table(states, indent='  ')}" if devices else ""),
        0 if ok else MachineLacks.exit_code,
    )
