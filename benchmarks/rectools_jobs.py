"""RecTools' side of each row in `speed`. It runs in the peer's environment."""

import os
import subprocess
import sys
from typing import Any

import pandas as pd

from benchmarks.turns import Turns, repeat, repeat_each

BATCH_SIZE = 128  # Its default. It is no faster with 32, 64 or 256.


def prepare(length: str) -> None:
    _sasrec("BCE", length, max_steps=1).fit(_read("train.csv")).save("rectools.pkl")


def read(file: str) -> None:
    repeat(lambda: _read(file))


def split() -> None:
    from rectools.model_selection import LastNSplitter

    dataset = _read("events.csv")
    splitter = LastNSplitter(1, 2, False, False, False)

    def work() -> None:
        (train, validation, _), (_, test, _) = splitter.split(dataset.interactions)
        dataset.filter_interactions(train), dataset.interactions.df.iloc[[*validation, *test]]

    repeat(work)


def pack(length: str) -> None:
    dataset, preparator = _read("train.csv"), _sasrec("BCE", length).data_preparator
    repeat(lambda: (preparator.process_dataset_train(dataset), preparator.get_dataloader_train()))


def epoch(length: str, loss: str) -> None:
    from pytorch_lightning import Callback

    class TakeTurns(Callback, Turns):
        def on_train_epoch_start(self, *_: Any) -> None:
            self.begin()

        def on_train_epoch_end(self, *_: Any) -> None:
            self.end()

    _sasrec(loss, length, max_epochs=-1, callbacks=[TakeTurns()]).fit(_read("train.csv"))


def evaluate() -> None:
    from rectools.metrics import MRR, NDCG, HitRate, calc_metrics

    events = _read("events.csv").get_raw_interactions()
    test, model, dataset = events.groupby("user_id").tail(1), _load(), _read("train.csv")
    metrics = {"hr": HitRate(10), "ndcg": NDCG(10), "mrr": MRR(10)}
    repeat(lambda: calc_metrics(metrics, _recommend(model, dataset), test))


def recommend_all() -> None:
    model, dataset = _load(), _read("train.csv")
    repeat(lambda: _recommend(model, dataset))


def recommend_one() -> None:
    model, dataset = _load(), _read("train.csv")
    users = dataset.user_id_map.external_ids[:100].tolist()
    repeat_each(lambda user: _recommend(model, dataset, [user]), users)


def similar() -> None:
    model, dataset = _load(), _read("train.csv")
    items = model.data_preparator.get_known_item_ids()
    repeat(lambda: model.recommend_to_items(items, dataset, k=10))


def load() -> None:
    repeat(_load)


def start() -> None:
    import rectools.models  # noqa: F401


def inspect() -> None:
    _read("events.csv")


def train(length: str) -> None:
    """Without our command's validation, baselines and report."""
    _sasrec("BCE", length, max_epochs=1).fit(_read("train.csv")).save("rectools-again.pkl")


def write_lists() -> None:
    _recommend(_load(), _read("train.csv")).to_csv("rectools.csv")


def python(*job: str) -> None:
    """One of these jobs in a new process each time."""
    command = [sys.executable, "-m", "benchmarks.rectools_jobs", os.getcwd(), *job]
    repeat(lambda: subprocess.run(command, check=True, capture_output=True, cwd=STARTED_IN))


def _read(file: str) -> Any:
    """`Dataset.construct` does not order events, so pandas does."""
    from rectools.dataset import Dataset

    if file.endswith(".parquet"):
        events = pd.read_parquet(file)
    else:
        events = pd.read_json(file, lines=True) if file.endswith(".jsonl") else pd.read_csv(file)
    events.columns = pd.Index(["user_id", "item_id", "datetime"])
    unit: Any = "s" if events["datetime"].dtype.kind == "i" else None
    events["datetime"], events["weight"] = pd.to_datetime(events["datetime"], unit=unit), 1.0
    return Dataset.construct(events.sort_values(["user_id", "datetime"], kind="stable"))


def _sasrec(loss: str, length: str, **training: Any) -> Any:
    from benchmarks.rectools_model import make_sasrec

    return make_sasrec(loss, BATCH_SIZE, int(length), **training)


def _load() -> Any:
    from rectools.models import SASRecModel

    return SASRecModel.load("rectools.pkl")


def _recommend(model: Any, dataset: Any, users: Any = None) -> Any:
    users = dataset.user_id_map.external_ids if users is None else users
    return model.recommend(
        users, dataset, k=10, filter_viewed=True, on_unsupported_targets="ignore"
    )


if __name__ == "__main__":
    STARTED_IN = os.getcwd()
    folder, job, *arguments = sys.argv[1:]
    os.chdir(folder)
    globals()[job](*arguments)
