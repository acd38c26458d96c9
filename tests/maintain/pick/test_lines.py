"""--into and --candidates, on a project whose line comes from the clone."""

from pathlib import Path

import pytest
import yaml

from pipeline.support.files import sha256_of
from tests.github.server import refusal
from tests.maintain.pick.world import statuses, values


@pytest.fixture(autouse=True)
def project(clone):
    source = {"git": str(clone.path), "ref": "release/2.1"}
    Path("fork.yaml").write_text(
        yaml.dump({"format": 1, "lines": {"2.1": {"torch": "2.1.0", "source": source}}})
    )


def fork_values(run):
    [result] = run("fork", "--json").json["results"]
    return values(result["repo"], result["commit"])


def entries(name):
    return yaml.safe_load(Path("patches", name, "set.yaml").read_text())["patches"]


def listed(ran):
    assert ran.code == 0, ran.stderr
    return [(each["subject"], each["matched"], each["status"]) for each in ran.json["candidates"]]


@pytest.mark.parametrize("onto", [[], ["--onto", "release/2.1"]])
def test_a_pick_is_stored_with_its_origin_once(clone, pick, run, onto):
    clone.edit("main", v6="main_only")
    fix = clone.edit("main", "Fix it", v5="fixed")
    onto = [*onto, "--take", "merged"]
    assert pick(fix, "--into", "fixes", "--dry-run", *onto).code == 0 and not Path("patches").exists()
    for _ in range(2):
        assert pick(fix, "--into", "fixes", *onto).code == 0
    [entry] = entries("fixes")
    assert entry["origin"] == fix
    assert f"(cherry picked from commit {fix})" in Path("patches/fixes", entry["file"]).read_text()
    assert fork_values(run) == clone.values(clone.root) | {"v5": "fixed"}


def test_a_conflict_stores_nothing_and_prerequisites_are_stored_too(clone, pick, run):
    first, second = clone.edit("main", "One", v5="one"), clone.edit("main", "Two", v5="two")
    assert pick(second, "--into", "fixes").code == 3 and not Path("patches").exists()
    assert pick(second, "--into", "fixes", "--with-prerequisites", "--search-seconds", "600").code == 0
    assert [entry["origin"] for entry in entries("fixes")] == [first, second]
    assert fork_values(run)["v5"] == "two"


def test_a_patch_for_an_early_set_is_made_for_its_place_in_the_series(clone, pick, run):
    early, late = clone.edit("main", "Early", v30="early"), clone.edit("main", "Late", v5="late")
    pick(early, "--into", "early")
    pick(late, "--into", "late")
    assert statuses(pick(late, "--into", "early").json["results"][0]) == ["upstreamed"]
    assert pick(clone.edit("main", "Needs the late set", v5="later"), "--into", "early").code == 3
    ran = pick(clone.edit("topic", "Beside the late patch", v7="near"), "--into", "early")
    assert (ran.code, run("fork").code) == ((3, 3) if ran.json["broken"] else (0, 0))
    assert len(entries("early")) == 2


def test_candidates_are_found_by_subject_and_path_and_tried(clone, run):
    clone.edit("release/2.1", v9="release_only")
    clone.edit("main", "[ROCm] Lands", v5="rocm")
    clone.edit("main", "Tune for gfx942", v9="rocm")
    clone.commit("main", {"cmake/LoadHIP.cmake": "x\n"}, "Find the compiler")
    clone.commit("main", {"ship/amd64.txt": "x\n", "OWNERSHIP.md": "x\n"}, "Ship ownership for amd64 chips")
    assert listed(run("pick", "--candidates", "--line", "2.1", "--json")) == [
        ("[ROCm] Lands", ["subject"], "applied"),
        ("Tune for gfx942", ["subject"], "conflict"),
        ("Find the compiler", ["path"], "applied"),
    ]


def test_what_the_fork_has_is_no_candidate(clone, pick, run):
    pick(clone.edit("main", "[ROCm] In a set", v5="rocm"), "--into", "fixes")
    released = clone.edit("main", "[ROCm] On the release branch, adapted", v15="rocm")
    clone.edit("release/2.1", f"Adapted\n\n(cherry picked from commit {released})", v15="adapted")
    clone.edit("main", "[ROCm] The same by chance", v25="rocm")
    clone.edit("release/2.1", v25="rocm")
    assert listed(run("pick", "--candidates", "--json")) == []


def test_a_reverted_candidate_is_marked(clone, run):
    fix = clone.edit("main", "[ROCm] Fix", v5="rocm")
    revert = clone.edit("main", f'Revert "[ROCm] Fix"\n\nThis reverts commit {fix}.', v5="5")
    clone.edit("main", "[ROCm] Fix", v5="rocm")
    assert [each["reverted_by"] for each in run("pick", "--candidates", "--json").json["candidates"]] == [
        revert,
        None,
    ]


def test_labels_find_what_subject_and_path_do_not(hosted, hub, pick):
    hosted.edit("main", "Fix a reduction (#7)", v5="rocm")
    hosted.edit("main", "Fix another (#8)", v15="other")
    hub.label(hub.add_pull(7, "topic"), "module: rocm")
    options = ["--candidates", "--github", "acme/torch", "--from", "main"]
    assert listed(pick(*options)) == [("Fix a reduction (#7)", ["label"], "applied")]
    hub.server.fail("GET", "/issues", refusal(401, "Bad credentials"))
    ran = pick(*options)
    assert listed(ran) == [] and "Labels were not looked at" in ran.stderr


def test_a_remote_sources_history_is_fetched(clone, run):
    Path("fork.yaml").write_text(Path("fork.yaml").read_text().replace("git: ", "git: file://"))
    clone.edit("release/2.1", v30="release_only")
    clone.edit("main", "[ROCm] Lands", v5="rocm")
    assert listed(run("pick", "--candidates", "--json")) == [("[ROCm] Lands", ["subject"], "applied")]


def test_a_tarball_line_starts_from_its_tag_in_a_clone(clone, pick, run, tmp_path):
    clone.git("archive", "--prefix=torch/", "-o", tmp_path / "torch.tar.gz", "main")
    line = {
        "torch": "2.1.0",
        "source": {"tarball": "torch.tar.gz", "sha256": sha256_of(Path("torch.tar.gz"))},
    }
    Path("fork.yaml").write_text(yaml.dump({"format": 1, "lines": {"2.1": line}}))
    clone.edit("main", "[ROCm] Lands", v5="rocm")
    assert "--repo" in run("pick", "--candidates").stderr
    assert "--since" in pick("--candidates").stderr
    clone.git("tag", "v2.1.0", clone.root)
    assert listed(pick("--candidates")) == [("[ROCm] Lands", ["subject"], "applied")]
