"""Comparing two objects function by function, for the host and for each GPU."""

import re
from collections import Counter
from pathlib import Path

from pipeline.toolchain import Toolchain
from pipeline.wheel.bundles import read_bundles

# Addresses, and the numbers of local labels and strings, depend on the order in which code was emitted.
_INCIDENTAL = re.compile(
    r"^\s*[0-9a-f]{16}:|#.*|<.*>|\.L[\w.]+|[+-]0x[0-9a-f]+$|\.(text|rodata|bss|data)[\w.]*"
)


def compare(toolchain: Toolchain, first: Path, second: Path) -> Counter[str]:
    before, after = (_functions(toolchain, file) for file in (first, second))
    verdicts: Counter[str] = Counter()
    for name in before.keys() | after.keys():
        if name not in before or name not in after:
            verdicts["only first" if name in before else "only second"] += 1
        elif before[name] == after[name] or _normalised(before[name]) == _normalised(after[name]):
            verdicts["same"] += 1
        else:
            verdicts["different"] += 1
    return verdicts


def _functions(toolchain: Toolchain, file: Path) -> dict[str, str]:
    ask = [f"{toolchain.env['ROCM_PATH']}/bin/hipconfig", "--hipclangpath"]
    llvm = toolchain.env.get("HIP_CLANG_PATH") or toolchain.run(ask).output.strip()

    def run(tool: str, *arguments: str | Path) -> str:
        return toolchain.run([f"{llvm}/{tool}", *arguments], writable=[file.parent]).output

    objects = {"host": file}
    if ".hip_fatbin" in run("llvm-objdump", "--section-headers", file):
        fat = file.with_suffix(".fatbin")
        run("llvm-objcopy", "-O", "binary", "--only-section=.hip_fatbin", file, fat)
        with fat.open("rb") as content:
            targets = [
                str(each)
                for bundle in read_bundles(content, 0, fat.stat().st_size)
                for each in bundle.targets
            ]
        for target in targets:
            objects[target] = file.with_suffix(f".{target}")
            wanted = f"--targets=hipv4-amdgcn-amd-amdhsa--{target}"
            run(
                "clang-offload-bundler",
                "--unbundle",
                "--type=o",
                wanted,
                f"--input={fat}",
                f"--output={objects[target]}",
            )
    functions = {}
    for side, path in objects.items():
        listing = run("llvm-objdump", "-dr", "--no-leading-addr", "--no-show-raw-insn", path)
        pieces = re.split(r"(?m)^<(.+)>:\n", re.sub(r"//.*|Disassembly of.*", "", listing))
        for name, body in zip(pieces[1::2], pieces[2::2], strict=True):
            functions[f"{side} {name}"] = body
    return functions


def _normalised(body: str) -> str:
    lines = [" ".join(_INCIDENTAL.sub("", line).split()) for line in body.splitlines()]
    text = "\n".join(
        line for line in lines if line and not re.match(r"nop|int3|s_nop|s_code_end|\.\.\.", line)
    )
    text = re.sub(r"(?m)^(j\w+|callq?) 0x\w+", r"\1", text)
    return re.sub(r"(?m)(s_getpc_b64.*\ns_add_u32 \S+ \S+) \S+", r"\1", text)  # the distance to data
