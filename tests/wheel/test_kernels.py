"""`diff` between two wheels, on code that real clang has compiled."""

import io
import json
import re
import subprocess
from pathlib import Path

import pytest

from pipeline.cli import main
from pipeline.project.loading import Project
from pipeline.toolchain import provider_of
from pipeline.wheel.code_object import CodeObject
from pipeline.wheel.kernels import code_in, compare
from tests.helpers import CHECKOUT, needs
from tests.wheel.hip import FLAGS, PRELUDE, compiled
from tests.wheel.wheels import bundle, compressed, write_wheel

HIP = "torch/lib/libtorch_hip.so"
ARCHS = ("gfx90a", "gfx1030")
CALLS = """
static DEVICE float helper(float x) { return x * x + 3; }
KERNEL calls(float *x) { *x = helper(*x); }
"""
LOOKS_UP = """
static constexpr float table[] = {1, 5, 2, 7, 3, 11};
KERNEL looks_up(float *x, int at) { *x = table[at]; }
KERNEL spells(char *x, int at) { *x = "some words"[at]; }
"""
COUNTS = "__attribute__((device)) int counter;\nKERNEL counts(int *x) { *x = counter++; }\n"
SCALES = """
namespace at { template <class T> KERNEL scale(T *x) { x[THREAD] *= 3; } }
void launch() { auto volatile a = at::scale<float>; auto volatile b = at::scale<int>; }
"""
SOURCE = CALLS + LOOKS_UP + COUNTS + SCALES
# It comes first, and so moves all code and constants that follow.
EXTRA = """
static DEVICE char other(int at) { return "a longer text, which takes room"[at]; }
KERNEL extra(char *x, int at) { *x = other(at); }
"""


def with_registers(name, vgprs, sgprs=1, shared=1, threads=256):
    return f"""
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, {threads}))) void {name}(int *x) {{
      volatile __attribute__((shared)) char memory[{shared}];
      memory[*x] = 1;
      asm volatile("" ::: "v{vgprs - 1}", "s{sgprs - 1}");
    }}"""


@pytest.fixture
def diff(capsys):
    def run(old, new, *options, code=0, text=False):
        sides = (each if isinstance(each, dict) else {HIP: compiled(each, ARCHS)} for each in (old, new))
        wheels = [write_wheel(files, folder=name) for name, files in zip("ab", sides, strict=True)]
        assert main(["diff", *map(str, wheels), *options, *([] if text else ["--json"])]) == code
        output = capsys.readouterr().out
        return output if text else json.loads(output)

    return run


def changes(found, arch="gfx90a"):
    return {each["template"]: each["change"] for each in found["kernels"] if each["arch"] == arch}


def test_addresses_and_padding_are_no_change(diff):
    found = diff(SOURCE, EXTRA + SOURCE)
    assert [changes(found, arch) for arch in ARCHS] == [{"extra": "added"}] * 2
    assert found["kernels_read"] == {"gfx1030": 7, "gfx90a": 7}
    assert changes(diff(EXTRA + SOURCE, SOURCE)) == {"extra": "removed"}


def test_a_kernel_changes_with_all_that_it_reaches(diff):
    edited = SOURCE.replace("+ 3", "+ 5").replace("11}", "13}").replace("words", "wordz")
    found = diff(SOURCE, edited)
    for arch in ARCHS:
        assert changes(found, arch) == dict.fromkeys(("calls", "looks_up", "spells"), "changed")


def test_instances_are_grouped_by_template(diff):
    text = diff(SOURCE, SOURCE.replace("*= 3", "*= 7"), text=True)
    assert "kernels for gfx90a: 2 changed, of 6 read\nat::scale\n" in text
    assert re.search(r"changed .* <float>\n.*changed .* <int>\n", text)


def test_a_new_spill_or_a_lower_occupancy_comes_first(diff):
    spills = """
    __attribute__((amdgpu_num_vgpr(LIMIT))) KERNEL spills(volatile float *x) {
      float kept[48];
      _Pragma("unroll") for (int at = 0; at < 48; at++) kept[at] = x[THREAD + at];
      _Pragma("unroll") for (int at = 0; at < 48; at++) x[THREAD + at] = kept[47 - at];
    }"""
    old = with_registers("a", 200) + with_registers("b", 64) + spills.replace("LIMIT", "128")
    new = with_registers("a", 64) + with_registers("b", 200) + spills.replace("LIMIT", "24")
    found = diff(*({HIP: compiled(each, ("gfx906",))} for each in (old, new)))
    b, spilling, a = found["kernels"]
    assert [(each["template"], each["worse"]) for each in (b, spilling, a)] == [
        ("b", True),
        ("spills", True),
        ("a", False),
    ]
    assert [(each["vgprs"], each["occupancy"]) for each in (b["before"], b["after"])] == [(64, 4), (200, 1)]
    assert (
        spilling["before"]["scratch"]
        == 0
        < min(spilling["after"]["scratch"], spilling["after"]["vgpr_spills"])
    )
    assert "lower occupancy: 2" in found["warnings"][0]


@pytest.mark.parametrize(("version", "method"), [(1, "zlib"), (3, "zstd")])
def test_compressed_bundles_and_loose_code_objects(diff, library, version, method):
    plain = compiled(SOURCE, ARCHS, ("--cuda-device-only",))
    loose = {f"torch/lib/rocblas/{arch}.co": code for arch, code in code_in("", io.BytesIO(plain))}
    found = diff(loose, {HIP: library("hip.so", fatbin=compressed(plain, version, method))})
    assert (found["kernels"], found["kernels_read"]) == ([], {"gfx1030": 6, "gfx90a": 6})


def test_kernels_that_state_no_size_as_in_assembly(diff):
    def without_sizes(source):
        [(_, code)] = code_in("", io.BytesIO(compiled(source)))
        function = (
            rb"(?s)(\x12\x03.\0....\0\0\0\0)..\0{6}"  # a global, protected symbol's type, place and size
        )
        code, count = re.subn(function, lambda found: found[1] + bytes(8), code)
        assert count == 6
        return {"torch/lib/rocblas/kernels.co": code}

    source = "".join(f"KERNEL {name}(float *x) {{ *x += 3; }}" for name in ("first", "second"))
    old, new = (without_sizes(f"{source} KERNEL last(float *x) {{ *x *= {factor}; }}") for factor in (3, 5))
    assert changes(diff(old, new)) == {"last": "changed"}


def test_one_of_two_kernels_with_one_name(diff):
    same, other = compiled(SOURCE, ARCHS), compiled(SOURCE.replace("*= 3", "*= 7"), ARCHS)
    found = diff({"a.so": same, "b.so": same}, {"c.so": same, "d.so": other})
    assert changes(found) == {"at::scale": "changed"}
    assert changes(diff({"a.so": same}, {"c.so": same, "d.so": same})) == {}


def test_what_cannot_be_read_is_named(diff, library):
    files = {
        HIP: library("hip.so", fatbin=bundle("gfx90a")),
        "torch/.kpack/gfx90a.kpack": "code",
        "cut.so": compiled(SOURCE, ARCHS)[:300],
    }
    text = diff({}, files, text=True)
    assert all(f"Not compared: {name}" in text for name in files)


def test_a_damaged_wheel_is_refused(capsys):
    old, new = write_wheel({}, folder="a"), write_wheel({HIP: compiled(SOURCE, ARCHS)}, folder="b")
    content = new.read_bytes()
    at = content.index(HIP.encode()) + 1000
    new.write_bytes(content[:at] + bytes(50) + content[at + 50 :])
    assert main(["diff", str(old), str(new)]) == 2
    assert f"{HIP} is damaged" in capsys.readouterr().err
    assert main(["diff", str(old), "2.6"]) == 2
    assert "does not say what is in it" in capsys.readouterr().err


@needs("llvm-objdump")
def test_instructions_side_by_side(diff):
    new = EXTRA + SOURCE.replace("+ 3", "+ 5")
    [wanted] = (
        k["id"] for k in diff(SOURCE, new)["kernels"] if (k["template"], k["arch"]) == ("calls", "gfx90a")
    )
    text = diff(SOURCE, new, "--kernel", f"{wanted}@gfx90a")["instructions"]
    [row] = (line for line in text.splitlines() if re.search(r" [|<>]( |$)", line))
    assert re.search(r"0x40400000 +\| .*0x40a00000", row) and "ADDRESS" in text
    assert "fits 0 of" in diff(SOURCE, new, "--kernel", "nothing", code=2)["error"]["message"]


def assert_occupancy_is_the_compilers(run, arch, cases, *flags):
    Path("a.hip").write_text(
        PRELUDE + "".join(with_registers(f"k{n}", *each) for n, each in enumerate(cases))
    )
    command = [*FLAGS, f"--offload-arch={arch}", "--cuda-device-only", *flags, "a.hip"]
    run([*command, "-S", "-o", "a.s"]), run([*command, "-c", "-o", "a.o"])
    with open("a.o", "rb") as file:
        [(_, code)] = code_in("a.o", file)
    ours = [each.resources.occupancy for each in CodeObject(code, arch).kernels()]
    theirs = list(map(int, re.findall(r"; Occupancy: (\d+)", Path("a.s").read_text())))
    assert dict(zip(cases, ours, strict=True)) == dict(zip(cases, theirs, strict=True))


REGISTERS = [(vgprs, sgprs) for vgprs in (8, 25, 49, 65, 85, 97, 129, 169, 256) for sgprs in (8, 84, 96)]


def test_occupancy_by_registers():
    compiled(SOURCE, ARCHS)
    run = lambda words: subprocess.run(["clang++", *words], check=True)  # noqa: E731
    assert_occupancy_is_the_compilers(run, "gfx908", REGISTERS)


@pytest.fixture(scope="module")
def clang():
    toolchain = provider_of(Project.load(CHECKOUT), "debian-rocm7.2").require()
    program = f"{toolchain.env['HIP_CLANG_PATH']}/clang++"
    return lambda words: toolchain.run([program, *words], cwd=Path.cwd(), writable=[Path.cwd()])


@pytest.mark.e2e
@pytest.mark.parametrize(
    "target",
    "gfx803,gfx906,gfx90a,gfx942,gfx950,gfx1010,gfx1030,gfx1030 -mcumode,gfx1100,gfx1100 -mwavefrontsize64,"  # noqa: SIM905
    "gfx1102,gfx1150,gfx1151,gfx1201,gfx11-generic,gfx12-generic".split(","),
)
def test_occupancy_with_todays_compiler(clang, target):
    arch, *flags = target.split()
    memory = [
        (8, 8, shared, threads)
        for shared in (2048, 5000, 13000, 21800, 32768, 65536)
        for threads in (64, 192, 256, 1024)
    ]
    assert_occupancy_is_the_compilers(clang, arch, REGISTERS + memory, *flags)


@pytest.mark.e2e
def test_addresses_with_todays_compiler(clang):
    archs = ("gfx942", "gfx1100", "gfx1201", "gfx1250")

    def files(source, unit):
        Path("a.hip").write_text(PRELUDE + source)
        targets = [f"--offload-arch={arch}" for arch in archs]
        clang([*FLAGS, *targets, "--offload-compress", f"-cuid={unit}", "-c", "a.hip", "-o", "a.o"])
        content = Path("a.o").read_bytes()
        return lambda: [("a.o", io.BytesIO(content))]

    edited = EXTRA + SOURCE.replace("+ 3", "+ 5").replace("words", "wordz")
    found = compare(files(SOURCE, "one"), files(edited, "two"))
    assert {(each.arch, each.template) for each in found.changes} == {
        (arch, name) for arch in archs for name in ("extra", "calls", "spells")
    }
