"""Our side of each row in `speed`, and the floors. `python -m benchmarks.jobs FOLDER JOB ARGS`

The folder holds the log, as `speed` wrote it. Each job loads only what it needs.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import kseqrec
from benchmarks.turns import Turns, repeat, repeat_each
from kseqrec.progress import quiet_tensorflow

ROOT = Path(__file__).parents[1]


def prepare(length: str) -> None:
    """Weights that are barely trained cost the same as trained ones."""
    log = kseqrec.read_events("events.csv")
    options: dict[str, Any] = {"epochs": 1, "refit": False, "max_length": int(length)}
    kseqrec.export(kseqrec.train(log, "model", split="last", **options), "served")


def read(file: str) -> None:
    repeat(lambda: kseqrec.read_events(file))


def split() -> None:
    repeat(kseqrec.read_events("events.csv").leave_one_out)


def pack(length: str) -> None:
    log = kseqrec.read_events("train.csv")
    repeat(lambda: log.to_dataset(max_length=int(length)))


def epoch(length: str, method: str, loss: str = "") -> None:
    import keras

    class TakeTurns(keras.callbacks.Callback, Turns):
        def on_epoch_begin(self, *_: Any) -> None:
            self.begin()

        def on_epoch_end(self, *_: Any) -> None:
            self.end()

    log = kseqrec.read_events(
        "train.csv", **({} if loss else {"items": "items.csv", "domain": "shop"})
    )
    settings = {"max_length": int(length), **({"loss": loss} if loss else {})}
    model = getattr(kseqrec.models, method)(log.catalog, **settings)
    model.compile(optimizer="adam")
    model.fit(
        log.to_dataset(max_length=int(length)), epochs=10**6, callbacks=[TakeTurns()], verbose=0
    )


def products(length: str) -> None:
    """As many multiplications as an epoch of the default SASRec, in the squares that XLA likes."""
    import tensorflow as tf

    targets = kseqrec.read_events("train.csv").is_predictable.sum()
    forward = 2 * (6 * 64 * 64 + 2 * int(length) * 64) + 512 * 64  # Two blocks, then the negatives.
    square, multiply = tf.ones((1024, 1024)), tf.function(tf.matmul, jit_compile=True)
    count = max(round(3 * forward * targets / 1024**3), 1)
    repeat(lambda: [multiply(square, square) is None for _ in range(count)])


def evaluate() -> None:
    model, test = kseqrec.load("model"), kseqrec.read_events("events.csv").leave_one_out().test
    repeat(lambda: kseqrec.evaluate(model, test, k=10, exclude_seen=True))


def recommend_all() -> None:
    model, log = kseqrec.load("model"), kseqrec.read_events("train.csv")
    repeat(lambda: kseqrec.recommend(model, log, exclude_seen=True))


def recommend_one() -> None:
    model = kseqrec.load("model")
    repeat_each(lambda one: kseqrec.recommend(model, [one], exclude_seen=True), _histories()[:100])


def similar() -> None:
    model = kseqrec.load("model")
    repeat(lambda: kseqrec.similar(model, model.catalog.items))


def serve_one() -> None:
    served = kseqrec.serving.LoadedExport("served/1")
    requests = [{"history": ["\t".join(one)], "k": [10]} for one in _histories()[:100]]
    repeat_each(lambda fields: served.ask("serving_default", **fields), requests)


def serve_all() -> None:
    served = kseqrec.serving.LoadedExport("served/1")
    # A request is as wide as its longest history, so like lengths travel together.
    rows = ["\t".join(one) for one in sorted(_histories(), key=len)]
    batches = [rows[start : start + 128] for start in range(0, len(rows), 128)]
    repeat(
        lambda: [served.ask("serving_default", history=one, k=[10] * len(one)) for one in batches]
    )


def report() -> None:
    from kseqrec.report import assess, render

    model, split = kseqrec.load("model"), kseqrec.read_events("events.csv").leave_one_out()
    seen = kseqrec.data.seen_choice(split.train, True)
    repeat(lambda: render(model.record.report | assess(model, split, seen, len(split.test))))


def load() -> None:
    repeat(lambda: kseqrec.load("model"))


def export() -> None:
    model = kseqrec.load("model")
    repeat(lambda: kseqrec.export(model, tempfile.mkdtemp(dir=".")))


def python(*words: str) -> None:
    """A new process each time, as a user starts it."""
    command = [
        sys.executable,
        *shlex.split(" ".join(words).replace("ROOT", shlex.quote(str(ROOT)))),
    ]
    repeat(lambda: subprocess.run(command, check=True, capture_output=True))


def _histories() -> list[list[str]]:
    log = kseqrec.read_events("train.csv")
    ids, ends = log.catalog.decode(log.item_ids).tolist(), log.offsets
    return [ids[ends[user] : ends[user + 1]] for user in range(len(log.users))]


if __name__ == "__main__":
    quiet_tensorflow()
    folder, job, *arguments = sys.argv[1:]
    os.chdir(folder)
    globals()[job](*arguments)
