"""Reading what a compiler printed: functions, the lines that matter, and loops that never end."""

import re
from collections.abc import Iterator, Mapping

from pipeline.project.checks import Compile

_FUNCTION = {
    "ir": re.compile(r'^define [^@\n]*@"?([^("\n]+)[^\n]*\{\n(.*?)^\}', re.MULTILINE | re.DOTALL),
    "isa": re.compile(r"^([A-Za-z_][\w.$]*):[^\n]*@\1\n(.*?)^\.Lfunc_end", re.MULTILINE | re.DOTALL),
}
_LINES_OF_EVIDENCE = 4


def examine(listing: str, wanted: Compile) -> tuple[list[str], list[str]]:
    """The faults, and the lines that show them or their absence."""
    if wanted.look_at == "symbols":
        parts = {"the object": listing}
    else:
        found = _FUNCTION[wanted.look_at].findall(listing)
        parts = {name: body for name, body in found if re.search(wanted.function, name)}
        if not parts:
            raise LookupError(f"the code has no function that matches {wanted.function or '.*'!r}")
        if not wanted.function and not wanted.loops_end:
            parts = {"the code": "\n".join(parts.values())}
    results = {name: _examine_part(name, text, wanted) for name, text in parts.items()}
    # Many instances of one template say the same, so one is shown: a faulty one where there is any.
    name, (_, evidence) = max(results.items(), key=lambda item: len(item[1][0]))
    faults = [fault for found, _ in results.values() for fault in found]
    others = f" (one of {len(parts)})" if len(parts) > 1 else ""
    return faults, [f"{name}{others}:", *(f"  {line.strip()[:160]}" for line in evidence)]


def _examine_part(name: str, text: str, wanted: Compile) -> tuple[list[str], list[str]]:
    lines = [line for line in text.splitlines() if not line.lstrip().startswith((";", "#"))]
    faults, evidence = [], []
    for patterns, must_match in ((wanted.has, True), (wanted.lacks, False)):
        for pattern in patterns:
            matching = [line for line in lines if re.search(pattern, line)]
            evidence += matching[:_LINES_OF_EVIDENCE]
            if bool(matching) != must_match:
                faults.append(f"{name} {'lacks' if must_match else 'has'} {pattern}")
    if wanted.loops_end:
        blocks = _blocks(text)
        if endless := _endless(blocks):
            faults.append(f"{name} has a loop without an exit")
        evidence.append(f"no path returns from {len(endless)} blocks" if endless else "each loop has an exit")
        evidence += _ends(blocks, endless or [label for label in blocks if _closes_a_loop(label, blocks)])
    return faults, evidence


def _blocks(body: str) -> dict[str, str]:
    pieces = re.split(r"(?m)^([\w.$-]+):.*\n", body)
    return {"(entry)": pieces[0], **dict(zip(pieces[1::2], pieces[2::2], strict=True))}


def _successors(block: str) -> set[str]:
    return set(re.findall(r"label %([\w.$-]+)", block))


def _endless(blocks: Mapping[str, str]) -> list[str]:
    """The blocks from which no path leaves the function."""
    successors = {label: _successors(block) for label, block in blocks.items()}
    leaving = {label for label, following in successors.items() if not following}
    while more := {label for label in blocks.keys() - leaving if successors[label] & leaving}:
        leaving |= more
    return [label for label in blocks if label not in leaving]


def _closes_a_loop(label: str, blocks: Mapping[str, str]) -> bool:
    return "!llvm.loop" in blocks[label] or label in _successors(blocks[label])


def _ends(blocks: Mapping[str, str], labels: list[str]) -> Iterator[str]:
    for label in labels[-_LINES_OF_EVIDENCE:]:
        yield f"block %{label} ends with: {blocks[label].strip().splitlines()[-1].strip()}"
