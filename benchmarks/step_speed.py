"""Time training steps on synthetic batches, on any backend and device. It needs no TensorFlow.

    KERAS_BACKEND=jax python -m benchmarks.step_speed --batch-size 32 512

It needs Keras, the backend, NumPy, SciPy, pandas and Arrow. JAX uses a GPU where it finds one.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from kseqrec.catalog import FIRST_ITEM_ID, Catalog
from kseqrec.layers import SequenceAugmenter, WholeHistories
from kseqrec.models import CGRec, CL4SRec, KSeqRec, S3RecPretrainer, SASRec

Batch = dict[str, Any]
MODELS: dict[str, Callable[..., keras.Model]] = {
    "SASRec": SASRec,
    "KSeqRec": KSeqRec,
    "CGRec": CGRec,
    "S3RecPretrainer": S3RecPretrainer,
    "CL4SRec": CL4SRec,
    "CL4SRec, summary='state'": partial(CL4SRec, summary="state"),
}


def synthetic_rows(rows: int, args: argparse.Namespace) -> Batch:
    """Return full rows of equally long histories of random items."""
    segments = 1 + np.arange(args.max_length) // args.history_length
    shape = (2, rows, args.max_length)
    item_ids, target_ids = FIRST_ITEM_ID + np.random.default_rng(0).integers(args.items, size=shape)
    tables = {
        "item_ids": item_ids,
        "segment_ids": np.tile(segments, (rows, 1)),
        "target_ids": target_ids,
        "user_ids": 1 + np.arange(rows * segments[-1]).reshape(rows, -1),
    }
    return {name: table.astype("int32") for name, table in tables.items()}


class TwoViews(keras.Model):
    """Makes the default CL4SRec's two views, and does nothing with them.

    When idle it hands its input on instead, which shows what a call itself costs.
    """

    def __init__(self, idle: bool) -> None:
        super().__init__()
        self.idle = idle
        self.whole_histories = WholeHistories()
        self.augmenter = SequenceAugmenter()
        self.compile(jit_compile=keras.backend.backend() != "torch")

    def call(self, batch: Batch) -> Any:
        if self.idle:
            return ((batch["item_ids"], batch["segment_ids"]),) * 2
        ids = self.whole_histories(**batch)
        return self.augmenter(*ids, training=True), self.augmenter(*ids, training=True)


def time_steps(runs: dict[str, Callable[[], object]], args: argparse.Namespace) -> dict[str, float]:
    """Return each run's median milliseconds a step. They take turns, after one that compiles."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(1 + args.turns):
        for name, run in runs.items():
            started = time.perf_counter()
            for _ in range(args.steps):
                run()  # Ends by fetching its results, so the device has finished.
            times[name].append(1000 * (time.perf_counter() - started) / args.steps)
    return {name: statistics.median(values[1:]) for name, values in times.items()}


def peak_flops(args: argparse.Namespace) -> float:
    size = 8192 if "cpu" not in str(ops.zeros(()).device).lower() else 1024
    square = ops.ones((size, size), keras.config.dtype_policy().compute_dtype)
    times = time_steps({"product": lambda: float(ops.matmul(square, square)[0, 0])}, args)
    return 2 * size**3 / times["product"] * 1000


def main(args: argparse.Namespace) -> None:
    keras.config.set_dtype_policy(args.dtype)
    labels = {item: [item % 20, item % 500] for item in range(args.items)}
    catalog = Catalog(labels, labels, categories=labels)
    peak = peak_flops(args)
    device = ops.zeros(()).device
    print(f"{keras.backend.backend()} on {device}, {args.dtype}, {args.items:,} items")
    print(f"A large matrix product reaches {peak / 1e9:,.0f} GFLOP/s.")
    for rows in args.batch_size:
        data = synthetic_rows(rows, args)
        # Not `fit`: on TensorFlow it feeds arrays through tf.data, whose tuner adds whole seconds.
        runs: dict[str, Callable[[], object]] = {}
        for name, make in MODELS.items():
            model = make(catalog, max_length=args.max_length)
            model.compile(optimizer="adam")
            runs[name] = partial(model.train_on_batch, data)
        for name in ("views", "idle"):
            runs[name] = partial(TwoViews(name == "idle").predict_on_batch, data)
        times = time_steps(runs, args)
        views = times.pop("views") - times.pop("idle")
        events = 1000 * rows * args.max_length
        print(f"\n{rows} rows a batch. Augmenter, two views: {events / views:,.0f} events/s.")
        for name, step in times.items():
            print(f"  {name}: {step:.1f} ms a step, {events / step:,.0f} events/s")
        # Forward and backward: two blocks of width 64, then 512 negatives.
        flops = 6 * (2 * (6 * 64 * 64 + 2 * args.max_length * 64) + 512 * 64)
        print(f"  SASRec runs at {flops * events / times['SASRec'] / peak:.0%} of that peak.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--batch-size", type=int, nargs="+", default=[32], help="rows")
    add("--items", type=int, default=12_000)
    add("--max-length", type=int, default=50)
    add("--history-length", type=int, default=5)
    add("--dtype", default="float32", help="or mixed_bfloat16")
    add("--turns", type=int, default=5)
    add("--steps", type=int, default=20, help="in a turn")
    main(parser.parse_args())
