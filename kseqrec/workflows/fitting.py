"""One run of `fit`, and the choice of its best epoch."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from kseqrec.callbacks import RankingMetrics, ShapleyReweighter
from kseqrec.catalog import FIRST_ITEM_ID, Catalog
from kseqrec.data import EventLog, Holdout
from kseqrec.models import CGRec, KSeqRec, Task, make_optimizer
from kseqrec.progress import job
from kseqrec.ranking import evaluate, fit_blend
from kseqrec.workflows.defaults import Schedule, batch_size_for

Run = dict[str, Any]  # The entries of report.json that say how training went.
Curve = list[dict[str, float]]

_MIN_EVENTS_FOR_XLA = 1_500_000
_VALIDATIONS = 10
_VALIDATION_TARGETS = 10_000

logger = logging.getLogger(__name__)


def items_to_train(log: EventLog, earlier: Catalog | None = None) -> Catalog:
    """An item that nobody could take yet would only be pushed down, so it joins afterwards."""
    catalog = log.catalog
    is_trained = np.bincount(log.item_ids, minlength=catalog.num_tokens) > 0
    if earlier is not None:
        is_trained[catalog.encode(earlier.items)] = True
    items = catalog.decode(FIRST_ITEM_ID + np.flatnonzero(is_trained[FIRST_ITEM_ID:]))
    return catalog if len(items) == len(catalog) else catalog.select(items)


def uses_xla(log: EventLog, schedule: Schedule) -> bool:
    """A short run is over before XLA would have compiled it."""
    return schedule.epochs * len(log) > _MIN_EVENTS_FOR_XLA


def fit_best(
    model: Task,
    train: EventLog,
    validation: Holdout,
    schedule: Schedule,
    exclude_seen: bool,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> Run:
    """Train, and leave the model as it did best on the validation targets."""
    run: Run = {"seed": schedule.seed, "optimizer": schedule.optimizer, "validation": {}}
    if not len(validation):
        logger.info("There are no validation targets, so all %d epochs run.", schedule.epochs)
        curve = fit(model, train, schedule, "Training", callbacks)
        return run | {"curve": curve, "kept_epoch": len(curve)}
    validate = RankingMetrics(
        validation := validation.sample(_VALIDATION_TARGETS),
        every=math.ceil(schedule.epochs / _VALIDATIONS),
        patience=max(schedule.epochs // 2, 2),  # The figure often stalls, then rises at the end.
        exclude_seen=exclude_seen,
    )
    curve = fit(model, train, schedule, "Training", [validate, *callbacks])
    if isinstance(model, KSeqRec):
        fit_blend(model, validation, exclude_seen)
    run["validation"] = dict(evaluate(model, validation, exclude_seen=exclude_seen))
    return run | {"curve": curve, "kept_epoch": validate.best_epoch or len(curve)}


def fit(
    model: Task,
    log: EventLog,
    schedule: Schedule,
    label: str,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> Curve:
    """Train for a whole learning-rate schedule, and return each epoch's figures."""
    epochs, seed = schedule.epochs, schedule.seed
    log, batch_size = log.with_catalog(model.catalog), batch_size_for(log)
    dataset = log.to_dataset(batch_size, model.backbone.max_length, seed=seed)
    steps = epochs * len(dataset)
    if isinstance(model, CGRec) and len(model.catalog.domains) > 1:
        callbacks = [*callbacks, ShapleyReweighter(log, batch_size, seed=seed)]
    optimizer = make_optimizer(steps, **schedule.optimizer)
    model.compile(optimizer, jit_compile=uses_xla(log, schedule))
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
