"""Lets a process do one piece of work at a time, such as an epoch, when it is asked to."""

import json
import resource
import sys
import time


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
