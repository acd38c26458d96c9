from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pipeline.support.errors import MachineLacks
from pipeline.support.git import Repository
from pipeline.support.remote import Remote
from tests.helpers import commit, git
from tests.servers import FileServer


def test_threads_that_read_at_once_each_get_their_own_file():
    files = {f"{number}.txt": b"%d\n" % number * 50 for number in range(20)}
    tip = commit("repo", files)
    repo, names = Repository.open(Path("repo")), [*files] * 20
    with ThreadPoolExecutor(4) as pool:
        contents = list(pool.map(repo.read, (f"{tip}:{name}" for name in names)))
    assert contents == [files[name] for name in names]


@pytest.mark.parametrize("variable", ["GIT_DIR", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"])
def test_the_variables_of_a_git_hook_do_not_lead_to_another_repository(monkeypatch, tmp_path, variable):
    first, second = (commit(tmp_path / "ours", {"file": text}) for text in ("one", "two"))
    commit(tmp_path / "other", {"file": "other"})
    monkeypatch.setenv(variable, str(tmp_path / "other/.git" / ("objects" if "OBJECT" in variable else "")))
    repo = Repository.open(tmp_path / "ours")
    assert repo.read("HEAD:file") == b"two"
    assert [each.hexsha for each in repo.commits("HEAD")] == [second, first]
    assert repo.is_ancestor(first, second) and not repo.is_ancestor(second, first)


def test_no_password_is_shown_when_a_remote_fails(tmp_path, caplog):
    caplog.set_level("DEBUG", "torchfork")
    server = FileServer()
    remote = Remote(Repository.create(tmp_path / "repo"), server.url.replace("://", "://me:sec@ret@"))
    with pytest.raises(MachineLacks) as failure:
        remote.refs()
    server.close()
    assert "127.0.0.1" in str(failure.value) and "ls-remote" in caplog.text
    assert "sec" not in str(failure.value) + caplog.text.replace("second", "")


def test_objects_are_right_whether_kept_dropped_moved_or_written_later(monkeypatch):
    monkeypatch.setattr("pipeline.support.git._BYTES_KEPT", 250)
    files = {f"{number}.txt": b"%d\n" % number * 50 for number in range(6)} | {"empty": b""}
    commit("repo", files)
    repo, blobs = (
        Repository.open(Path("repo")),
        {name: git("repo", "rev-parse", f":{name}") for name in files},
    )
    for name in sorted([*files] * 2) * 2:
        assert repo.read(blobs[name]) == repo.read(f"HEAD:{name}") == files[name]

    later = git("repo", "hash-object", "--stdin", stdin=b"later")
    assert repo.read(later) is None
    commit("repo", {"empty": "later"})
    assert repo.read(later) == repo.read("HEAD:empty") == b"later"
