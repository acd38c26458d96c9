import io
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.wheel.bundles import DamagedBundle, read_bundles
from pipeline.wheel.gpu_archs import GpuArch, covers, listed
from tests.wheel.wheels import bundle, compressed, provenance, row, version_file

HIP = "torch/lib/libtorch_hip.so"


def targets_in(section):
    return [
        listed(each.targets)
        for each in read_bundles(io.BytesIO(b"xx" + section + b"yy"), 2, 2 + len(section))
    ]


@pytest.mark.parametrize("alignment", [1, 8, 4096])
@pytest.mark.parametrize("method", ["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_row_of_plain_and_compressed_bundles(version, method, alignment):
    packed = compressed(bundle("gfx942:xnack+", "gfx1100"), version, method)
    section = row(packed, bundle("gfx90a"), packed, packed, alignment=alignment)
    assert targets_in(section) == ["gfx1100, gfx942:xnack+", "gfx90a", *["gfx1100, gfx942:xnack+"] * 2]


@pytest.mark.parametrize(
    ("prefix", "found"),
    [
        ("hip-amdgcn-amd-amdhsa-", "gfx11-generic"),
        ("hipv4-amdgcn-amd-amdhsa-unknown-", "gfx11-generic"),
        ("openmp-amdgcn-amd-amdhsa--", "no GPU"),
    ],
)
def test_entry_ids(prefix, found):
    assert targets_in(bundle("gfx11-generic", prefix=prefix)) == [found]


@pytest.mark.parametrize(
    "section",
    [
        bundle("gfx90a")[:-1],
        compressed(bundle("gfx90a"))[:-1],
        compressed(bundle("gfx90a"), 1)[:-9],
        compressed(bundle("gfx90a")[:-1]),
        compressed(b"something else entirely, and long enough"),
        compressed(bundle("gfx90a")).replace(b"CCOB\3", b"CCOB\4"),
        row(bundle("gfx90a"), b"stray"),
    ],
    ids=lambda section: len(section),
)
def test_damaged_bundles_are_refused(section):
    with pytest.raises(DamagedBundle):
        targets_in(section)


@given(st.integers(0, 3), st.integers(0, 200), st.binary(min_size=1, max_size=8))
def test_no_damage_crashes_the_reader(version, position, junk):
    sound = compressed(bundle("gfx90a"), version) if version else bundle("gfx90a")
    with suppress(DamagedBundle):
        assert len(targets_in(sound[:position] + junk + sound[position + len(junk) :])) == 1


@pytest.mark.parametrize(
    ("code", "wanted", "covered"),
    [
        ("gfx90a", "gfx90a:sramecc+:xnack+", True),
        ("gfx90a:xnack+", "gfx90a", False),
        ("gfx90a:xnack-", "gfx90a", True),
        ("gfx90a:xnack-", "gfx90a:xnack+", False),
        ("gfx90a:sramecc+", "gfx90a", False),
        ("gfx90a:sramecc+ gfx90a:sramecc-", "gfx90a", True),
        ("gfx90a:sramecc+:xnack+", "gfx90a:xnack+:sramecc+", True),
        ("gfx11-generic", "gfx1151", True),
        ("gfx9-generic", "gfx90a", False),
        ("gfx9-4-generic:xnack-", "gfx942:xnack+", False),
        ("gfx1100", "gfx11-generic", False),
        ("gfx1200 gfx1201", "gfx12-generic", True),
        ("gfx1100", "gfx1101", False),
    ],
)
def test_which_code_runs_where(code, wanted, covered):
    assert covers([GpuArch.parse(each) for each in code.split()], GpuArch.parse(wanted)) == covered


@pytest.mark.parametrize("odd_one", [bundle("gfx90a"), bundle("gfx90a", "gfx942", empty=["gfx942"])], ids=len)
def test_one_bundle_among_many_lacks_an_architecture(audit, library, odd_one):
    both = bundle("gfx90a", "gfx942")
    changes = {HIP: library("libtorch_hip.so", fatbin=row(both, compressed(odd_one), both))}
    assert audit(changes)["ok"]  # it was built for gfx90a
    for result in audit(changes, "--arch", "gfx90a;gfx942"), audit(changes | {"INFO/torchfork.json": None}):
        assert (result["codes"], result["archs"]) == (["missing-arch"], ["gfx90a"])
        assert "1 of 3 bundles have no code for gfx942" in result["text"]


def test_compiled_for_another_gpu_than_declared(audit, library):
    result = audit({HIP: library("libtorch_hip.so", fatbin=bundle("gfx906"))})
    assert (result["codes"], result["archs"]) == (["missing-arch"], ["gfx906"])


def test_every_library_counts(audit, library):
    result = audit({"torch/lib/librccl.so": library("librccl.so", fatbin=bundle("gfx942"))})
    assert "librccl.so: 1 of 1 bundles have no code for gfx90a" in result["text"]


def test_no_gpu_code_at_all(audit, library):
    other = library("librccl.so", fatbin=bundle("gfx90a"))
    assert audit({HIP: library("libtorch_hip.so"), "torch/lib/librccl.so": other})["codes"] == ["no-gpu-code"]


def test_an_unreadable_bundle_fails_the_audit(audit, library):
    section = row(bundle("gfx90a"), b"CCOB\x09\0\1\0")
    assert audit({HIP: library("libtorch_hip.so", fatbin=section)})["codes"] == ["unreadable-bundle"]


def test_gpu_code_that_was_split_off_is_not_taken_on_trust(audit, library):
    source = r'__asm__(".section .hip_fatbin,\"aw\",@nobits\n.zero 64\n.previous");'
    assert "split off" in audit({"torch/lib/libsplit.so": library("libsplit.so", source=source)})["text"]


def test_code_for_the_default_xnack_mode_only_gets_a_note(audit, library):
    result = audit({HIP: library("libtorch_hip.so", fatbin=bundle("gfx90a:xnack-"))})
    assert result["ok"]
    assert result["notes"] == [f"With HSA_XNACK=1, gfx90a finds no code in {HIP}."]


@pytest.mark.parametrize("stem", ["rocblas", "hipblaslt"])
@pytest.mark.parametrize(
    ("files", "lacking"),
    [
        ("TensileLibrary_lazy_gfx90a.dat Kernels.so-000-gfx90a-xnack-.hsaco", None),
        ("gfx90a/TensileLibrary_lazy_gfx90a.dat.zlib gfx90a/extop_gfx90a.co", None),
        ("TensileLibrary.dat TensileLibrary_gfx90a.co", None),
        ("TensileLibrary_lazy_gfx900.dat Kernels.so-000-gfx90a.hsaco", "index"),
        ("TensileLibrary_Type_SS_gfx90a.dat Kernels.so-000-gfx90a.hsaco", "index"),
        ("TensileLibrary_lazy_gfx90a.dat Kernels.so-000-gfx90a-xnack+.hsaco", "kernels"),
        ("", "index and kernels"),
    ],
)
def test_bundled_blas_data(audit, library, stem, files, lacking):
    changes = {f"torch/lib/{stem}/library/{name}": "data" for name in files.split()}
    result = audit(changes | {f"torch/lib/lib{stem}-0a1b2c3d.so.4": library(f"lib{stem}.so")})
    assert result["codes"] == (["missing-blas-data"] if lacking else [])
    assert not lacking or f"without its {lacking} for gfx90a" in result["text"]


def test_hipblaslt_is_not_asked_for_gpus_it_never_had(audit, library):
    changes = {
        HIP: library("libtorch_hip.so", fatbin=bundle("gfx1030", "gfx1100")),
        "torch/lib/libhipblaslt.so": library("libhipblaslt.so"),
    }
    assert audit(changes, "--arch", "gfx1030")["ok"]
    assert not audit(changes, "--arch", "gfx1100")["ok"]


@pytest.mark.parametrize(
    ("place", "data", "found"),
    [
        ("torch/lib", "torch/lib/rocblas/library", True),
        ("torch/lib", "torch/rocblas/library", True),
        ("torch/lib", "torch/share/rocblas/library", False),
        ("torch.libs", "torch/lib/rocblas/library", False),
    ],
)
def test_blas_data_counts_only_where_the_library_looks(audit, library, place, data, found):
    files = {f"{data}/{name}": "data" for name in ("TensileLibrary_lazy_gfx90a.dat", "Kernels-gfx90a.hsaco")}
    assert audit(files | {f"{place}/librocblas.so": library("librocblas.so")})["ok"] == found


@pytest.mark.parametrize(
    ("version", "images", "ok"),
    [
        ("0.7.0", None, True),
        ("0.8.0", None, False),
        ("0.11.0", "torch/lib", True),
        ("0.11.0", "torch", False),
    ],
)
def test_aotriton_needs_its_images_beside_it(audit, library, version, images, ok):
    files = {"torch/lib/libaotriton_v2.so": library(f"libaotriton_v2.so.{version}")}
    files |= {f"{images}/aotriton.images/amd-gfx90a/flash/attn_fwd.aks2": "data"} if images else {}
    assert audit(files)["codes"] == ([] if ok else ["missing-library-data"])


def audit_foreign(audit, files, *options, version="2.14.1+rocm6.4", requires=()):
    """As a wheel that torchfork did not build."""
    files = files | {"INFO/torchfork.json": None, "torch/version.py": version_file(version)}
    return audit(files, *options, version=version, requires=["rocm[libraries]", *requires])


def test_kernels_for_some_gpus_pass_only_where_they_were_meant_so(audit, library):
    section = row(bundle("gfx90a", "gfx942"), bundle("gfx942"))
    files = {HIP: library("libtorch_hip.so", fatbin=section)}

    def own(*subsets):
        return audit(files | {"INFO/torchfork.json": provenance(archs=["gfx90a"], arch_subsets=subsets)})

    assert own(["gfx942"])["archs"] == ["gfx90a", "gfx942"]
    assert own(["gfx950"])["codes"] == own()["codes"] == ["missing-arch"]
    assert audit_foreign(audit, files)["notes"] == [f"{HIP}: 1 of 2 bundles are not meant for gfx90a."]
    assert audit_foreign(audit, files, version="2.6.0+rocm6.4")["codes"] == ["missing-arch"]
    only = {HIP: library("libtorch_hip.so", fatbin=bundle("gfx942"))}
    assert audit_foreign(audit, only, "--arch", "gfx90a")["codes"] == ["missing-arch"]


@pytest.mark.parametrize(
    ("stem", "arch", "ok"),
    [
        ("rccl", "gfx1101", True),
        ("hipblaslt", "gfx1101", True),
        ("hipblaslt", "gfx90a", False),
        ("MIOpen", "gfx1101", False),
    ],
)
def test_upstreams_wheels_bundle_some_libraries_for_fewer_gpus(audit, library, stem, arch, ok):
    files = {
        HIP: library("libtorch_hip.so", fatbin=bundle(arch)),
        f"torch/lib/lib{stem}.so": library(f"lib{stem}.so", fatbin=bundle("gfx942")),
    }
    result = audit_foreign(audit, files)
    assert (result["ok"], bool(result["notes"])) == (ok, ok)


def test_spirv_serves_every_gpu(audit, library):
    section = bundle("amdgcnspirv", prefix="hip-spirv64-amd-amdhsa--")
    result = audit({HIP: library("libtorch_hip.so", fatbin=section)}, "--arch", "gfx1201,amdgcnspirv")
    assert (result["ok"], result["archs"]) == (True, ["amdgcnspirv"])


def test_code_in_kpack_files_counts_for_the_gpus_whose_packages_are_named(audit, library):
    sections = (
        r".section .hip_fatbin,\"aw\",@nobits\n.zero 64\n.section .rocm_kpack_ref,\"a\"\n.byte 1\n.text"
    )
    files = {HIP: library("libtorch_hip.so", source=f'__asm__("{sections}");')}
    device = ['amd-torch-device-gfx942==2.14.1; extra == "device-gfx942"']
    result = audit_foreign(audit, files, requires=device)
    assert (result["ok"], result["archs"]) == (True, ["gfx942"])
    assert "were not read" in result["notes"][0]
    assert audit_foreign(audit, files, "--arch", "gfx90a", requires=device)["codes"] == ["missing-arch"]
    assert "unreadable-bundle" in audit_foreign(audit, files)["codes"]
