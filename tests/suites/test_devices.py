"""`test --device`, with stand-ins for a scheduler and for the emulator."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from pipeline.project.loading import Project
from pipeline.suites.results import stored_results
from pipeline.support.files import sha256_of
from tests.helpers import command_line, torchfork, write_files
from tests.suites.test_command import offline, own, project, run, source, torch_wheel  # noqa: F401

# As many GPUs as the device has made visible.
WITH_GPUS = """
import os
cuda = SimpleNamespace(
    is_available=lambda: "ROCR_VISIBLE_DEVICES" in os.environ,
    device_count=lambda: len(os.environ["ROCR_VISIBLE_DEVICES"].split(",")),
    get_device_properties=lambda number: SimpleNamespace(gcnArchName="gfx90a"),
)
"""
ROCJITSU = f"""#!{sys.executable}
import json, os, signal, socket, sys
if sys.argv[1] == "--version":
    sys.exit(print("rocjitsu 9.9"))
topology = json.load(open(sys.argv[3]))
if sys.argv[1] == "--daemon":
    with open(__file__ + ".log", "a") as log:
        print(os.getpid(), os.environ["ROCJITSU_RUNTIME_DIR"], json.dumps(topology), file=log)
    socket.socket(socket.AF_UNIX).bind(os.environ["ROCJITSU_RUNTIME_DIR"] + "/daemon.sock")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # as when a kernel does not end
    signal.pause()
os.environ["ROCR_VISIBLE_DEVICES"] = ",".join(map(str, range(topology["vm"]["gpu"]["num_gpus"])))
os.execvp(sys.argv[5], sys.argv[5:])
"""
SIZES = {"num_shader_engines": 4, "num_shader_arrays_per_engine": 1, "num_cu_per_sh": 3, "simd_per_cu": 4}
MODEL = {
    "vm": {"gpu": {"device": SIZES}},
    "topology": {
        "root": {"children": [{"name": "xcd[0:8]", "children": [{"name": "se[0:4]"}, {"name": "cu[0:3]"}]}]},
        "links": [
            {"pattern": "xcd[a].se[b].cu[c]", "for_ranges": [{"var_name": v, "end": 3} for v in "abc"]}
        ],
    },
}


def with_device(**spec):
    config = yaml.safe_load(Path("fork.yaml").read_text())
    Path("fork.yaml").write_text(yaml.safe_dump(config | {"devices": {"d": spec}}, sort_keys=False))


@pytest.fixture
def emulator(monkeypatch):
    write_files("emulator", {"bin/rocjitsu": ROCJITSU, "share/rocjitsu/configs/m.json": json.dumps(MODEL)})
    Path("emulator/bin/rocjitsu").chmod(0o755)
    monkeypatch.delenv("TORCHFORK_ROCJITSU", raising=False)
    return {"model": "m", "gpus": 2, "program": "emulator/bin/rocjitsu"}


def test_a_prefix_gives_its_gpus_and_only_the_runtimes_settings_pass(run, monkeypatch):  # noqa: F811
    monkeypatch.setenv("NCCL_DEBUG", "it's $HOME; `id`")
    monkeypatch.setenv("STRAY", "1")
    seen = "[os.environ.get(name) for name in ('NCCL_DEBUG', 'HSA_A', 'STRAY')]"
    project(
        {"gpu": own("m", gpus=2)},
        m=source(env=f"self.assertEqual({seen}, [{os.environ['NCCL_DEBUG']!r}, '1', None])"),
    )
    # Like ssh, it joins the words and starts elsewhere.
    with_device(
        prefix="""sh\N{NO-BREAK SPACE}-c 'cd /; ROCR_VISIBLE_DEVICES=2,3 sh -c "$*"' prefix""",
        env={"HSA_A": "1"},
    )
    code, _, suites = run(torch_wheel(WITH_GPUS), "--device", "d")
    assert (code, suites["gpu"]["gpus"], suites["gpu"]["device"]) == (0, ["gfx90a"] * 2, "d")
    assert suites["gpu"]["settings"] == {"HSA_A": "1", "NCCL_DEBUG": os.environ["NCCL_DEBUG"]}
    assert suites["gpu"]["emulated"] is False


@pytest.mark.parametrize(
    "prefix", [["sh", "-c", "echo no such partition; exit 1"], ["true"], ["no-such-srun"]]
)
def test_a_prefix_that_starts_nothing_is_not_the_wheels_fault(run, prefix):  # noqa: F811
    project({"gpu": own("m", gpus=1)}, m=source(a="pass"))
    with_device(prefix=prefix)
    wheel = torch_wheel(WITH_GPUS)
    code, result, _ = run(wheel, "--device", "d")
    assert code == 4 and prefix[0] in result["error"]["message"]
    assert stored_results(Project.current(), sha256_of(wheel)) == []


def test_an_emulated_run_says_so_and_leaves_nothing_behind(run, emulator):  # noqa: F811
    tests = source(fine="pass", hangs="__import__('time').sleep(600)", big_a="self.fail()", big_b="pass")
    project(
        {"gpu": own("m", gpus=2, timeout=2), "cpu": own("cpu")},
        m=tests,
        cpu=source(a="assert not torch.cuda.is_available()"),
    )
    with_device(
        emulator=emulator, slowness=2, leave_out=[{"tests": ["*big*"], "but": ["*_b"], "reason": "slow"}]
    )
    known = [{"test": "m.T::test_hangs", "reason": "the emulator's", "devices": ["d"], "error": "after 4 s"}]
    Path("suites/known-failures.yaml").write_text(yaml.safe_dump({"format": 1, "failures": known}))
    wheel = torch_wheel(WITH_GPUS)
    code, _, suites = run(wheel, "--device", "d")
    gpu = suites["gpu"]
    assert (code, gpu["emulated"], gpu["emulator"], gpu["left_out"]) == (0, True, "rocjitsu 9.9", {"slow": 1})
    assert (gpu["counts"]["passed"], gpu["counts"]["known"], suites["cpu"]["emulated"]) == (2, 1, False)
    [_, stored] = stored_results(Project.current(), sha256_of(wheel))
    assert "gpu on emulated gfx90a (device d, rocjitsu 9.9) passed" in stored.summary()

    servers = [line.split(" ", 2) for line in Path("emulator/bin/rocjitsu.log").read_text().splitlines()]
    for pid, folder, _ in servers:
        assert not Path(folder).exists() and not is_running(pid)
    topology = json.loads(servers[0][2])
    assert topology["vm"]["gpu"]["device"]["simd_count"] == 12
    assert [each["end"] for each in topology["topology"]["links"][0]["for_ranges"]] == [1, 1, 3]
    assert "xcd[0:1]" in servers[0][2] and "se[0:1]" in servers[0][2] and "cu[0:3]" in servers[0][2]


def test_a_test_ends_with_the_emulators_server(run, emulator):  # noqa: F811
    log = str(Path("emulator/bin/rocjitsu.log").resolve())
    fatal = f"os.kill(int(open({log!r}).readlines()[-1].split()[0]), 9); __import__('time').sleep(600)"
    project({"gpu": own("m", gpus=1, timeout=60)}, m=source(a=fatal, b="pass"))
    with_device(emulator=emulator)
    _, _, suites = run(torch_wheel(WITH_GPUS), "--device", "d", "--results", "kept")
    [failure], [report] = suites["gpu"]["failures"], Path("kept").rglob("*.xml")
    assert failure["message"].startswith("Crash") and "rocjitsu's server has ended" in report.read_text()
    assert suites["gpu"]["counts"]["passed"] == 1


def is_running(pid):
    file = Path("/proc", pid, "cmdline")
    return file.exists() and bool(file.read_bytes())


def test_without_the_emulator_the_suite_does_not_run(run, emulator):  # noqa: F811
    project({"gpu": own("m", gpus=1)}, m=source(a="pass"))
    with_device(emulator=emulator | {"program": "nowhere/rocjitsu"})
    code, _, suites = run(torch_wheel(), "--device", "d", "--suite", "gpu")
    assert (code, suites["gpu"]["status"]) == (4, "not-run") and "AMD ships it" in suites["gpu"]["reason"]
    [device] = torchfork("doctor", "--json").json["devices"]
    assert (device["name"], device["ok"]) == ("d", False)
    assert run(torch_wheel(), "--device", "e")[0] == 2


def test_each_test_can_have_a_process_of_its_own(run):  # noqa: F811
    alone = "self.assertNotIn('USED', os.environ); os.environ['USED'] = '1'"
    project({"s": {"tests": [{"file": "m.py", "own_process": True}]}}, m=source(a=alone, b=alone, c=alone))
    assert run(torch_wheel())[2]["s"]["counts"]["passed"] == 3


def test_a_server_that_dies_at_once_is_not_the_wheels_fault(run, emulator):  # noqa: F811
    broken = ROCJITSU.replace("topology = json", "sys.exit('no such model')\ntopology = json")
    Path("emulator/bin/rocjitsu").write_text(broken)
    project({"gpu": own("m", gpus=1)}, m=source(a="pass"))
    with_device(emulator=emulator)
    code, result, _ = run(torch_wheel(WITH_GPUS), "--device", "d")
    assert code == 4 and "server did not start: no such model" in result["error"]["message"]


def test_the_emulators_server_ends_after_kill_9(emulator):
    begun = Path("begun").absolute()
    project(
        {"gpu": own("m", gpus=1)}, m=source(long=f"open({str(begun)!r}, 'w'); __import__('time').sleep(300)")
    )
    with_device(emulator=emulator)
    words = command_line("test", torch_wheel(WITH_GPUS), "--device", "d")
    with subprocess.Popen(words) as running:
        while running.poll() is None and not begun.exists():
            time.sleep(0.05)
        running.kill()
    server = Path("emulator/bin/rocjitsu.log").read_text().splitlines()[-1].split()[0]
    assert begun.exists()
    for _ in range(600):
        try:
            if Path(f"/proc/{server}/stat").read_text().rpartition(")")[2].split()[0] == "Z":
                return
        except OSError:
            return
        time.sleep(0.1)
    pytest.fail("the server still runs")
