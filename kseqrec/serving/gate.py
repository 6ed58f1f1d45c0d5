"""The release gate: a new version must not be worse than the one that is served."""

import logging
import os
from pathlib import Path

import numpy as np

from kseqrec.arguments import Seen
from kseqrec.data import EventLog, Holdout
from kseqrec.data.learned import LearnedUnknown
from kseqrec.models import Task, load
from kseqrec.models.model_file import MODEL_FILE
from kseqrec.ranking import evaluate
from kseqrec.ranking.evaluation import affordable
from kseqrec.ranking.intervals import difference_interval
from kseqrec.record.storage import PERSONAL_FILE, with_personal
from kseqrec.record.training_record import TrainingRecord, digest_of_weights

MIN_TARGETS = 100

_RUN_FOLDER = "run_folder.txt"

logger = logging.getLogger(__name__)


class ReleaseRefused(ValueError):
    """Raised by `export` if the model does not pass the release gate. Nothing is published.

    Args:
        reason: Why the model was refused.

    Examples:
        >>> print(ReleaseRefused("The new model is worse."))
        Not published. The new model is worse.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(f"Not published. {reason}")


def keep_for_gate(model: Task, extras: Path, version: Path) -> None:
    """Write what the next release's gate needs into the `extras` of the version being exported."""
    assert model.record is not None
    model.save(extras / MODEL_FILE)
    if model.record.folder is not None and model.record.learned.until is None:
        # What was learned from a log without dates is personal data, so it stays where it is.
        (extras / _RUN_FOLDER).write_text(os.path.relpath(model.record.folder, version.resolve()))


def check_release(model: object, extras: Path, log: EventLog, exclude_seen: Seen) -> None:
    """Raise `ReleaseRefused` if NDCG@10 is below the current version's on events new to both."""
    if not isinstance(model, Task) or model.record is None:
        raise ReleaseRefused(
            "The model is not from `train`, so nothing says which events it has learned from."
        )
    if not (extras / MODEL_FILE).is_file():
        raise ReleaseRefused(
            f"{extras / MODEL_FILE} is missing: the current version is not from `train`, so "
            "nothing says which events it has learned from. Publish once without `gate=`."
        )
    current = load(extras)
    if current.catalog.items == model.catalog.items and digest_of_weights(
        current
    ) == digest_of_weights(model):
        logger.info("The gate is passed: this is the model of the current version.")
        return
    new = model.as_tested()
    assert new.record is not None
    try:
        for record in (new.record, current.record):
            record.require_complete()
    except LearnedUnknown as error:
        raise ReleaseRefused(str(error)) from None
    log = log.skipping_reloads() if new.record.skips_reloads else log
    targets = new.record.unlearned(Holdout(log, np.flatnonzero(log.is_predictable)))
    # A model that continued from the current one already has that one's events in its record.
    if current.record.weights not in new.record.ancestors:
        targets = _new_to_current(current.record, extras, targets)
    current.record = None  # The targets are filtered already.
    if len(targets) < MIN_TARGETS:
        raise ReleaseRefused(
            f"Only {len(targets):,} targets are new to both the current version and this model "
            f"before its refit, and a comparison needs {MIN_TARGETS}. Train on a log with later "
            "events, and give that log to `gate=`."
        )

    targets = affordable(targets, new.catalog)
    ours, theirs = (
        evaluate(one, targets, k=10, exclude_seen=exclude_seen).by_target("ndcg@10")
        for one in (new, current)
    )
    low, high = difference_interval(ours - theirs, targets.user_indices)
    scores = (
        f"NDCG@10 is {ours.mean():.4f} against the current version's {theirs.mean():.4f}, on "
        f"{len(targets):,} targets that neither has learned from (95% interval of the difference: "
        f"{low:+.4f} to {high:+.4f})."
    )
    if ours.mean() < theirs.mean():
        raise ReleaseRefused(f"The new model is worse: its {scores}")
    logger.info("The gate is passed: the new model's %s", scores)


def _new_to_current(record: TrainingRecord, extras: Path, targets: Holdout) -> Holdout:
    if (extras / _RUN_FOLDER).is_file():
        folder = extras.parent.resolve() / (extras / _RUN_FOLDER).read_text()
        record = with_personal(record, folder / PERSONAL_FILE, folder)
    try:
        return record.unlearned(targets)
    except LearnedUnknown:
        raise ReleaseRefused(
            "Without dates, only the current version's run folder says which events it has learned "
            "from, and that has been moved or replaced. Go on from that model with `start_from=`, "
            "or publish once without `gate=`."
        ) from None
