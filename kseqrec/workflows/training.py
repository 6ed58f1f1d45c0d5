"""`train`: from a log to a tested model that knows all of its events."""

import logging
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kseqrec.callbacks import RankingMetrics
from kseqrec.catalog import FIRST_ITEM_ID, Catalog
from kseqrec.data import EventLog, Split, choose_split, seen_choice
from kseqrec.data.learned import LearnedEvents
from kseqrec.data.splits import TEST
from kseqrec.models import CGRec, CL4SRec, S3Rec, S3RecPretrainer, SASRec, Task, carry_over
from kseqrec.models.method import Method
from kseqrec.models.record import TrainingRecord
from kseqrec.options import ReadOptions
from kseqrec.report import assess, describe_training
from kseqrec.workflows.continuation import Start, open_earlier, split_after
from kseqrec.workflows.fitting import Curve, epochs_for, fit
from kseqrec.workflows.folder import check_folder, save

METHODS = {"sasrec": SASRec, "s3rec": S3Rec, "cl4srec": CL4SRec, "cgrec": CGRec}

_VALIDATIONS = 10
_VALIDATION_TARGETS = 10_000
_PRETRAINING_SHARE = 0.2
_REFIT_SHARE = 0.5
_CONTINUING_SHARE = 0.125

logger = logging.getLogger(__name__)


def train(
    data: EventLog | Split,
    out: str | PathLike[str] | None = None,
    *,
    model: str | None = None,
    start_from: Start | None = None,
    epochs: int | None = None,
    split: str | None = None,
    refit: bool = True,
    exclude_seen: bool | None = None,
    seed: int = 0,
    overwrite: bool = False,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    **settings: Any,
) -> Task:
    """Split a log, train until validation stalls, test against baselines, then learn the rest.

    The result's `record.report` has the figures. They describe the model before the refit.

    Args:
        data: A log, or a split of your own.
        out: A folder for model.keras, report.json and report.html.
        model: "sasrec" (the default), "s3rec", "cl4srec" or "cgrec".
        start_from: An earlier model from `train`, or its folder, to go on from. It stays as it is.
        epochs: At most this many; by default 40, or fewer beyond a million events. Going on from
            an earlier model takes an eighth of that.
        split: "time" or "last". By default by time, if the log's times allow that.
        refit: Whether the model goes on to learn from the held-out events once it is tested.
        exclude_seen: Whether lists leave out a user's own items; by default, if people seldom
            repeat, or as the earlier model does. The choice stays with the model.
        seed: Fixes the weights, the batches and the noise.
        overwrite: Whether a model in `out` may be replaced.
        callbacks: More Keras callbacks for the main training.
        **settings: The model's own, such as `hidden_dim`, `max_length` or `loss`.
    """
    _check(data, model, epochs, split)
    if out is not None:
        check_folder(Path(out), overwrite)
    earlier, record = (None, None) if start_from is None else open_earlier(start_from)
    if earlier is None or record is None:
        parts = data if isinstance(data, Split) else choose_split(data, split)
        epochs = epochs or epochs_for(parts.train)
    else:
        _check_unchanged(earlier, model, settings)
        parts = split_after(earlier, record, data, split)
        epochs = epochs or math.ceil(epochs_for(parts.train) * _CONTINUING_SHARE)
    parts.train.require_targets()
    as_before = None if record is None else record.exclude_seen
    exclude_seen, seen_reason = seen_choice(parts.train, exclude_seen, as_before)
    logger.info("%s\n%s", parts.description, seen_reason)

    keras.utils.set_random_seed(seed)
    log, catalog = parts.log, _items_to_train(parts.log, earlier)
    if earlier is None:
        task = _create(model or "sasrec", parts.train.with_catalog(catalog), epochs, seed, settings)
    else:
        task = carry_over(earlier, catalog)
    curve, kept_epoch = _fit_best(task, parts, epochs, exclude_seen, seed, callbacks)
    report = assess(result := carry_over(task, log.catalog), parts, exclude_seen)

    def describe(refit: bool) -> dict[str, Any]:
        return report | describe_training(task, curve, kept_epoch, refit, seen_reason, seed)

    chosen_on = log.keep_events(parts.parts != TEST)
    result.record = _record(chosen_on, record, describe(refit=False))
    if refit and len(parts.train) < len(log):
        logger.info("Now the model learns from all events, the held-out ones too.")
        fit(task, log, math.ceil(kept_epoch * _REFIT_SHARE), seed, "Refit")
        tested, result = result.to_bytes(), carry_over(task, log.catalog)
        result.record = replace(_record(log, record, describe(refit=True)), tested=tested)
    if out is not None:
        save(result, out, overwrite)
    return result


def _check(data: object, model: str | None, epochs: int | None, split: str | None) -> None:
    if not isinstance(data, EventLog | Split):
        raise TypeError(f"Read the {type(data).__name__} with `kseqrec.read_events` first.")
    if model not in (None, *METHODS):
        raise ValueError(f"`model={model!r}` is unknown; use one of {', '.join(METHODS)}.")
    if epochs is not None and epochs < 1:
        raise ValueError(f"`epochs={epochs}` must be at least 1.")
    if split is not None and isinstance(data, Split):
        raise ValueError("The data is split already; leave out `split=`.")


def _check_unchanged(earlier: Method, model: str | None, settings: dict[str, Any]) -> None:
    if changes := [*settings, *["model"] * (METHODS.get(model or "") not in (None, type(earlier)))]:
        raise ValueError(
            f"The earlier model is a {type(earlier).__name__}, and going on from it keeps its "
            f"design. Leave out `{changes[0]}=`, or train anew."
        )


def _items_to_train(log: EventLog, earlier: Method | None) -> Catalog:
    """An item that nobody could take yet would only be pushed down, so it joins afterwards."""
    catalog = log.catalog
    is_trained = np.bincount(log.item_ids, minlength=catalog.num_tokens) > 0
    if earlier is not None:
        is_trained[catalog.encode(earlier.catalog.items)] = True
    items = catalog.decode(FIRST_ITEM_ID + np.flatnonzero(is_trained[FIRST_ITEM_ID:]))
    return catalog if len(items) == len(catalog) else catalog.select(items)


def _record(
    log: EventLog, earlier: TrainingRecord | None, report: dict[str, Any]
) -> TrainingRecord:
    """`log` holds the events that the model has learned from or was chosen on."""
    options = log.origin.options if log.origin else ReadOptions()
    item_options = options.chosen("items")
    if log.origin and log.origin.attributes is not None:
        item_options["attributes"] = log.origin.attributes
    learned = LearnedEvents.of(log)
    if earlier is not None:
        learned, item_options = learned.union(earlier.learned), earlier.item_options | item_options
    read_options = options.chosen("layout", "events", "filters")
    return TrainingRecord(report["exclude_seen"], read_options, item_options, learned, report)


def _create(name: str, log: EventLog, epochs: int, seed: int, settings: dict[str, Any]) -> Method:
    if name == "cgrec" and not log.catalog.levels:
        warnings.warn(
            "CGRec has no domains or categories to work with. Name their columns with `domain=` "
            "and `hierarchy=`.",
            stacklevel=3,
        )
    task = METHODS[name](log.catalog, **{"num_negatives": 1024, **settings})
    if name == "s3rec":
        pretrainer = S3RecPretrainer(log.catalog, task.backbone)
        all_types = replace(log, is_target=None)
        fit(pretrainer, all_types, math.ceil(epochs * _PRETRAINING_SHARE), seed, "Pre-training")
    return task


def _fit_best(
    task: Task,
    parts: Split,
    epochs: int,
    exclude_seen: bool,
    seed: int,
    callbacks: Sequence[keras.callbacks.Callback],
) -> tuple[Curve, int]:
    """Return the learning curve, and the epoch whose weights the model is left with."""
    if not len(parts.validation):
        logger.info("There are no validation targets, so all %d epochs run.", epochs)
        curve = fit(task, parts.train, epochs, seed, "Training", callbacks)
        return curve, len(curve)
    validate = RankingMetrics(
        parts.validation.sample(_VALIDATION_TARGETS),
        every=math.ceil(epochs / _VALIDATIONS),
        patience=max(epochs // 2, 2),  # The figure often stalls, then rises as the rate falls.
        exclude_seen=exclude_seen,
    )
    curve = fit(task, parts.train, epochs, seed, "Training", [validate, *callbacks])
    return curve, validate.best_epoch or len(curve)
