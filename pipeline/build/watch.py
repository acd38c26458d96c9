"""Reading the build's output as it comes: how far it is, and what went wrong first."""

import re
import time
from collections.abc import Callable

from pipeline.build.costs import Forecast
from pipeline.build.launcher.__main__ import KILLED
from pipeline.support.console import duration
from pipeline.support.process import DISK_FULL

_STEP = re.compile(r"\[(\d+)/(\d+)\] ")
# A verbose ninja prints the command, which ends with the source or with FindHIP's script.
_OBJECT_OF_A_COMMAND = re.compile(r" -[oP] (\S+\.o)(?:\.cmake)?(?!\S)")
_ERROR = re.compile(r"^(?P<file>[^\s:][^:]*)(:\d+){0,2}: (fatal )?error: |^CMake Error( at (?P<list>[^:]+))?")
_OUT_OF_MEMORY = re.compile(f"{KILLED}|Killed signal|command: Killed|out of memory|Cannot allocate memory")
_NO_DOWNLOAD = re.compile(
    r"Each download failed|[Cc]ould(n't| not) (resolve|connect)|Failed to clone repository"
)
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_EXCERPT_LINES = 8


class BuildWatcher:
    def __init__(
        self,
        on_step: Callable[[int, int, str], None] = lambda *_: None,
        on_first_object: Callable[[], None] | None = None,
    ) -> None:
        self._on_step, self._on_first_object = on_step, on_first_object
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
            command = _OBJECT_OF_A_COMMAND.search(line)
            output = command[1] if command else line.split()[-1]
            if self._on_first_object and output.endswith(".o"):  # earlier steps may configure again
                call, self._on_first_object = self._on_first_object, None
                call()
            self._on_step(int(step[1]), int(step[2]), output)
            return
        self.out_of_memory |= bool(_OUT_OF_MEMORY.search(line))
        self.download_failed |= bool(_NO_DOWNLOAD.search(line))
        self.disk_full |= DISK_FULL in line
        if not self.first_error and (error := _ERROR.match(line)):
            self.error_file = error["file"] or error["list"] or ""
            self._collecting = True
        self._collecting &= not line.startswith("ninja: build stopped")  # the back end's traceback follows
        if self._collecting and len(self.first_error) < _EXCERPT_LINES:
            self.first_error.append(line.rstrip()[:400])


class Progress:
    def __init__(
        self,
        show: Callable[[str], None],
        forecast: Forecast,
        cache_hits: Callable[[], int],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._show, self._forecast, self._cache_hits, self._clock = show, forecast, cache_hits, clock
        self._started: float | None = None
        self._last, self._from_cache = 0.0, 0

    def step(self, done: int, total: int, output: str) -> None:
        now = self._clock()
        if self._started is None:  # configuring is no step
            self._started = self._last = now
        # ccache counts a hit a moment before ninja reports its step.
        is_hit = self._cache_hits() > self._from_cache
        self._from_cache += is_hit
        self._forecast.finished(output, now - self._last, is_hit)
        self._last = now
        text = f"  {done} of {total} steps in {duration(now - self._started)}"
        if self._from_cache:
            text += f", {self._from_cache} from the cache"
        if (left := self._forecast.seconds_left(total - done)) is not None:
            text += f", {'up to' if self._from_cache else 'about'} {duration(left)} left"
        self._show(text)
