"""Lets a process do one piece of work at a time, such as an epoch, when it is asked to."""

import json
import random
import resource
import sys
import time
from collections.abc import Callable, Iterable, Sequence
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
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(json.dumps({"seconds": seconds, "peak_gb": peak_gb, **figures}), flush=True)


def time_each(work: Callable[[Any], object], inputs: Iterable[Any]) -> list[float]:
    """Return the seconds that the work took on each input."""
    seconds = []
    for one in inputs:
        started = time.perf_counter()
        work(one)
        seconds.append(time.perf_counter() - started)
    return seconds


def serve_in_turns(recommend: Callable[[Any], object], users: Sequence[Any]) -> None:
    """In each turn, time the lists of 100 single users, and then those of all users at once."""
    turns, lots = Turns(), random.Random(0)
    while True:
        turns.begin()
        requests = time_each(recommend, ([user] for user in lots.choices(users, k=100)))
        turns.end(requests=requests, all_users=time_each(recommend, [users])[0])
