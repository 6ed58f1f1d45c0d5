"""Time our epochs beside those of RecTools' SASRec, in turns, on the same training events.

    python -m benchmarks.epoch_speed Beauty.txt

Without a file it simulates a log. RecTools is installed once, in an environment of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import venv
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

import kseqrec
from kseqrec.data import EventLog

HERE = Path(__file__).parent
# Stops glibc from handing freed tensors back to the system, which slows PyTorch down badly.
PEER_MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "20000000000"}


def main(args: argparse.Namespace) -> None:
    if args.events:
        log = kseqrec.read_events(args.events)
    else:
        log = kseqrec.datasets.simulate(num_users=20_000, num_items=10_000, num_topics=100)
    peer_python = peer_environment(args.peer_env.absolute())

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        events = Path(scratch, "train.csv")
        write_events(log.leave_one_out().train, events)

        def start(*command: object, env: dict[str, str]) -> subprocess.Popen[str]:
            return stack.enter_context(
                subprocess.Popen(
                    list(map(str, command)),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    cwd=HERE.parent,
                    env={**os.environ, **env},
                )
            )

        ours, theirs = ("-m", "benchmarks.train_kseqrec"), ("-m", "benchmarks.train_rectools")
        sides = {
            f"{method}, {loss}": start(sys.executable, *ours, events, method, loss, env={})
            for method, loss in [("SASRec", "default"), ("SASRec", "bce"), ("CL4SRec", "default")]
        }
        for size in args.peer_batch_sizes:
            name = f"RecTools, BCE, batch {size}"
            sides[name] = start(peer_python, *theirs, events, "BCE", size, env=PEER_MALLOC)
        for side in sides.values():
            read_reply(side)  # Nothing is timed until all have finished loading.
        turns = [
            {"side": name, "turn": turn, **run_epoch(side)}
            for turn in range(1 + args.epochs)
            for name, side in sides.items()
        ]
    print(f"\n{log}\n{summarize(pd.DataFrame(turns)).round(2).to_string()}")


def summarize(turns: pd.DataFrame) -> pd.DataFrame:
    """The first epoch includes compiling, so it stands apart from the median of the others."""
    later = turns[turns["turn"] > 0].groupby("side")["seconds"]
    table = pd.DataFrame(
        {
            "first epoch (s)": turns.groupby("side")["seconds"].first(),
            "epoch (s)": later.median(),
            "fastest": later.min(),
            "slowest": later.max(),
            "peak memory (GB)": turns.groupby("side")["peak_gb"].max(),
        }
    )
    best_peer = table.filter(like="RecTools", axis="index")["epoch (s)"].min()
    return table.assign(speed=best_peer / table["epoch (s)"])


def run_epoch(side: subprocess.Popen[str]) -> dict[str, float]:
    print(file=side.stdin, flush=True)
    return read_reply(side)


def read_reply(side: subprocess.Popen[str]) -> dict[str, float]:
    assert side.stdout is not None
    if not (line := side.stdout.readline()):
        sys.exit(f"{side.args!r} stopped; its error is above.")
    return dict(json.loads(line))


def write_events(train: EventLog, path: Path) -> None:
    table = {
        "user": np.repeat(train.users, train.lengths),
        "item": train.catalog.decode(train.item_ids),
        "timestamp": np.arange(len(train)),
    }
    pd.DataFrame(table).to_csv(path, index=False)


def peer_environment(folder: Path) -> Path:
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    requirements = HERE / "rectools-requirements.txt"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", requirements], check=True)
    return python


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", nargs="?", help="any file that `read_events` reads")
    parser.add_argument("--epochs", type=int, default=3, help="timed epochs, after the first")
    parser.add_argument("--peer-batch-sizes", type=int, nargs="+", default=[64, 128, 256])
    parser.add_argument("--peer-env", type=Path, default=HERE.parent / ".venv-rectools")
    main(parser.parse_args())
