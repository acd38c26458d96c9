"""The longest shard plus the last build, beside a build from nothing on one machine.

The runs take turns on this machine, each with an empty build folder and an empty local cache. Only the
server, which must start empty, joins them. Finished runs are remembered, so the same command goes on after a
break.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from typing import Any

from rebuild_speed import home_elsewhere, print_differences

from pipeline.build.tools import REMOTE_CACHE
from pipeline.support.files import key_of, write_json
from pipeline.support.folders import home


def timed_build(folder: Path, title: str, options: list[str], server: str) -> dict[str, Any]:
    """Its seconds, and the checksum of each file in its wheel."""
    record, machine = folder / f"{key_of(title)}.json", folder / "machine"
    if not record.exists():
        shutil.rmtree(machine, ignore_errors=True)
        home_elsewhere(machine)
        env = {"TORCHFORK_HOME": str(machine), "CCACHE_DIR": str(machine / "cache"), REMOTE_CACHE: server}
        command = [sys.executable, "-m", "pipeline", "build", "--json", *options]
        started = time.perf_counter()
        ran = subprocess.run(command, env=os.environ | env, stdout=subprocess.PIPE, text=True)
        seconds, files = time.perf_counter() - started, {}
        if ran.returncode:
            sys.exit(f"{title} failed.\n{ran.stdout}")
        [printed] = json.loads(ran.stdout)["results"]
        if path := printed.get("wheel"):
            with zipfile.ZipFile(path) as wheel:
                files = {member.filename: member.CRC for member in wheel.infolist()}
        write_json(record, printed | {"seconds": seconds, "files": files})
    result: dict[str, Any] = json.loads(record.read_bytes())
    print(f"{title}: {result['seconds']:.0f} s")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", help="an empty cache server, such as redis://127.0.0.1")
    parser.add_argument("--shards", type=int, default=8)
    parser.add_argument("--line", default="")
    parser.add_argument("--arch", default="")
    arguments = parser.parse_args()
    count, server, line = (
        arguments.shards,
        arguments.server,
        ["--line", arguments.line, "--arch", arguments.arch],
    )
    folder = home("tmp", f"shards-{key_of(count, server, line, Path.cwd())}")
    shards = [
        timed_build(folder, f"shard {number}", [*line, "--shard", f"{number}/{count}"], server)["seconds"]
        for number in range(1, count + 1)
    ]
    last = timed_build(folder, "the last build", line, server)
    alone = timed_build(folder, "one machine", line, "")
    print(
        f"{count} shards take {(max(shards) + last['seconds']) / alone['seconds']:.2f} of one machine's time"
    )
    print_differences(alone["files"], last["files"])
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
