"""Read a log with pandas and index it with RecTools, once a turn, in the peer's environment."""

import sys
from typing import Any

import pandas as pd
from rectools.dataset import Dataset

from benchmarks.turns import Turns


def read(path: str, order: str) -> Dataset:
    if path.endswith(".parquet"):
        events = pd.read_parquet(path)
    else:
        events = pd.read_json(path, lines=True) if path.endswith(".jsonl") else pd.read_csv(path)
    events.columns = pd.Index(["user_id", "item_id", "datetime"])
    unit: Any = "s" if events["datetime"].dtype.kind == "i" else None
    events["datetime"], events["weight"] = pd.to_datetime(events["datetime"], unit=unit), 1.0
    if order == "sorted":
        events = events.sort_values(["user_id", "datetime"], kind="stable")
    return Dataset.construct(events)


turns = Turns()
while True:
    turns.begin()
    read(*sys.argv[1:])
    turns.end()
