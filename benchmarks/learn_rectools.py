"""RecTools' SASRec learns for a given time. Runs in the peer's environment.

Each turn is an epoch, and reports the validation NDCG@10 that follows it, which is not timed.
"""

import sys
import time

import numpy as np
import pandas as pd

from benchmarks.rectools_model import make_sasrec, read_dataset
from benchmarks.turns import Turns

events_file, targets_file, loss, batch_size = sys.argv[1:]
dataset, model = read_dataset(events_file), make_sasrec(loss, int(batch_size))
targets, turns = pd.read_csv(targets_file, header=0, names=["user_id", "item_id"]), Turns()
while True:
    turns.begin()
    started = time.perf_counter()
    model.fit_partial(dataset, min_epochs=1, max_epochs=1)
    seconds = time.perf_counter() - started
    lists = model.recommend(
        targets["user_id"], dataset, k=10, filter_viewed=True, on_unsupported_targets="ignore"
    )
    gains = 1 / np.log2(lists.merge(targets)["rank"] + 1)
    turns.end(seconds=seconds, ndcg=gains.sum() / len(targets))
