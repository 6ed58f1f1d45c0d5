"""One run of `fit`, with settings that follow from the size of the log."""

import logging
from collections.abc import Callable, Sequence

import keras
import numpy as np

from kseqrec.callbacks import ShapleyReweighter
from kseqrec.catalog import FIRST_ITEM_ID
from kseqrec.data import EventLog
from kseqrec.models import CGRec, Task, make_optimizer
from kseqrec.progress import job

Curve = list[dict[str, float]]

_MIN_EVENTS_FOR_XLA = 1_500_000

logger = logging.getLogger(__name__)


def batch_size_for(log: EventLog) -> int:
    """Return 32 rows, or fewer for a small log, so that an epoch still has some thirty steps."""
    return min(max(len(log) // 1500, 1), 32)


def epochs_for(log: EventLog) -> int:
    """Return 40, or fewer beyond a million events, where an epoch teaches more."""
    return min(max(40_000_000 // len(log), 4), 40)


def fit(
    model: Task,
    log: EventLog,
    epochs: int,
    seed: int,
    label: str,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> Curve:
    """Train for a whole learning-rate schedule, and return each epoch's figures."""
    log, batch_size = log.with_catalog(model.catalog), batch_size_for(log)
    dataset = log.to_dataset(batch_size, model.backbone.max_length, seed=seed)
    steps = epochs * len(dataset)
    if isinstance(model, CGRec) and len(model.catalog.domains) > 1:
        callbacks = [*callbacks, ShapleyReweighter(log, batch_size, seed=seed)]
    # A short run is over before XLA would have compiled it.
    model.compile(make_optimizer(steps), jit_compile=epochs * len(log) > _MIN_EVENTS_FOR_XLA)
    with job(label, steps) as report:
        watcher = _Watcher(label, report)
        model.fit(dataset, epochs=epochs, callbacks=[*callbacks, watcher], verbose=0)
    # `fit` counts targets, which leaves out what users take first.
    model.backbone.popularity.assign(np.pad(log.item_counts, (FIRST_ITEM_ID, 0)))
    return watcher.curve


class _Watcher(keras.callbacks.Callback):
    """Reports progress, and keeps each epoch's logs. Keras's history loses their epochs."""

    def __init__(self, label: str, report: Callable[[int], None]) -> None:
        super().__init__()
        self.label, self.report = label, report
        self.curve: Curve = []

    def on_train_batch_end(self, batch: int, logs: dict[str, float] | None = None) -> None:
        self.report(len(self.curve) * self.params["steps"] + batch + 1)

    def on_epoch_end(self, epoch: int, logs: dict[str, float] | None = None) -> None:
        figures = {name: float(value) for name, value in (logs or {}).items()}
        self.curve.append({"epoch": epoch + 1, **figures})
        if (score := figures.get("val_ndcg@10")) is not None:
            logger.info(
                "Epoch %d of %d: loss %.3f, validation NDCG@10 %.4f",
                *(epoch + 1, self.params["epochs"], figures["loss"], score),
            )
