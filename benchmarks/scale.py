"""How time and memory grow with items, events and users, on simulated logs. It needs Linux.

python -m benchmarks.scale items events users request
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import kseqrec
from benchmarks.peer import write_events
from benchmarks.turns import time_each
from kseqrec.data import EventLog

RANK = """
import sys, kseqrec
log = kseqrec.datasets.simulate(int(sys.argv[1]), 200_000, num_topics=1000)
kseqrec.evaluate(kseqrec.models.SASRec(log.catalog), log.leave_one_out().test)
"""
WRITE = "import sys; from benchmarks import scale; scale.write_log(int(sys.argv[1]), sys.argv[2])"


def simulate(num_events: int, num_items: int) -> EventLog:
    return kseqrec.datasets.simulate(num_events // 20, num_items, 20, num_topics=1000, noise=0.2)


def items() -> None:
    """The default model's epoch on 400,000 events, with 10,000 items and a million, in turns."""
    epochs = {}
    for size in (10_000, 1_000_000):
        log = simulate(400_000, size)
        (model := kseqrec.models.KSeqRec(log.catalog)).compile(kseqrec.models.make_optimizer(2000))
        model.adapt(log)
        epochs[size] = partial(model.fit, log.to_dataset().take(-1), verbose=0)  # Counted already.
    turns = [
        {size: time_each(lambda run: run(), [epochs[size]])[0] for size in epochs} for _ in range(4)
    ]
    seconds = pd.DataFrame(turns[1:]).median()
    print(f"{seconds.round(2).to_dict()} seconds: {seconds.iloc[1] / seconds.iloc[0]:.2f}x")


def events() -> None:
    """One epoch of `train`, without the refit, then `export`, on a million items."""
    for size in (25_000_000, 2_500_000):
        with tempfile.TemporaryDirectory() as folder:
            run("-c", WRITE, str(size), folder)
            files = f"{folder}/events.csv --items {folder}/items.csv --all-items"
            for command in (
                f"train {files} --epochs 1 --no-refit --out {folder}/model",
                f"export {folder}/model {folder}/served",
            ):
                seconds, gigabytes = run("-m", "kseqrec", *command.split())
                print(
                    f"{size:,} events, {command.split()[0]}: {seconds:.0f} s, "
                    f"{1e6 * seconds / size:.1f} µs an event, {gigabytes:.2f} GB",
                    flush=True,
                )
            file = Path(folder, "model", "model.keras")
            print(f"model.keras has {file.stat().st_size / 1e9:.2f} GB")


def users() -> None:
    """Rank 200,000 items for 2,000 users, and for ten times as many."""
    for count in (2000, 20_000):
        seconds, gigabytes = run("-c", RANK, str(count))
        print(f"{count:,} users: {seconds:.0f} s, {gigabytes:.2f} GB", flush=True)


def request() -> None:
    """One history of 50 through the export of a million items, beside a bare product and top k."""
    import tensorflow as tf

    random, ids = np.random.default_rng(0), np.array([f"sku-{n}" for n in range(1_000_000)])
    model = kseqrec.models.KSeqRec(kseqrec.Catalog(ids))
    histories = ["\t".join(random.choice(ids, 50)) for _ in range(100)]
    vectors = model.backbone.item_vectors().numpy()
    with tf.Graph().as_default():
        query = tf.compat.v1.placeholder(tf.float32, (None, vectors.shape[1]))
        table, session = tf.Variable(vectors), tf.compat.v1.Session()
        best = tf.math.top_k(tf.matmul(query, table, transpose_b=True), 10)
        session.run(table.initializer)
    with (
        tempfile.TemporaryDirectory() as folder,
        kseqrec.serving.LoadedExport(kseqrec.export(model, folder)) as loaded,
    ):
        sides = {
            "SavedModel": lambda history: loaded.ask("serving_default", history=[history], k=[10]),
            "Product and top k": lambda _: session.run(best, {query: vectors[5:6]}),
        }
        turns = [{n: time_each(one, histories) for n, one in sides.items()} for _ in range(4)]
    for side, seconds in pd.DataFrame(turns[1:]).sum().items():
        print(f"{side}: p50 and p99 are {(1000 * np.percentile(seconds, [50, 99])).round(1)} ms")


def write_log(num_events: int, folder: str) -> None:
    write_events(log := simulate(num_events, 1_000_000), Path(folder, "events.csv"), log.times)
    numbers = np.arange(len(log.catalog))
    table = {"item": log.catalog.items, "topic": numbers % 1000, "brand": numbers % 9973}
    pd.DataFrame(table).to_csv(Path(folder, "items.csv"), index=False)


def run(*arguments: str) -> tuple[float, float]:
    """Return the seconds and the peak gigabytes of a new Python process."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed; its error is above.")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


if __name__ == "__main__":
    # Those that start processes come first, since a child's peak starts at its parent's.
    studies = {study.__name__: study for study in (events, users, items, request)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=studies)
    chosen = parser.parse_args().studies
    for study in (study for name, study in studies.items() if name in chosen):
        print(f"\n{study.__doc__}", flush=True)
        study()
