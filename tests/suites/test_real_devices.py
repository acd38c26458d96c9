"""A real Slurm on loopback, and the real emulator. Each test skips without its programs."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.helpers import CHECKOUT, torchfork, write_files
from tests.suites.test_command import own, project, source, torch_wheel
from tests.suites.test_devices import WITH_GPUS, with_device

pytestmark = pytest.mark.e2e

SLURM_CONF = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
ReturnToService=2
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 Gres=gpu:2
PartitionName=gpus Nodes=ALL Default=YES
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(is_ready):
    deadline = time.monotonic() + 120
    while not is_ready():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def slurm(monkeypatch):
    """One node with two GPUs, for which any character devices can stand."""
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "srun"))):
        pytest.skip("needs Debian's slurmctld, slurmd and slurm-client")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(*words):
            server = stack.enter_context(subprocess.Popen(words))
            stack.callback(server.terminate)

        host, ports = socket.gethostname().partition(".")[0], (free_port(), free_port())
        files = {
            "slurm.conf": SLURM_CONF.format(host=host, ports=ports, user=getpass.getuser(), folder=folder),
            "gres.conf": "Name=gpu File=/dev/zero\nName=gpu File=/dev/full\n",
            "munge.key": os.urandom(128),
        }
        write_files(folder, files)
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        names = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start(
            "munged", "-F", "--force", *(f"--{option}={folder}/munge.{end}" for option, end in names.items())
        )
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: subprocess.run(["sinfo", "-ho%t"], capture_output=True).stdout == b"idle\n")
        yield


def test_a_suite_runs_on_the_gpus_that_slurm_allots(slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHFORK_HOME", str(tmp_path / "home"))
    tests = source(
        fine="pass", crashes="os.abort()", later="self.assertEqual(os.environ['NCCL_DEBUG'], 'WARN')"
    )
    project({"two": own("m", gpus=2)}, m=tests)
    wheel = torch_wheel(WITH_GPUS)

    def on(prefix):
        with_device(prefix=prefix)
        return torchfork("test", wheel, "--device", "d", "--json", env={"NCCL_DEBUG": "WARN"})

    [suite] = on("srun --ntasks=1 --gpus=2").json["suites"]
    assert (len(suite["gpus"]), suite["counts"]["passed"]) == (2, 2)
    assert [each["message"].partition(" in ")[0] for each in suite["failures"]] == [
        "Crash: killed by SIGABRT"
    ]
    assert "torch sees 1" in on("srun --ntasks=1 --gpus=1").json["suites"][0]["reason"]
    refused = on("srun --partition=none")
    assert refused.code == 4 and "partition" in refused.json["error"]["message"]


def test_the_fused_sgd_kernel_hangs_on_the_base_and_ends_on_the_fork():
    if not (os.environ.get("TORCHFORK_ROCJITSU") or shutil.which("rocjitsu")):
        pytest.skip("needs rocjitsu")
    words = ["--set", "fused-sgd-host-wait", "--device", "emulated-mi300x", "--json"]
    checks = {check["name"]: check for check in torchfork("verify", *words, cwd=CHECKOUT).json["checks"]}
    assert (checks["kernel-ends"]["conclusion"], checks["kernel-ends"]["emulated"]) == ("works", True)
