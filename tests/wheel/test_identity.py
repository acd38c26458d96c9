import json
import zipfile
from pathlib import Path

import pytest

from pipeline.cli import main
from pipeline.support.errors import BadInput
from pipeline.support.files import sha256_of
from pipeline.wheel.audit.findings import stored_audit
from tests.helpers import torchfork
from tests.wheel.wheels import TAG, VERSION, version_file, write_wheel

NAME = f"torch-{VERSION}-{TAG}.whl"


def test_a_sound_wheel_passes_and_its_result_is_kept_by_hash(sound_files):
    wheel = write_wheel(sound_files)
    ran = torchfork("audit", wheel, "--results", "handed")
    assert (ran.code, ran.stdout) == (0, "audit passed: 8 ELF files, 2 bundles, code for gfx90a\n")
    assert stored_audit(sha256_of(wheel)) is None
    assert stored_audit(sha256_of(wheel), [Path("handed")]).ok


def test_a_result_about_another_wheel_is_refused(audit):
    sha256 = audit(None, "--results", "handed")["sha256"]
    Path("handed", sha256).rename(Path("handed", "0" * 64))
    with pytest.raises(BadInput, match="another wheel"):
        stored_audit("0" * 64, [Path("handed")])


@pytest.mark.parametrize(
    ("changes", "code", "words"),
    [
        ({"torch/version.py": version_file(hip=None)}, "not-rocm", "HIP"),
        (
            {"torch/version.py": version_file("2.6.0+debian")},
            "version-mismatch",
            "version.py says 2.6.0+debian",
        ),
        ({"torch/version.py": version_file(hip="6.2.1")}, "version-mismatch", "ROCm 6.2.1"),
        ({"torch/version.py": version_file(commit="2" * 40)}, "commit-mismatch", "2" * 40),
        ({"INFO/METADATA": "Name: torch\nVersion: 2.6.0\n"}, "version-mismatch", "METADATA says 2.6.0"),
        ({"INFO/METADATA": f"Name: other\nVersion: {VERSION}\n"}, "name-mismatch", "other"),
        (
            {"INFO/METADATA": f"Name: torch\nVersion: {VERSION}\nRequires-Dist: a b\n"},
            "bad-metadata",
            "Requires",
        ),
        ({"zother-1.dist-info/METADATA": "x"}, "bad-metadata", "has 2"),
        ({"INFO/WHEEL": "Tag: cp312-cp312-linux_x86_64\n"}, "tag-mismatch", "WHEEL says cp312"),
        ({"INFO/WHEEL": "Tag: nonsense\n"}, "tag-mismatch", "nonsense"),
        ({"torch/_C/__init__.pyi": None}, "missing-file", "torch/_C/__init__.pyi"),
        ({"torch/include/ATen/Config.h": ""}, "missing-file", "Config.h"),
        ({"../outside.py": "x"}, "bad-path", "../outside.py"),
    ],
)
def test_faults(audit, changes, code, words):
    result = audit(changes)
    assert result["codes"] == [code]
    assert words in result["text"]


def test_version_py_is_never_run(audit):
    result = audit({"torch/version.py": version_file() + "open('ran', 'w')\n"})
    assert result["ok"] and not Path("ran").exists()


def test_rocm_version_outranks_hips_where_torch_states_it(audit):
    assert audit({"torch/version.py": version_file(hip="7.1.0") + "rocm = '6.4.1'\n"})["ok"]


@pytest.mark.parametrize(
    ("tag", "words"),
    [
        ("cp312-cp312-linux_x86_64", "another Python"),
        ("cp313-cp313t-linux_x86_64", "another Python"),
        ("cp313-cp313-linux_aarch64", "not built for it"),
        ("cp313-cp313-win_amd64", "Linux only"),
    ],
)
def test_a_tag_that_the_binaries_contradict(audit, tag, words):
    result = audit(tag=tag)
    assert result["codes"] == ["tag-mismatch"]
    assert words in result["text"]


@pytest.mark.parametrize(
    ("policy", "ok"), [("manylinux2014", False), ("manylinux_2_20", False), ("manylinux_2_28", True)]
)
def test_a_manylinux_tag_limits_symbol_versions(audit, library, policy, ok):
    source = "int getentropy(void *, unsigned long); int f(void) { return getentropy(0, 0); }"  # glibc 2.25
    changes = {"torch/lib/libnew.so": library("libnew.so", source=source)}
    result = audit(changes, tag=f"cp313-cp313-{policy}_x86_64")
    assert result["ok"] == ok
    assert ok or "libnew.so needs GLIBC_2.25" in result["text"]


@pytest.mark.parametrize(
    ("after_record", "words"),
    [
        ({"torch/a,b.py": "two"}, "another hash or size for torch/a,b.py"),
        ({"torch/a,b.py": None}, "not there: torch/a,b.py"),
        ({"torch/extra.py": "x"}, "does not list torch/extra.py"),
        ({"INFO/RECORD": None}, "RECORD is missing"),
    ],
)
def test_record(audit, after_record, words):
    result = audit({"torch/a,b.py": "one"}, after_record=after_record)
    assert result["codes"] == ["record-mismatch"]
    assert words in result["text"]


def test_a_damaged_member(sound_files, capsys):
    wheel = write_wheel(sound_files)
    with zipfile.ZipFile(wheel) as archive, wheel.open("r+b") as file:
        file.seek(archive.getinfo("torch/lib/libc10.so").header_offset + 200)
        file.write(b"\xff" * 20)
    assert main(["audit", str(wheel)]) == 1
    assert "damaged-file: torch/lib/libc10.so" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_member_that_is_there_twice(sound_files, capsys):
    wheel = write_wheel(sound_files)
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("torch/version.py", version_file())
    assert main(["audit", str(wheel)]) == 1
    assert "more than one torch/version.py" in capsys.readouterr().out


def test_an_empty_zip_gives_findings(capsys):
    zipfile.ZipFile(NAME, "w").close()
    assert main(["audit", NAME]) == 1
    assert "no-gpu-code" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.whl"], "No such file"),
        (["."], "Is a directory"),
        (["cut.whl"], "not a whole zip"),
        ([NAME.replace("+", "%2B")], "not a wheel's name"),
        ([NAME, "--arch", "mi300"], "not an AMD GPU architecture"),
        ([NAME, "--arch", "gfx90a:xnack"], "not an AMD GPU architecture"),
        ([NAME, "--arch", "gfx90a:xnack+:xnack-"], "not an AMD GPU architecture"),
        ([NAME, "--arch", ""], "not an AMD GPU architecture"),
    ],
)
def test_bad_input(arguments, words, capsys):
    content = write_wheel({}).read_bytes()
    Path("cut.whl").write_bytes(content[:-40])
    Path(NAME.replace("+", "%2B")).write_bytes(content)
    assert main(["audit", *arguments, "--json"]) == 2
    assert words in json.loads(capsys.readouterr().out)["error"]["message"]
