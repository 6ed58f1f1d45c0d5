"""Sides of a comparison, each in a process of its own. RecTools has its own environment."""

import argparse
import json
import os
import subprocess
import sys
import venv
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kseqrec.data import EventLog

ROOT = Path(__file__).parents[1]
# Stops glibc from handing freed tensors back to the system, which slows PyTorch down badly.
_PEER_MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "20000000000"}

Side = subprocess.Popen[str]


def add_peer_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--peer-env", type=Path, default=ROOT / ".venv-rectools")


class Sides(ExitStack):
    """Starts modules of `benchmarks` that work in `Turns`, and stops them at the end."""

    def __init__(self, peer_env: Path) -> None:
        super().__init__()
        self.peer_python = peer_env.absolute() / "bin" / "python"
        if not self.peer_python.exists():
            venv.create(peer_env, with_pip=True)
        install = ["-m", "pip", "install", "--quiet", "-r", "benchmarks/rectools-requirements.txt"]
        subprocess.run([self.peer_python, *install], check=True, cwd=ROOT)

    def ours(self, module: str, *arguments: object) -> Side:
        return self._start(sys.executable, module, arguments, {})

    def peer(self, module: str, *arguments: object) -> Side:
        return self._start(self.peer_python, module, arguments, _PEER_MALLOC)

    def _start(self, python: object, module: str, arguments: Any, env: dict[str, str]) -> Side:
        return self.enter_context(
            subprocess.Popen(
                list(map(str, [python, "-m", f"benchmarks.{module}", *arguments])),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                cwd=ROOT,
                env={**os.environ, **env},
            )
        )


def take_turns(sides: Mapping[str, Side], count: int, max_seconds: float = np.inf) -> pd.DataFrame:
    """Return a row for each side and turn, with what it measured, until the time is used up."""
    for side in sides.values():
        _reply(side)  # Nothing is timed until all have finished loading.
    turns = []
    for turn in range(count):
        for name, side in sides.items():
            print(file=side.stdin, flush=True)
            turns.append({"side": name, "turn": turn, **_reply(side)})
        if sum(one["seconds"] for one in turns) >= max_seconds:
            break
    return pd.DataFrame(turns)


def write_events(log: EventLog, path: Path) -> None:
    table = {
        "user": np.repeat(log.users, log.lengths),
        "item": log.catalog.decode(log.item_ids),
        "timestamp": np.arange(len(log)),
    }
    pd.DataFrame(table).to_csv(path, index=False)


def _reply(side: Side) -> dict[str, Any]:
    assert side.stdout is not None
    if not (line := side.stdout.readline()):
        sys.exit(f"{side.args!r} stopped; its error is above.")
    return dict(json.loads(line))
