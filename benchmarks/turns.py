"""Lets a training process run one epoch at a time, when the benchmark asks for it."""

import json
import resource
import sys
import time
from typing import Any


class Turns:
    """Call `begin` and `end` around each epoch; the process exits when its input closes."""

    def begin(self) -> None:
        if not sys.stdin.readline():
            sys.exit()
        self.started = time.perf_counter()

    def end(self, **facts: Any) -> None:
        seconds = time.perf_counter() - self.started
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(json.dumps({"seconds": seconds, "peak_gb": peak_gb, **facts}), flush=True)
