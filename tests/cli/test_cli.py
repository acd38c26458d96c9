import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pipeline import cli
from pipeline.build.target import choose_archs
from pipeline.support import files, machine, process
from tests.helpers import CHECKOUT, torchfork, write_files


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_each_command_has_help_and_its_options_are_in_the_docs(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([command, "--help"])
    options = {
        word.strip("[],|") for word in capsys.readouterr().out.split() if word.strip("[").startswith("--")
    }
    manual = "".join(page.read_text() for page in CHECKOUT.glob("docs/*.md"))
    assert [option for option in options - {"--help"} if option.rstrip(":;)") not in manual] == []


def test_an_error_is_one_json_object():
    ran = torchfork("biuld", "--json")
    assert ran.code == 2
    assert "Did you mean 'build'" in ran.json["error"]["next_step"]


def test_a_full_disk_is_the_machines_fault_and_loses_nothing(monkeypatch, capsys):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("release.yml").write_text("as it was")
    monkeypatch.setattr(files.os, "fsync", full)
    assert cli.main(["matrix", "--workflow", "release.yml"]) == 4
    assert "The disk is full" in capsys.readouterr().err
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [("release.yml", "as it was")]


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
    assert choose_archs([]) == ("gfx90a",)
    versions = enumerate((0, 90402, 90402, 110001))
    write_files(
        tmp_path, {f"{node}/properties": f"gfx_target_version {version}\n" for node, version in versions}
    )
    assert choose_archs([]) == ("gfx1101", "gfx942")
    assert choose_archs(["gfx90a:xnack-;GFX908"]) == ("gfx908", "gfx90a:xnack-")


def test_a_containers_limits_count(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    write_files(tmp_path, {"cpu.max": "50000 100000\n", "memory.max": "3000\n", "memory.stat": "anon 1000\n"})
    assert (machine.cores(), machine.free_memory()) == (1, 2000)
