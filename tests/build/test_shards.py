import shutil

import pytest

from pipeline.build.costs import shipped_costs
from pipeline.build.network import cache_folders
from pipeline.build.shard import shares
from pipeline.build.units import Unit, Units
from pipeline.build.workspace import Workspace
from tests.helpers import needs, write_files

needs_ccache = needs("ccache")


@pytest.mark.parametrize("count", [1, 8, 32, 128, 5000])
def test_each_file_falls_to_one_shard_and_shares_differ_by_no_more_than_a_file(count):
    costs = shipped_costs(2)
    outputs = [f"x.dir/{name}.o" for name in [*costs.seconds, "new/file.cu"]][:: 1 + count // 100]
    parts = [shares(outputs, costs, (number, count)) for number in range(1, count + 1)]
    assert sorted(at for part in parts for at in part) == list(range(len(outputs)))
    seconds = list(map(costs.of, outputs))
    assert max(sum(seconds[at] for at in part) for part in parts) <= sum(seconds) / count + max(seconds)


@pytest.mark.parametrize("kernel", ["aten/Kernel.cpp", "build/aten/Kernel.cpp"])
def test_a_copy_for_an_instruction_set_stands_for_its_kernel_even_a_generated_one(tmp_path, kernel):
    workspace, copy = Workspace(None, tmp_path), "aten/Kernel.cpp.AVX2.cpp"
    write_files(workspace.build_folder, {copy: f'#include "{workspace.tree / kernel}"\n'})
    assert Units(None, workspace, None).source_of(Unit("", copy, "")) == kernel


@needs_ccache
def test_the_last_build_gathers_the_shards_and_compiles_what_a_lost_one_had(site, cache_server):
    remote = {"CCACHE_REMOTE_STORAGE": cache_server.url}
    site.patch("kernel", "aten/cuda/kernel.cu", "STEP + 0", "STEP + 1")
    [kept] = site.run("build", "--shard", "1/2", env=remote).json["results"]
    assert (kept["all_files"], kept["cache"]) == (4, cache_server.url)
    assert 0 < kept["files"] == len(kept["seconds_by_file"]) < 4
    assert not list(site.home.glob("builds/*"))
    assert not (site.root / "dist").exists()

    site.home = site.folder / "the last machine"
    gathered = site.build(env=remote).read_bytes()
    assert (site.ccache("remote_storage_hit"), site.ccache("cache_miss")) == (
        kept["files"],
        4 - kept["files"],
    )

    for folder in ("builds", "ccache"):
        shutil.rmtree(site.home / folder)
    assert site.build().read_bytes() == gathered


@needs_ccache
def test_one_more_gpu_compiles_only_gpu_code(site):
    # As protoc writes them: the source is the first output, and the header is named nowhere else.
    generator = (
        "add_custom_command(OUTPUT a.pb.cc a.pb.h COMMAND touch a.pb.cc a.pb.h DEPENDS other.cpp)\n"
        "add_library(torch_cpu SHARED ${core} a.pb.cc)"
    )
    site.patch("protoc", "CMakeLists.txt", "add_library(torch_cpu SHARED ${core})", generator)
    site.run("build", "--shard", "1/1", "--arch", "gfx90a")
    site.run("build", "--shard", "1/1", "--arch", "gfx90a,gfx1030")
    assert (site.ccache("direct_cache_hit"), site.ccache("cache_miss")) == (4, 5 + 1)


@needs_ccache
def test_a_shard_goes_on_after_a_bad_file_and_says_when_the_server_is_dead(site, cache_server):
    cache_server.close()
    site.patch("kernel", "aten/cuda/kernel.cu", "STEP + 0", "STEP + nothing")
    kill_once = f'case "$*" in *answer.cpp*) mkdir {site.folder}/killed 2>/dev/null && kill -9 $$;; esac'
    write_files(site.folder, {"trap": kill_once})
    ran = site.run(
        "build", "--shard", "1/1", "--jobs", 2, code=1, env={"CCACHE_REMOTE_STORAGE": cache_server.url}
    )
    [result] = ran.json["results"]
    [error] = result["errors"]
    assert "aten/hip/kernel.hip is changed by fixes/kernel" in error
    assert "the cache server failed" in ran.stderr
    assert "going on with fewer jobs" in ran.stderr and result["files"] == len(result["seconds_by_file"])
    assert (result["cache"], site.ccache("cache_miss")) == (str(site.home / "ccache"), 3)


def test_a_sandbox_gets_the_folders_of_a_cache_in_files(tmp_path):
    stated = f"http://cache.invalid file:{tmp_path}/a%20b|read-only file://{tmp_path}/c/*|shards=x,y"
    assert cache_folders(stated) == [tmp_path / "a b", tmp_path / "c"]
    assert (tmp_path / "a b").is_dir()
