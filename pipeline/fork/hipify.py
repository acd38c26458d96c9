"""The tree's own hipify, always on a clean copy: a second run over its output would change it again."""

import json
import os
import re
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from pipeline.patching.changes import Change
from pipeline.support.console import say
from pipeline.support.derived import Trace, derive
from pipeline.support.errors import BadInput
from pipeline.support.files import sha256_of
from pipeline.support.git import Repository
from pipeline.support.process import run

SCRIPT = "tools/amd_build/build_amd.py"
_RUNNER = Path(__file__).with_name("hipify_runner.py")


def hipify(repo: Repository, commit: str) -> str:
    if repo.read(f"{commit}:{SCRIPT}") is None:
        raise BadInput(f"This source has no {SCRIPT}.", "Check that the line's source is a PyTorch tree.")
    return derive(repo, commit, "Hipify", _run_script, sha256_of(Path(__file__)), sha256_of(_RUNNER))


def _run_script(tree: Path, left_out: Collection[str]) -> Trace | None:
    say("Running hipify on what has changed" if left_out else "Running hipify")
    env = {"PATH": os.environ.get("PATH", os.defpath), "PYTHONUTF8": "1", "PYTHONHASHSEED": "0"}
    if "LD_LIBRARY_PATH" in os.environ:  # some Pythons need it to start
        env["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
    env["HIP_PATH"] = os.devnull  # or a file under /opt/rocm decides whether it converts kernel launches
    trace, unwanted = tree.with_name("trace.json"), tree.with_name("left-out.json")
    unwanted.write_text(json.dumps(list(left_out)))
    run([sys.executable, "-BP", _RUNNER, trace, unwanted, SCRIPT], cwd=tree, env=env, title="hipify")
    found = json.loads(trace.read_bytes())
    return found and Trace(**found)


def late_edits(repo: Repository, hipified: str, changes: Sequence[Change]) -> dict[str, str]:
    """By change: an edit to a CUDA file that no longer reaches the HIP copy, which is what gets compiled."""
    listing = repo.text("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", f"{hipified}^", hipified)
    copies = {neutral_path(path): path for path in listing.split("\0")}
    found: dict[str, str] = {}
    for change in changes:
        touched = {path for file in change.files for path in (file.old_path, file.new_path) if path}
        for path in sorted(touched):
            if (copy := copies.get(neutral_path(path), path)) not in touched:
                found.setdefault(
                    change.name, f"edits {path} after hipify, so its HIP copy {copy} would not change"
                )
    return found


def neutral_path(path: str) -> str:
    """What a CUDA file's path and its copy's have in common. Hipify renames, or adds `hip/` or `_hip`."""
    path = re.sub(r"(^|/)(cuda|hip)(?=/)|_(cuda|hip)(?=\.)", "", path)
    return re.sub(r"\.cu$", ".hip", path).replace("cuda", "hip").replace("CUDA", "HIP").replace("THC", "THH")
