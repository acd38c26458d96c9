"""Patches for submodules, and patches that follow hipify."""

from pathlib import Path

import pytest

from tests.helpers import commit, git, show, write_files
from tests.maintain.shop import KERNEL, changed, statuses

HIPIFY = """\
from pathlib import Path
Path("hip").mkdir()
Path("hip/op.hip").write_text(Path("cuda/op.cu").read_text().replace("cuda", "hip"))
"""
SHIFTED = changed(KERNEL, "= 9;", "= 90;")


def pin(repo, target):
    Path(repo, "third_party/lib").mkdir(parents=True, exist_ok=True)
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{target},third_party/lib")


@pytest.fixture
def library(shop, tmp_path):
    folder = tmp_path / "lib"
    pin(shop.upstream, commit(folder, {"lib.cpp": KERNEL}))
    modules = '[submodule "lib"]\npath = third_party/lib\nurl = ../lib\n'
    shop.release(
        "2.4.1", {".gitmodules": modules, "tools/amd_build/build_amd.py": HIPIFY, "cuda/op.cu": KERNEL}
    )
    shop.run("rebase", "--onto", "v2.4.1")
    return folder


def test_a_submodules_patch_is_made_and_follows_a_moved_pin(shop, library):
    commit(shop.edit("--submodule", "third_party/lib"), {"lib.cpp": changed(KERNEL, "= 10;", "= 1;")}, "Lib")
    shop.run("export", "--submodule", "third_party/lib")
    assert shop.entries("local") == [{"file": "lib.patch", "submodule": "third_party/lib"}]

    pin(shop.upstream, commit(library, {"lib.cpp": SHIFTED}))
    shop.release("2.5.0", {})
    assert statuses(shop.run("rebase", "--onto", "v2.5.0"))["lib"] == "resolved"
    fork = shop.fork()
    assert show(fork["repo"], fork["submodules"]["third_party/lib"], "lib.cpp").decode() == changed(
        SHIFTED, "= 10;", "= 1;"
    )


def test_a_patch_moves_a_pin_and_the_submodule_is_patched_there(shop, library):
    tree, newer = shop.edit(), commit(library, {"new.cpp": "int a;\n"})
    pin(tree, newer)
    git(tree, "commit", "-qm", "Move the pin")
    shop.run("export")
    assert git(shop.edit("--submodule", "third_party/lib"), "rev-parse", "base") == newer
    assert "third_party/lib" in shop.refusal("edit", "--submodule", "third_party/lob")


def test_a_conflict_after_hipify_is_resolved_in_the_hipified_tree(shop, library):
    commit(shop.edit("--after-hipify"), {"hip/op.hip": changed(KERNEL, "= 10;", "= 64;")}, "Wave")
    shop.run("export", "--after-hipify")
    assert shop.entries("local") == [{"file": "wave.patch", "after_hipify": True}]

    shop.release("2.5.0", {"cuda/op.cu": changed(KERNEL, "= 10;", "= cuda();")})
    solved = changed(KERNEL, "= 10;", "= 2 * hip();")
    write_files(shop.run("rebase", "--onto", "v2.5.0", code=3)["work_tree"], {"hip/op.hip": solved})
    shop.run("rebase", "--continue")
    fork = shop.fork()
    assert show(fork["repo"], fork["after_hipify"], "hip/op.hip").decode() == solved


def test_export_refuses_an_edit_of_a_cuda_file_after_hipify(shop, library):
    commit(shop.edit("--after-hipify"), {"cuda/op.cu": SHIFTED})
    assert "HIP copy" in shop.refusal("export", "--after-hipify")
