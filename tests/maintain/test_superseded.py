"""A patch is retired only with proof, and comes back when that proof is gone."""

import shutil

import pytest

from tests.helpers import commit
from tests.maintain.shop import KERNEL, changed, statuses

FIXED = changed(KERNEL, "= 10;", "= 100;")


def rebased(shop, version, kernel, *options, code=0):
    shop.release(f"{version}.0", {"kernel.cpp": kernel})
    return statuses(shop.run("rebase", "--onto", f"v{version}.0", *options, code=code))


@pytest.mark.parametrize("pin", ["", "\n    torch: ==2.4.*"])
def test_a_patch_comes_back_when_upstream_reverts_it(shop, tmp_path, capsys, pin):
    shop.rewrite("patches/fixes/set.yaml", "kernel.patch", f"kernel.patch{pin}")
    assert rebased(shop, "2.5", FIXED)["kernel"] == rebased(shop, "2.6", FIXED)["kernel"] == "upstreamed"
    assert "superseded" not in capsys.readouterr().err
    shutil.rmtree(tmp_path / "home")
    assert rebased(shop, "2.7", KERNEL)["kernel"] == "applied"
    assert "Upstream no longer has fixes/kernel" in capsys.readouterr().err
    assert shop.entries()[0]["superseded"] == ">=2.5,<2.7"
    assert shop.code("kernel.cpp") == FIXED


def test_another_line_shows_that_upstream_once_had_it(shop):
    shop.add_old_line()
    rebased(shop, "2.5", FIXED)
    assert rebased(shop, "2.6", KERNEL, "--line", "old")["kernel"] == "applied"
    assert shop.code("kernel.cpp", "old") == shop.code("kernel.cpp") == FIXED


def test_a_persons_mark_holds_with_a_warning(shop, capsys):
    shop.rewrite("patches/fixes/set.yaml", "kernel.patch", "kernel.patch\n    superseded: '>=2.5'")
    assert rebased(shop, "2.5", KERNEL)["kernel"] == "upstreamed"
    assert "fixes/kernel is marked superseded, but upstream lacks it" in capsys.readouterr().err


def test_a_fix_that_upstream_took_for_cuda_only_is_not_retired(shop):
    cuda_only = changed(FIXED, "int step10 = 100;\n", "#ifndef USE_ROCM\nint step10 = 100;\n#endif\n")
    assert rebased(shop, "2.5", cuda_only, code=3)["kernel"] == "conflict"
    assert shop.entries()[0] == {"file": "kernel.patch"}


def test_a_revert_of_our_patch_does_not_undo_upstream_unannounced(shop):
    commit(shop.upstream, {"kernel.cpp": FIXED})
    shop.patch("setup", {"kernel.cpp": KERNEL}, "Revert the tuning")
    shop.release("2.5.0", {})
    [_, revert] = shop.run("rebase", "--onto", "v2.5.0", code=3)["results"][0]["patches"]
    assert "it undoes fixes/kernel" in revert["reason"]
