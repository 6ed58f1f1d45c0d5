"""Time reading, ordering and indexing a log, beside pandas and RecTools' `Dataset.construct`.

    python -m benchmarks.read_speed --events 10000000

The rows are in random order. `Dataset.construct` does not put them in order, so the peer is timed
with a sort by user and time, and also without one.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.peer import Sides, add_peer_flag, take_turns

FILES = ("numbers.csv", "text.csv", "text.parquet", "text.jsonl")


def main(args: argparse.Namespace) -> None:
    for name in args.files:
        with tempfile.TemporaryDirectory() as scratch, Sides(args.peer_env) as start:
            write_log(path := Path(scratch, name), args.events)
            sides = {
                "kseqrec": start.ours("read_kseqrec", path),
                "RecTools": start.peer("read_rectools", path, "sorted"),
                "RecTools, unordered": start.peer("read_rectools", path, "unordered"),
            }
            turns = take_turns(sides, args.turns).groupby("side", sort=False)
        table = turns.agg({"seconds": "median", "peak_gb": "max"})
        table["ratio"] = table["seconds"] / table["seconds"]["kseqrec"]
        print(f"\n{name}, {args.events:,} events\n{table.round(2).to_string()}", flush=True)


def write_log(path: Path, size: int) -> None:
    """Ids and times are numbers, or text such as user-7, sku-12 and 2024-06-01 12:00:00."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "user": random.integers(1, size // 10, size),
            "item": (random.random(size) ** 3 * (size // 100)).astype(int),
            "timestamp": random.integers(1_600_000_000, 1_700_000_000, size),
        }
    )
    if path.stem == "text":
        table["user"] = "user-" + table["user"].astype("str")
        table["item"] = "sku-" + table["item"].astype("str")
        table["timestamp"] = table["timestamp"].astype("datetime64[s]")
    if path.suffix == ".parquet":
        table.to_parquet(path)
    elif path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True, date_format="iso")
    else:
        pyarrow.csv.write_csv(pa.table(table), path, pyarrow.csv.WriteOptions(quoting_style="none"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--files", nargs="+", choices=FILES, default=FILES[:3])
    parser.add_argument("--turns", type=int, default=3)
    add_peer_flag(parser)
    main(parser.parse_args())
