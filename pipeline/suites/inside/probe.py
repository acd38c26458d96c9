"""Write what the installed torch can do on this machine to the JSON file named on the command line."""

from __future__ import annotations

import importlib
import json
import sys
from pathlib import Path


def main(answer: Path) -> None:
    torch = importlib.import_module("torch")
    distributed = importlib.import_module("torch.distributed")
    features = []
    if distributed.is_available():
        backends = {"gloo": distributed.is_gloo_available(), "nccl": distributed.is_nccl_available()}
        features = ["distributed", *(name for name, available in backends.items() if available)]
    gpus = []
    for number in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        gpu = torch.cuda.get_device_properties(number)
        gpus.append(getattr(gpu, "gcnArchName", "") if torch.version.hip else f"sm_{gpu.major}{gpu.minor}")
    answer.write_text(json.dumps({"features": features, "gpus": gpus}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
