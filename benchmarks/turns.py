"""Lets a process do one piece of work at a time, such as an epoch, when it is asked to."""

import json
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any


class Turns:
    """Call `begin` and `end` around each piece. The process exits when its input closes."""

    started: float | None = None

    def begin(self) -> None:
        if self.started is None:
            print("{}", flush=True)  # Loaded, and ready.
        if not sys.stdin.readline():
            sys.exit()
        self.started = time.perf_counter()

    def end(self, **figures: object) -> None:
        assert self.started is not None
        seconds = time.perf_counter() - self.started
        print(json.dumps({"seconds": seconds, "peak_gb": peak_gb(), **figures}), flush=True)


def peak_gb() -> float:
    """Return the most memory that this process, or one that it started, has held."""
    with open("/proc/self/status") as status:  # `getrusage` would count the parent's too.
        own = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024 / 1e9


def repeat(work: Callable[[], object]) -> None:
    """Do the work once in each turn."""
    turns = Turns()
    while True:
        turns.begin()
        work()
        turns.end()


def repeat_each(work: Callable[[Any], object], inputs: list[Any]) -> None:
    """Do it for each input in each turn, and report the median."""
    turns = Turns()
    while True:
        turns.begin()
        turns.end(seconds=statistics.median(time_each(work, inputs)))


def time_each(work: Callable[[Any], object], inputs: Iterable[Any]) -> list[float]:
    """Return the seconds that the work took on each input."""
    seconds = []
    for one in inputs:
        started = time.perf_counter()
        work(one)
        seconds.append(time.perf_counter() - started)
    return seconds
