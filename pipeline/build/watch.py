"""Reading the build's output as it comes: how far it is, and what went wrong first."""

import re
import time
from collections.abc import Callable

from pipeline.build.costs import Forecast
from pipeline.build.launcher.__main__ import KILLED
from pipeline.support.console import duration
from pipeline.support.process import DISK_FULL

_STEP = re.compile(r"\[(\d+)/(\d+)\] ")
_ERROR = re.compile(r"^(?P<file>[^\s:][^:]*)(:\d+){0,2}: (fatal )?error: |^CMake Error( at (?P<list>[^:]+))?")
_OUT_OF_MEMORY = re.compile(f"{KILLED}|Killed signal|command: Killed|out of memory|Cannot allocate memory")
_NO_DOWNLOAD = re.compile(
    r"Each download failed|[Cc]ould(n't| not) (resolve|connect)|Failed to clone repository"
)
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_EXCERPT_LINES = 8
_STEPS_BEFORE_AN_ESTIMATE = 20


class BuildWatcher:
    def __init__(self, on_step: Callable[[int, int, str], None] = lambda *_: None) -> None:
        self._on_step = on_step
        self._collecting = False
        self.first_error: list[str] = []
        self.error_file = ""
        self.out_of_memory = False
        self.disk_full = False
        self.download_failed = False

    def read(self, line: str) -> None:
        line = _COLOUR.sub("", line)  # PyTorch forces them, and only ninja takes them out
        if step := _STEP.match(line):
            self._collecting = False
            self._on_step(int(step[1]), int(step[2]), line.split()[-1])
            return
        self.out_of_memory |= bool(_OUT_OF_MEMORY.search(line))
        self.download_failed |= bool(_NO_DOWNLOAD.search(line))
        self.disk_full |= DISK_FULL in line
        if not self.first_error and (error := _ERROR.match(line)):
            self.error_file = error["file"] or error["list"] or ""
            self._collecting = True
        if self._collecting and len(self.first_error) < _EXCERPT_LINES:
            self.first_error.append(line.rstrip()[:400])


class Progress:
    def __init__(
        self, show: Callable[[str], None], forecast: Forecast, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._show, self._forecast, self._clock = show, forecast, clock
        self._first_step_at: float | None = None

    def step(self, done: int, total: int, output: str) -> None:
        if self._first_step_at is None:
            self._first_step_at = self._clock()
        spent = self._clock() - self._first_step_at
        self._forecast.finished(output)
        text = f"  {done} of {total} steps in {duration(spent)}"
        if done >= _STEPS_BEFORE_AN_ESTIMATE:
            text += f", about {duration(self._forecast.seconds_left(spent, total - done))} left"
        self._show(text)
