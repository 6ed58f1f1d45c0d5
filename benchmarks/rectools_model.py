"""RecTools' SASRec at the papers' size, and its data. Runs in the peer's environment."""

from typing import Any

import pandas as pd
from pytorch_lightning import Trainer
from rectools.dataset import Dataset
from rectools.models import SASRecModel

_training: dict[str, Any] = {}  # RecTools would try to write its callbacks into a config.


def read_dataset(events_file: str) -> Dataset:
    """Read what `peer.write_events` wrote."""
    events = pd.read_csv(events_file, header=0, names=["user_id", "item_id", "datetime"])
    times = pd.to_datetime(events["datetime"], unit="s")
    return Dataset.construct(events.assign(datetime=times, weight=1.0))


def make_sasrec(loss: str, batch_size: int, max_length: int = 50, **training: Any) -> SASRecModel:
    """`training` goes to Lightning's `Trainer`."""
    _training.update(training)
    return SASRecModel(
        n_factors=64,
        n_blocks=2,
        n_heads=2,
        session_max_len=max_length,
        dropout_rate=0.5,
        loss=loss,
        n_negatives=1,
        batch_size=batch_size,
        get_trainer_func=_make_trainer,
    )


def _make_trainer() -> Trainer:
    return Trainer(
        accelerator="cpu",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **_training,
    )
