"""Read ROCM_BLOCKLIST as Python reads it, so that a missing comma fuses entries here too."""

import ast
import re
import sys
from pathlib import Path

# The last two ran only because of missing commas. Adding the commas would switch them off.
MUST_RUN = re.compile(r"c10d|nccl|_shard/checkpoint/|test_sharding_spec")


def blocklist() -> list[str]:
    for statement in ast.parse(Path("test/run_test.py").read_bytes()).body:
        match statement:
            case ast.Assign([ast.Name("ROCM_BLOCKLIST")], value):
                return list(ast.literal_eval(value))
    print("test/run_test.py has no ROCM_BLOCKLIST")
    sys.exit(77)


entries = blocklist()
missing = [entry for entry in entries if not Path(f"test/{entry}.py").is_file()]
blocked = [entry for entry in entries if MUST_RUN.search(entry) and entry not in missing]
for entry in missing:
    print(f"no such suite: {entry}")
for entry in blocked:
    print(f"switched off: {entry}")
print(f"of {len(entries)} entries, {len(missing)} name no suite and {len(blocked)} block one that must run")
sys.exit(1 if missing or blocked else 0)
