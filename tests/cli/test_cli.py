import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pipeline import cli
from pipeline.build.target import choose_archs
from pipeline.cli.reference import reference
from pipeline.project.fork_yaml import Line, Source
from pipeline.support import files, machine, process
from tests.helpers import CHECKOUT, commit, torchfork, write_files


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([command, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: torchfork {command}")


def test_the_reference_is_that_of_the_parser():
    assert (CHECKOUT / "docs/commands.md").read_text() == reference() + "\n"
    assert "|  |" not in reference()


def test_an_error_is_one_json_object():
    ran = torchfork("biuld", "--json")
    assert ran.code == 2
    assert "Did you mean 'build'" in ran.json["error"]["next_step"]


def test_main_works_in_a_thread_and_leaves_the_signal_handlers_as_they_were():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(cli.main, ["matrix"]).result() == 0
    for handler in (lambda number, frame: None, signal.SIG_DFL):
        signal.signal(signal.SIGTERM, handler)
        assert cli.main(["matrix"]) == 0
        assert signal.getsignal(signal.SIGTERM) == handler


def test_the_project_is_found_from_a_folder_inside_it():
    line = "{torch: 2.6.0, source: {git: upstream, ref: main}}"
    write_files(Path(), {"fork.yaml": f"format: 1\nlines: {{mine: {line}}}\n", "patches/deep/x": ""})
    commit(Path("upstream"), {"file": "text"})
    for command in ("fork", "verify", "status"):
        assert "mine" in torchfork(command, cwd="patches/deep").stdout
    assert torchfork("report", "--json", cwd="patches/deep").json["report"] == str(
        Path("dist/report.html").absolute()
    )


def test_a_full_disk_is_the_machines_fault_and_loses_nothing(monkeypatch, capsys):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("release.yml").write_text("as it was")
    monkeypatch.setattr(files.os, "fsync", full)
    assert cli.main(["matrix", "--workflow", "release.yml"]) == 4
    assert "The disk is full" in capsys.readouterr().err
    files_left = filter(Path.is_file, Path().iterdir())
    assert [(file.name, file.read_text()) for file in files_left] == [("release.yml", "as it was")]


def test_init_copies_the_project_and_overwrites_nothing():
    write_files(Path(), {".gitignore": "mine", "suites/smoke.py": "mine"})
    assert "would be overwritten: suites/smoke.py" in torchfork("init").stderr
    assert not Path("fork.yaml").exists()
    Path("suites/smoke.py").unlink()
    assert torchfork("init").code == 0
    assert Path(".gitignore").read_text() == "mine\n/dist/\n"
    assert "fine-grain-pcie" in torchfork("status").stdout
    assert torchfork("init").code == 2


def test_clean_deletes_only_what_is_named():
    write_files(Path("home"), dict.fromkeys(("builds/a/x", "builds/b/x", "results/x", "mine/x"), "x"))

    def left():
        return sorted(str(file.parent.relative_to("home")) for file in Path("home").rglob("x"))

    assert "builds/a" in torchfork("clean", "--json").json["bytes"]
    assert torchfork("clean", "mine").code == torchfork("clean", "builds/..").code == 2
    assert torchfork("clean", "builds/a", "--json").json["freed"] > 0
    assert left() == ["builds/b", "mine", "results"]
    torchfork("clean", "--all")
    assert left() == ["mine", "results"]


def is_alive(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and ") Z " not in status.read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_child_outlives_us(number):
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from pipeline.support.process import run, workers\n"
        "with workers(2) as pool:\n"
        "    show = lambda line: print(line, flush=True)\n"
        "    pool.submit(run, ['sh', '-c', 'sleep 600 & echo $!; wait'], on_line=show).result()"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        grandchild = int(parent.stdout.readline())
        os.kill(parent.pid, number)
    for _ in range(600):
        if not is_alive(grandchild):
            return
        time.sleep(0.1)
    pytest.fail("the grandchild is still running")


def test_a_time_out_stops_the_child():
    assert process.run(["sleep", "600"], timeout=0.1, check=False).timed_out


def test_architectures_default_to_the_gpus_present(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "KFD_NODES", tmp_path)
    line = Line("2.6.0", Source(git="upstream", ref="main"), archs=("gfx942", "gfx908"))
    assert choose_archs([]) == ("gfx90a",)
    assert choose_archs([], line) == ("gfx908", "gfx942")
    versions = enumerate((0, 90402, 90402, 110001))
    write_files(
        tmp_path, {f"{node}/properties": f"gfx_target_version {version}\n" for node, version in versions}
    )
    assert choose_archs([], line) == ("gfx1101", "gfx942")
    assert choose_archs(["gfx90a:xnack-;GFX908"]) == ("gfx908", "gfx90a:xnack-")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ("gfx1031", "gfx942")),
        ({"HIP_VISIBLE_DEVICES": "0"}, ("gfx1036",)),
        ({"HIP_VISIBLE_DEVICES": "2,7,1"}, ("gfx942",)),
        ({"HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "1"}, ("gfx1031",)),
        ({"ROCR_VISIBLE_DEVICES": "2,1", "HIP_VISIBLE_DEVICES": "0"}, ("gfx942",)),
        ({"ROCR_VISIBLE_DEVICES": "GPU-000000000000000a"}, ("gfx942",)),
        ({"HIP_VISIBLE_DEVICES": "1", "HSA_OVERRIDE_GFX_VERSION": "10.3.0"}, ("gfx1030",)),
        ({"HIP_VISIBLE_DEVICES": "-1"}, ("gfx90a",)),
    ],
)
def test_the_default_architectures_are_those_that_hip_would_use(monkeypatch, tmp_path, settings, expected):
    monkeypatch.setattr(machine, "KFD_NODES", tmp_path)
    for node, version in {0: 0, 1: 100306, 2: 100301, 10: 90402}.items():
        write_files(tmp_path, {f"{node}/properties": f"gfx_target_version {version}\nunique_id {node}\n"})
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert choose_archs([]) == expected


def test_a_containers_limits_count(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    write_files(tmp_path, {"cpu.max": "50000 100000\n", "memory.max": "3000\n", "memory.stat": "anon 1000\n"})
    assert (machine.cores(), machine.free_memory()) == (1, 2000)
