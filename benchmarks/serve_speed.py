"""Time requests through the SavedModel: beside RecTools' `recommend`, and beside the bare maths.

    python -m benchmarks.serve_speed Beauty.txt
    python -m benchmarks.serve_speed --items 1000000

Both sides answer from untrained or barely trained weights, which cost the same as trained ones.
The export runs in the session loader, as in the server, so no time on the wire is included.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf

import kseqrec
from benchmarks.peer import Sides, add_peer_flag, take_turns, write_events
from benchmarks.turns import time_each
from kseqrec.serving import LoadedExport
from kseqrec.workflows.methods import METHODS


def beside_rectools(args: argparse.Namespace, scratch: Path) -> None:
    write_events(log := kseqrec.read_events(args.events), events := scratch / "events.csv")
    with Sides(args.peer_env) as start:
        sides = {
            "SavedModel": start.ours("serve_kseqrec", events, args.model, scratch / "model"),
            "Python": start.ours("serve_kseqrec", events, args.model),
            "RecTools": start.peer("serve_rectools", events),
        }
        turns = take_turns(sides, 1 + args.turns).query("turn > 0").groupby("side", sort=False)
    table = _percentiles(turns["requests"].sum().to_dict())
    table["all users (s)"] = turns["all_users"].median()
    ratios = (table.loc["RecTools"] / table).add_suffix(", ratio")
    print(f"\n{log}\n{table.join(ratios).round(2).to_string()}")


def beside_the_maths(args: argparse.Namespace, scratch: Path) -> None:
    random, ids = np.random.default_rng(0), np.array([f"sku-{n}" for n in range(args.items)])
    model = METHODS[args.model](kseqrec.Catalog(ids))
    histories = ["\t".join(random.choice(ids, 50)) for _ in range(100)]
    vectors = model.backbone.item_vectors().numpy()
    with tf.Graph().as_default():
        query = tf.compat.v1.placeholder(tf.float32, (None, vectors.shape[1]))
        table, session = tf.Variable(vectors), tf.compat.v1.Session()
        best = tf.math.top_k(tf.matmul(query, table, transpose_b=True), 10)
        session.run(table.initializer)

    with LoadedExport(kseqrec.export(model, scratch / "model")) as loaded:
        ask = partial(loaded.ask, "serving_default", k=[10])
        sides = {
            "SavedModel": lambda history: ask(history=[history]),
            "Product and top k": lambda _: session.run(best, {query: vectors[5:6]}),
        }
        turns = [{n: time_each(one, histories) for n, one in sides.items()} for _ in range(6)]
    times = _percentiles(pd.DataFrame(turns[1:]).sum().to_dict())
    ratios = (times / times.iloc[-1]).add_suffix(", ratio")
    print(f"\n{args.items:,} items\n{times.join(ratios).round(2).to_string()}")


def _percentiles(seconds: dict[object, list[float]]) -> pd.DataFrame:
    rows = {side: 1000 * np.percentile(times, [50, 99]) for side, times in seconds.items()}
    return pd.DataFrame(rows, ["p50 (ms)", "p99 (ms)"]).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", nargs="?", help="any file that `read_events` reads")
    parser.add_argument("--items", type=int, default=1_000_000, help="where there is no file")
    parser.add_argument("--model", choices=METHODS, default=next(iter(METHODS)))
    parser.add_argument("--turns", type=int, default=3, help="each of 100 requests, and all users")
    add_peer_flag(parser)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (beside_rectools if args.events else beside_the_maths)(args, Path(scratch))
