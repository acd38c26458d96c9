"""Patches for submodules, and patches that follow hipify."""

import tempfile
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
    assert statuses(shop.run("rebase", "--onto", "v2.5.0", "--take", "merged"))["lib"] == "resolved"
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


def write_patch(folder, path, old, new, subject):
    """As `git format-patch` writes it, in a repository of its own."""
    repo = Path(tempfile.mkdtemp(dir=Path.cwd().parent))
    commit(repo, {path: old})
    commit(repo, {path: new}, subject)
    git(repo, "format-patch", "-1", "-o", folder)


def test_a_folder_in_therocks_layout_is_imported_as_it_is(shop, library, tmp_path):
    version, wide = tmp_path / "pytorch/v2.4.1", changed(KERNEL, "= 20;", "= 64;")
    write_patch(version / "pytorch/base", "cuda/op.cu", KERNEL, SHIFTED, "Early")
    write_patch(version / "pytorch/hipified", "hip/op.hip", SHIFTED, changed(wide, "= 9;", "= 90;"), "Late")
    write_patch(version / "third_party/lib/base", "lib.cpp", KERNEL, SHIFTED, "Lib")
    write_patch(version / "third_party/lib/hipified", "lib.cpp", KERNEL, wide, "Late lib")
    assert "several versions" in shop.refusal("apply", version.parent, "--into", "amd")
    assert shop.run("apply", version, "--into", "amd")["stored"]["revisions"] == {"main": 3}
    assert [(entry.get("submodule"), entry.get("after_hipify")) for entry in shop.entries("amd")] == [
        (None, None),
        ("third_party/lib", None),
        (None, True),
        (None, True),
    ]
    fork = shop.fork()
    for path in ("hip/op.hip", "third_party/lib/lib.cpp"):
        assert show(fork["repo"], fork["after_hipify"], path).decode() == changed(wide, "= 9;", "= 90;")


@pytest.mark.parametrize("late", [[], ["--after-hipify"]])
def test_an_import_names_its_submodule(shop, library, tmp_path, late):
    write_patch(tmp_path / "new", "lib.cpp", KERNEL, SHIFTED, "Lib")
    words = ["apply", tmp_path / "new", "--into", "amd", *late, "--submodule"]
    assert "third_party/lib" in shop.refusal(*words, "third_party/lob")
    shop.run(*words, "./third_party/lib/")
    shop.run("fork", "--hipified", "--checkout", "whole")
    assert Path("whole/third_party/lib/lib.cpp").read_text() == SHIFTED


def test_an_imported_edit_of_a_cuda_file_after_hipify_stops_until_its_copy_has_it(shop, library, tmp_path):
    write_patch(tmp_path / "new", "cuda/op.cu", KERNEL, SHIFTED, "Too late")
    stopped = shop.run("apply", tmp_path / "new", "--into", "amd", "--after-hipify", code=3)
    assert "HIP copy hip/op.hip" in stopped["results"][0]["patches"][0]["reason"]
    write_files(stopped["work_tree"], {"hip/op.hip": SHIFTED})
    git(stopped["work_tree"], "add", "-A")
    shop.run("apply", "--continue")
    fork = shop.fork()
    assert show(fork["repo"], fork["after_hipify"], "hip/op.hip").decode() == SHIFTED
