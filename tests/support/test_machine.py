import pytest

from pipeline.support import machine
from tests.helpers import write_files

VERSION_2 = {
    "own": "0::/slurm/job_7/step_0/task_0\n",
    "slurm/job_7/step_0/task_0/memory.max": "max\n",
    "slurm/job_7/memory.max": "3000\n",
    "slurm/job_7/memory.stat": "anon 1000\n",
    "slurm/memory.max": "9000\n",
    "slurm/job_7/cpu.max": "50000 100000\n",
}
VERSION_1 = {
    "own": "5:memory:/job_7/task_0\n4:cpu,cpuacct:/job_7/task_0\n1:name=systemd:/\n",
    "memory/job_7/memory.limit_in_bytes": "3000\n",
    "memory/job_7/memory.stat": "rss 1\ntotal_rss 1000\n",
    "cpu,cpuacct/job_7/task_0/cpu.cfs_quota_us": "-1\n",
    "cpu,cpuacct/job_7/task_0/cpu.cfs_period_us": "100000\n",
    "cpu,cpuacct/job_7/cpu.cfs_quota_us": "100000\n",
    "cpu,cpuacct/job_7/cpu.cfs_period_us": "100000\n",
}


@pytest.mark.parametrize("files", [VERSION_2, VERSION_1])
def test_the_limits_of_an_enclosing_cgroup_count(tmp_path, monkeypatch, files):
    write_files(tmp_path, files)
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    assert (machine.cores(), machine.free_memory()) == (1, 2000)
