"""From a trained model to the one that is saved: its test, its record, and the refit."""

import logging
import math
from dataclasses import replace
from typing import Any

from kseqrec.data import EventLog, Split
from kseqrec.data.learned import LearnedEvents
from kseqrec.data.splits import TEST
from kseqrec.models import carry_over
from kseqrec.models.method import Method
from kseqrec.models.record import TrainingRecord
from kseqrec.options import ReadOptions
from kseqrec.report import assess, describe_training
from kseqrec.workflows.defaults import Schedule
from kseqrec.workflows.fitting import Run, fit

_REFIT_SHARE = 0.5

logger = logging.getLogger(__name__)


def finish(
    task: Method,
    split: Split,
    run: Run,
    seen: tuple[bool, str],
    refit: bool,
    earlier: TrainingRecord | None = None,
) -> Method:
    """Return a copy of the model for all of the log's items, with its record.

    Args:
        task: Trained on `split.train`. The refit trains it further.
        split: Its test targets are scored here, and nowhere before.
        run: What its training left for the report.
        seen: The result of `seen_choice`.
        refit: Whether it goes on to learn from all events.
        earlier: The record of the model that it started from.
    """
    log, (exclude_seen, seen_reason) = split.log, seen
    report = assess(result := carry_over(task, log.catalog), split, exclude_seen) | run
    if unfiltered := report.get("test_unfiltered"):
        report["verdict"]["text"] += (
            " A plain list of ids does not say which events were of a type to predict, so there "
            f"no item is left out, and NDCG@10 is {unfiltered['ndcg@10']:.4f}. For the first "
            "figure, send those items to the export's recommend signature as excluded."
        )

    def record(learned: EventLog, refit: bool) -> TrainingRecord:
        content = report | describe_training(task, refit) | {"seen_items": seen_reason}
        return _record(learned, earlier, content)

    result.record = record(log.keep_events(split.parts != TEST), refit=False)
    if refit and len(split.train) < len(log):
        logger.info("Now the model learns from all events, the held-out ones too.")
        epochs = math.ceil(run["kept_epoch"] * _REFIT_SHARE)
        fit(task, log, Schedule(epochs, run["seed"], **run["optimizer"]), "Refit")
        tested, result = result.to_bytes(), carry_over(task, log.catalog)
        result.record = replace(record(log, refit=True), tested=tested)
    return result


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
