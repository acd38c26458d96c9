"""One kernel's instructions before and after, side by side."""

import re
from itertools import zip_longest

from pipeline.patching.land.diff import edits
from pipeline.support.console import printable, table
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.folders import scratch_folder
from pipeline.toolchain import Toolchain
from pipeline.wheel.code_object import Kernel
from pipeline.wheel.kernels import Comparison, Files, code_object_of

_MOST_SHOWN = 4  # one kernel, for a few GPUs
_INSTRUCTION = re.compile(r"^\s+(\S.*?)\s*// ([0-9A-F]+):", re.MULTILINE)


def side_by_side(kernels: Comparison, wanted: str, toolchain: Toolchain) -> str:
    """`wanted` is an id or a part of a name, and may end in @ARCH."""
    text, _, arch = wanted.partition("@")
    found = [
        each
        for each in kernels.changes
        if (text == each.id or text in each.name or text in each.symbol) and arch in ("", each.arch)
    ]
    if not 0 < len(found) <= _MOST_SHOWN:
        raise BadInput(
            f"{wanted!r} fits {len(found)} of the kernels that differ.",
            "Give one of the ids that the command shows without --kernel, as ID or ID@ARCH.",
        )
    parts = []
    for change in found:
        pairs = zip(kernels.files, kernels.pairs[change], strict=True)
        old, new = (_instructions(files, kernel, toolchain) if kernel else [] for files, kernel in pairs)
        parts += [f"{change.arch}: {change.name}", _columns(old, new)]
    return printable("\n".join(parts))


def _instructions(files: Files, kernel: Kernel, toolchain: Toolchain) -> list[str]:
    code, lines = code_object_of(files, kernel), []
    rocm = toolchain.env.get("HIP_CLANG_PATH") or f"{toolchain.env.get('ROCM_PATH', '/opt/rocm')}/llvm/bin"
    if not (program := toolchain.which(f"{rocm}/llvm-objdump") or toolchain.which("llvm-objdump")):
        raise MachineLacks("--kernel needs llvm-objdump.", "Install LLVM, or provision the line's toolchain.")
    with scratch_folder("instructions") as folder:
        (folder / "code").write_bytes(code.code)
        for number, piece in enumerate(code.functions_of(kernel.symbol)):
            span = [f"--start-address={piece.start}", f"--stop-address={piece.start + len(piece.content)}"]
            command = [program, "-d", f"--mcpu={kernel.arch.partition(':')[0]}", *span, "code"]
            listing = toolchain.run(command, cwd=folder, check=False)
            if listing.code or "not a recognized processor" in listing.output:
                raise MachineLacks(
                    f"{program} cannot read code for {kernel.arch}.",
                    "Give --toolchain, or put a later LLVM on the PATH.",
                )
            masked = {place for _, places in code.references.values() for place, _ in places}
            lines += ["(a function that it calls)"] * bool(number)
            for text, address in _INSTRUCTION.findall(listing.output):
                lines.append(f"{text.rpartition(' ')[0]} ADDRESS" if int(address, 16) + 4 in masked else text)
    return lines


def _columns(old: list[str], new: list[str]) -> str:
    rows, position = [], 0
    for edit in edits(old, new):
        rows += [[line, " ", line] for line in old[position : edit.start]]
        pairs = zip_longest(old[edit.start : edit.end], new[edit.new_start : edit.new_end], fillvalue="")
        rows += [[left, "|" if left and right else "<" if left else ">", right] for left, right in pairs]
        position = edit.end
    return table(rows + [[line, " ", line] for line in old[position:]], "  ")
