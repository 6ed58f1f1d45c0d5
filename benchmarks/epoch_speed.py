"""Time our epochs beside those of RecTools' SASRec, in turns, on the same training events.

    python -m benchmarks.epoch_speed Beauty.txt

Without a file it simulates a log. RecTools is installed once, in an environment of its own.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

import kseqrec
from benchmarks.peer import Sides, add_peer_flag, take_turns, write_events


def main(args: argparse.Namespace) -> None:
    if args.events:
        log = kseqrec.read_events(args.events)
    else:
        log = kseqrec.datasets.simulate(num_users=20_000, num_items=10_000, num_topics=100)

    with tempfile.TemporaryDirectory() as scratch, Sides(args.peer_env) as start:
        events = Path(scratch, "train.csv")
        write_events(log.leave_one_out().train, events)
        sides = {
            f"{method}, {loss}": start.ours("train_kseqrec", events, method, loss)
            for method, loss in [("SASRec", "default"), ("SASRec", "bce"), ("CL4SRec", "default")]
        }
        for size in args.peer_batch_sizes:
            sides[f"RecTools, BCE, batch {size}"] = start.peer(
                "train_rectools", events, "BCE", size
            )
        turns = take_turns(sides, 1 + args.epochs)
    print(f"\n{log}\n{summarize(turns).round(2).to_string()}")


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", nargs="?", help="any file that `read_events` reads")
    parser.add_argument("--epochs", type=int, default=3, help="timed epochs, after the first")
    parser.add_argument("--peer-batch-sizes", type=int, nargs="+", default=[64, 128, 256])
    add_peer_flag(parser)
    main(parser.parse_args())
