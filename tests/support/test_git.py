from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pipeline.support.git import Repository
from tests.helpers import commit


def test_threads_that_read_at_once_each_get_their_own_file():
    files = {f"{number}.txt": b"%d\n" % number * 50 for number in range(20)}
    tip = commit("repo", files)
    repo, names = Repository.open(Path("repo")), [*files] * 20
    with ThreadPoolExecutor(4) as pool:
        contents = list(pool.map(repo.read, (f"{tip}:{name}" for name in names)))
    assert contents == [files[name] for name in names]
