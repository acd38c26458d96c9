"""GPUs behind a command such as `srun`, on a machine that shares the home folder with this one."""

import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.support import process
from pipeline.support.errors import MachineLacks
from pipeline.toolchain.devices.local import Device, Job
from pipeline.toolchain.interface import GPU_CHOICE, Access, Toolchain

_TIMED_OUT = 124  # the exit code of `timeout`


class PrefixedDevice(Device):
    def describe(self, toolchain: Toolchain) -> str:
        words = self.spec.prefix_words
        if not shutil.which(words[0]):
            raise MachineLacks(f"Device {self.name} needs {words[0]}.", "Put it on the PATH.")
        return shlex.join(words)

    def _start(self, job: Job) -> process.Finished:
        """Through a script, since `ssh` would split the words again and `docker` would drop the settings."""
        with TemporaryDirectory(dir=job.folder) as folder:
            script, started = Path(folder, "job.sh"), Path(folder, "started")
            script.write_bytes(_script(job, started).encode(errors="surrogateescape"))
            # With the user's own environment, and no time limit: a job may wait in a queue.
            finished = process.run([*self.spec.prefix_words, "sh", script], check=False)
            if started not in list(Path(folder).iterdir()):  # NFS may remember that a name was missing
                raise MachineLacks(
                    f"{self.describe(job.toolchain)} did not start the job: {finished.tail}",
                    f"Check the device's prefix, and that the other machine sees {job.folder}.",
                )
        return replace(finished, timed_out=bool(job.timeout) and finished.code == _TIMED_OUT)


def _script(job: Job, started: Path) -> str:
    def settings(env: dict[str, str]) -> str:
        return shlex.join(f"{name}={value}" for name, value in env.items())

    basics = {name: value for name, value in job.toolchain.environment().items() if name not in GPU_CHOICE}
    allotted = " ".join(f'${{{name}+"{name}=${name}"}}' for name in GPU_CHOICE)  # by the scheduler
    limit = f"timeout --kill-after=10 {job.timeout:g} " if job.timeout else ""
    words = job.toolchain.host_command(
        job.command, Access(job.cwd, job.readable, [job.folder, *job.writable])
    )
    return (
        f"cd {shlex.quote(str(job.cwd))} && : > {shlex.quote(str(started))} &&\n"
        f"exec {limit}env -i {settings(basics)} {allotted} {settings(dict(job.env))} "
        f"{shlex.join(map(str, words))}\n"
    )
