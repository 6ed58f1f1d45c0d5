"""The main phase of training, with early stopping on the validation targets."""

import logging
import math
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

import keras

from kseqrec.arguments import Seen
from kseqrec.callbacks import RankingMetrics
from kseqrec.data import EventLog, Holdout
from kseqrec.models import Task
from kseqrec.workflows.controls import BY_TIME_LIMIT, Controls
from kseqrec.workflows.defaults import Schedule, validation_size
from kseqrec.workflows.fitting import Phase

_VALIDATIONS = 10

logger = logging.getLogger(__name__)


class Outcome(TypedDict):
    """The entries of report.json that say how training went."""

    seed: int
    optimizer: dict[str, float]
    validation: dict[str, float]
    curve: list[dict[str, float]]
    curve_negatives: int | None
    kept_epoch: float
    cut_short: str | None
    search: NotRequired[dict[str, Any]]


def fit_best(
    model: Task,
    train: EventLog,
    validation: Holdout,
    schedule: Schedule,
    exclude_seen: Seen,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    controls: Controls | None = None,
    seconds: float = math.inf,
) -> Outcome:
    """Train until validation stalls, restore the best round, and calibrate the model."""
    controls = controls or Controls()
    phase = Phase("Training", model, train, schedule, controls, seconds)
    stopping, metrics = None, {}
    size = validation_size(model.catalog, controls.limit)
    if len(validation):
        rule: dict[str, Any] = {
            "every": math.ceil(phase.rounds / _VALIDATIONS),
            "patience": max(phase.rounds // 2, 2),  # NDCG often stalls, then rises at the end.
            **(schedule.paper.stopping if schedule.paper else {}),
        }
        stopping = RankingMetrics(validation.sample(size), exclude_seen=exclude_seen, **rule)
    else:
        logger.info("There are no validation targets, so all %d epochs run.", schedule.epochs)

    position = phase.run(stopping, callbacks, is_main=True)
    if stopping is not None:
        metrics = dict(model.calibrate(validation.sample(3 * size), exclude_seen))
    return {
        "seed": schedule.seed,
        "optimizer": schedule.optimizer,
        "validation": metrics,
        "curve": position.curve,
        "curve_negatives": schedule.paper.negatives if schedule.paper else None,
        "kept_epoch": phase.epochs_in((stopping and stopping.best_epoch) or len(position.curve)),
        "cut_short": BY_TIME_LIMIT if position.was_hurried else None,
    }
