"""RecTools' SASRec at the papers' size, one epoch a turn. Runs in the peer's environment."""

import sys
from typing import Any

import pandas as pd
from pytorch_lightning import Callback, Trainer
from rectools.dataset import Dataset
from rectools.models import SASRecModel

from benchmarks.turns import Turns


class TakeTurns(Callback, Turns):
    def on_train_epoch_start(self, *_: Any) -> None:
        self.begin()

    def on_train_epoch_end(self, *_: Any) -> None:
        self.end()


def make_trainer(**_: Any) -> Trainer:
    return Trainer(
        max_epochs=-1,
        accelerator="cpu",
        callbacks=[TakeTurns()],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


events_file, loss, batch_size = sys.argv[1:]
events = pd.read_csv(events_file, header=0, names=["user_id", "item_id", "datetime"])
events = events.assign(datetime=pd.to_datetime(events["datetime"], unit="s"), weight=1.0)
SASRecModel(
    n_factors=64,
    n_blocks=2,
    n_heads=2,
    session_max_len=50,
    dropout_rate=0.5,
    loss=loss,
    n_negatives=1,
    batch_size=int(batch_size),
    get_trainer_func=make_trainer,
).fit(Dataset.construct(events))
