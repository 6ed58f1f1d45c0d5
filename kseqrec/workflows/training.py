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

from kseqrec.callbacks import RankingMetrics
from kseqrec.data import EventLog, Split, choose_split, seen_choice
from kseqrec.data.learned import LearnedEvents
from kseqrec.data.splits import TEST
from kseqrec.models import CGRec, CL4SRec, S3Rec, S3RecPretrainer, SASRec, Task
from kseqrec.models.record import TrainingRecord
from kseqrec.report import assess, describe_training
from kseqrec.workflows.fitting import Curve, epochs_for, fit
from kseqrec.workflows.folder import check_folder, save

METHODS = {"sasrec": SASRec, "s3rec": S3Rec, "cl4srec": CL4SRec, "cgrec": CGRec}

_VALIDATIONS = 10
_VALIDATION_TARGETS = 10_000
_PRETRAINING_SHARE = 0.2
_REFIT_SHARE = 0.5

logger = logging.getLogger(__name__)


def train(
    data: EventLog | Split,
    out: str | PathLike[str] | None = None,
    *,
    model: str = "sasrec",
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
        model: "sasrec", "s3rec", "cl4srec" or "cgrec".
        epochs: At most this many; by default 40, or fewer beyond a million events.
        split: "time" or "last". By default by time, if the log's times allow that.
        refit: Whether the model goes on to learn from the held-out events once it is tested.
        exclude_seen: Whether lists leave out a user's own items; by default, if people seldom
            repeat. The choice stays with the model.
        seed: Fixes the weights, the batches and the noise.
        overwrite: Whether a model in `out` may be replaced.
        callbacks: More Keras callbacks for the main training.
        **settings: The model's own, such as `hidden_dim`, `max_length` or `loss`.
    """
    _check(data, model, epochs, split)
    if out is not None:
        check_folder(Path(out), overwrite)
    parts = data if isinstance(data, Split) else choose_split(data, split)
    parts.train.require_targets()
    log, epochs = parts.log, epochs or epochs_for(parts.train)
    exclude_seen, seen_reason = seen_choice(parts.train, exclude_seen)
    logger.info("%s\n%s", parts.description, seen_reason)

    keras.utils.set_random_seed(seed)
    task = _create(model, parts.train, epochs, seed, settings)
    curve, kept_epoch = _fit_best(task, parts, epochs, exclude_seen, seed, callbacks)
    report = assess(task, parts, exclude_seen)

    if refit := refit and len(parts.train) < len(log):
        logger.info("Tested. Now the model learns from all events, the held-out ones too.")
        fit(task, log, math.ceil(kept_epoch * _REFIT_SHARE), seed, "Refit")
    report |= describe_training(task, curve, kept_epoch, refit, seen_reason, seed)
    learned = log if refit else log.keep_events(parts.parts != TEST)
    options = log.origin.options.chosen("layout", "events", "filters") if log.origin else {}
    task.record = TrainingRecord(exclude_seen, options, LearnedEvents.of(learned), report)
    if out is not None:
        save(task, out, overwrite)
    return task


def _check(data: object, model: str, epochs: int | None, split: str | None) -> None:
    if not isinstance(data, EventLog | Split):
        raise TypeError(f"Read the {type(data).__name__} with `kseqrec.read_events` first.")
    if model not in METHODS:
        raise ValueError(f"`model={model!r}` is unknown; use one of {', '.join(METHODS)}.")
    if epochs is not None and epochs < 1:
        raise ValueError(f"`epochs={epochs}` must be at least 1.")
    if split is not None and isinstance(data, Split):
        raise ValueError("The data is split already; leave out `split=`.")


def _create(name: str, log: EventLog, epochs: int, seed: int, settings: dict[str, Any]) -> Task:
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
