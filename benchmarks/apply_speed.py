"""`torchfork apply` beside `git am -3`, on the default line. Upstream has edited every patched file."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pipeline.fork.source import fetch_base
from pipeline.project.loading import Project
from pipeline.support.git import TOOL_IDENTITY, Repository

TURNS = 3
IDENTITY = {"GIT_COMMITTER_NAME": "Benchmark", "GIT_COMMITTER_EMAIL": "benchmark@localhost"}


def commit_each(repo: Repository, branch: str, base: str, commits: list[dict[str, bytes]]) -> str:
    stream = [f"reset refs/heads/{branch}\nfrom {base}\n".encode()]
    for files in commits:
        stream.append(f"commit refs/heads/{branch}\ncommitter {TOOL_IDENTITY}\ndata 5\nEdit\n".encode())
        stream += (b"M 644 inline %s\ndata %d\n%s\n" % (p.encode(), len(d), d) for p, d in files.items())
    repo.run("fast-import", "--quiet", "--force", stdin=b"".join(stream))
    return repo.resolve(branch)


def time_apply(repo: Repository, series: Path, onto: str) -> tuple[float, float]:
    """Wall seconds, and peak memory in MB."""
    options = ["--repo", str(repo.git_dir), "--onto", onto, "--branch", f"result-{onto}"]
    started = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "pipeline", "apply", str(series), *options], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("torchfork apply failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1000


def time_git_am(repo: Repository, series: Path, onto: str) -> float:
    checkout = Repository(repo.git_dir, series.with_name("checkout"))
    series.with_name("checkout").mkdir(exist_ok=True)
    checkout.run("reset", "--quiet", "--hard", onto)
    started = time.perf_counter()
    checkout.run("am", "--quiet", "--3way", series, env=IDENTITY)
    seconds = time.perf_counter() - started
    if repo.resolve("HEAD", "tree") != repo.resolve(f"result-{onto}", "tree"):
        sys.exit("The results differ")
    return seconds


def main() -> None:
    project = Project.current()
    base = fetch_base(project.line(project.line_name(None)).source, project.root)
    names = base.repo.text("ls-tree", "-r", "--name-only", base.commit, "aten", "torch/csrc").splitlines()
    sources = {
        name: base.repo.read(f"{base.commit}:{name}") or b""
        for name in names
        if name.endswith((".cu", ".cpp"))
    }
    sources = {
        name: text for name, text in sources.items() if text.count(b"\n") > 20 and text.endswith(b"\n")
    }
    medians = []
    with tempfile.TemporaryDirectory() as folder:
        repo, series = Repository.create(Path(folder, "repo")), Path(folder, "series.patch")
        (repo.git_dir / "objects/info/alternates").write_text(f"{base.repo.git_dir}/objects\n")
        for count in (200, 2000):
            original = dict(list(sources.items())[:count])
            files, patches = dict(original), []
            for number, name in zip(range(count), list(original) * count, strict=False):
                files[name] += b"// fork %d\n" % number
                patches.append({name: files[name]})
            tip = commit_each(repo, "fork", base.commit, patches)
            series.write_bytes(repo.run("format-patch", "--stdout", "--full-index", f"{base.commit}..{tip}"))
            runs, ratios = [], []
            for turn in range(TURNS):  # a new upstream each turn, so that no cache is timed
                edited = {name: b"// upstream %d\n" % turn + text for name, text in original.items()}
                onto = commit_each(repo, "upstream", base.commit, [edited])
                runs.append(time_apply(repo, series, onto))
                if count == 200:
                    ratios.append(time_git_am(repo, series, onto) / runs[-1][0])
            medians.append(statistics.median(seconds for seconds, _ in runs))
            print(f"{count} patches: {medians[-1]:.1f} s, at most {max(mb for _, mb in runs):.0f} MB")
            if ratios:
                print(f"  {statistics.median(ratios):.1f} times as fast as git am -3")
    print(f"  {medians[1] / medians[0]:.1f} times the time of 200")


if __name__ == "__main__":
    main()
