"""`train`: from a log to a tested model that knows all of its events."""

import logging
import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import keras

from kseqrec.data import EventLog, Split, choose_split, seen_choice
from kseqrec.models import Task, carry_over
from kseqrec.models.method import Method
from kseqrec.workflows.continuation import Start, open_earlier, split_after
from kseqrec.workflows.defaults import Schedule, epochs_for
from kseqrec.workflows.finishing import finish
from kseqrec.workflows.fitting import fit_best, items_to_train
from kseqrec.workflows.folder import check_folder, save
from kseqrec.workflows.methods import DEFAULT, METHODS, check_name, create, pretrain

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
        model: "kseqrec" (the default), "sasrec", "s3rec", "cl4srec" or "cgrec".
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
        **settings: The model's own, such as `hidden_dim`, `max_length` or `loss`; the optimiser's
            `learning_rate` and `weight_decay`; and for S3-Rec `pretraining`, a dictionary of
            `S3RecPretrainer`'s.
    """
    check_data(data, epochs, split)
    check_name(model)
    if out is not None:
        check_folder(Path(out), overwrite)
    optimizer = {name: settings.pop(name) for name in Schedule.OPTIMIZER if name in settings}
    earlier, record = (None, None) if start_from is None else open_earlier(start_from)
    if earlier is None or record is None:
        parts = as_split(data, split)
        schedule = Schedule.of(parts.train, epochs, seed, **optimizer)
    else:
        _check_unchanged(earlier, model, settings)
        parts = as_split(split_after(earlier, record, data, split), None)
        epochs = epochs or math.ceil(epochs_for(parts.train) * _CONTINUING_SHARE)
        schedule = Schedule(epochs, seed, **record.report["optimizer"] | optimizer)
    seen = seen_choice(parts.train, exclude_seen, None if record is None else record.exclude_seen)
    logger.info("%s\n%s", parts.description, seen[1])

    keras.utils.set_random_seed(seed)
    if earlier is None:
        pretraining = settings.pop("pretraining", {}) if model == "s3rec" else None
        events = parts.train.with_catalog(items_to_train(parts.log))
        task = create(model or DEFAULT, events, **settings)
        if pretraining is not None:
            task.backbone.set_weights(pretrain(events, schedule, settings, **pretraining))
    else:
        task = carry_over(earlier, items_to_train(parts.log, earlier.catalog))
    run = fit_best(task, parts.train, parts.validation, schedule, seen[0], callbacks)
    result = finish(task, parts, run, seen, refit, record)
    if out is not None:
        save(result, out, overwrite)
    return result


def check_data(data: object, epochs: int | None, split: str | None) -> None:
    """Refuse the arguments that no job could work with."""
    if not isinstance(data, EventLog | Split):
        raise TypeError(f"Read the {type(data).__name__} with `kseqrec.read_events` first.")
    if epochs is not None and epochs < 1:
        raise ValueError(f"`epochs={epochs}` must be at least 1.")
    if split is not None and isinstance(data, Split):
        raise ValueError("The data is split already; leave out `split=`.")


def as_split(data: EventLog | Split, kind: str | None) -> Split:
    """Return a split from which something can be learned."""
    split = data if isinstance(data, Split) else choose_split(data, kind)
    split.train.require_targets()
    return split


def _check_unchanged(earlier: Method, model: str | None, settings: dict[str, Any]) -> None:
    if changes := [*settings, *["model"] * (METHODS.get(model or "") not in (None, type(earlier)))]:
        raise ValueError(
            f"The earlier model is a {type(earlier).__name__}, and going on from it keeps its "
            f"design. Leave out `{changes[0]}=`, or train anew."
        )
