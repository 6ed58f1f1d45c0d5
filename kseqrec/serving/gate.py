"""The release gate: a new version must not be worse than the one that is served."""

import logging
from pathlib import Path

import numpy as np

from kseqrec.data import EventLog, Holdout
from kseqrec.models import Task, load
from kseqrec.models.record import record_of
from kseqrec.ranking import evaluate
from kseqrec.ranking.evaluation import affordable
from kseqrec.ranking.intervals import difference_interval

MIN_TARGETS = 100

logger = logging.getLogger(__name__)


class ReleaseRefused(ValueError):
    """The gate was not passed, and nothing was published."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"Not published. {reason}")


def check_release(model: object, current_file: Path, log: EventLog, exclude_seen: bool) -> None:
    """Compare NDCG@10 on the log's events that neither model has learned from or was chosen on."""
    if not isinstance(model, Task) or model.record is None:
        raise ReleaseRefused(
            "The model is not from `train`, so nothing says which events it has learned from."
        )
    if not current_file.is_file():
        raise ReleaseRefused(
            f"{current_file} is missing: the current version is not from `train`, so nothing says "
            "which events it has learned from. Publish once without `gate=`."
        )
    new, current = model.as_tested(), load(current_file)
    if current.record is not None and current.record.report == model.record.report:
        logger.info("The gate is passed: this is the model of the current version.")
        return
    targets = Holdout(log, np.flatnonzero(log.is_predictable))
    for record in filter(None, map(record_of, (new, current))):
        targets = record.unlearned(targets)
    if len(targets) < MIN_TARGETS:
        raise ReleaseRefused(
            f"Only {len(targets):,} events are new to both the current version and this model "
            f"before its refit, and a comparison needs {MIN_TARGETS}. Train on a log with later "
            "events, and give that log to `gate=`."
        )

    targets = affordable(targets, new.catalog)
    ours, theirs = (
        evaluate(one, targets, k=10, exclude_seen=exclude_seen).by_target("ndcg@10")
        for one in (new, current)
    )
    low, high = difference_interval(ours - theirs, targets.owners)
    figures = (
        f"NDCG@10 is {ours.mean():.4f} against the current version's {theirs.mean():.4f}, on "
        f"{len(targets):,} events that neither has learned from (95% interval of the difference: "
        f"{low:+.4f} to {high:+.4f})."
    )
    if ours.mean() < theirs.mean():
        raise ReleaseRefused(f"The new model is worse: its {figures}")
    logger.info("The gate is passed: the new model's %s", figures)
