"""Write pipeline/build/costs.tsv from the folder of a build that began with an empty cache."""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from pipeline.build.costs import SHIPPED, cost_name, passes
from pipeline.build.timing import recorded_steps
from pipeline.support.files import write_atomically


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="under builds/ in the home folder")
    parser.add_argument("gpus", type=int, help="how many architectures it was built for")
    arguments = parser.parse_args()
    folder, seconds = arguments.folder, defaultdict(list)
    for step in recorded_steps(folder / "tree/build"):
        if step.name.endswith(".o"):
            name = cost_name(step.name)
            seconds[name].append(step.seconds / passes(name, arguments.gpus))
    if not seconds:
        parser.error(f"{folder} holds no compiled tree")
    rows = (f"{name}\t{max(fmean(each), 0.1):.1f}\n" for name, each in sorted(seconds.items()))
    write_atomically(
        SHIPPED, f"# Seconds of one pass in {folder.name}, by benchmarks/record_costs.py\n{''.join(rows)}"
    )


if __name__ == "__main__":
    main()
