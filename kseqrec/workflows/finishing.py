"""From a trained model to the one that is saved: its test, its record, and the refit."""

import gc
import logging
import math
import time
from dataclasses import replace
from typing import Any

from kseqrec import replicas
from kseqrec.data import EventLog, SeenChoice, Split
from kseqrec.data.learned import LearnedEvents
from kseqrec.data.splits import TEST
from kseqrec.models import carry_over
from kseqrec.models.method import Method
from kseqrec.models.record import TrainingRecord
from kseqrec.options import ReadOptions
from kseqrec.report import assess, describe_training
from kseqrec.workflows.controls import BY_CTRL_C, BY_TIME_LIMIT, Controls
from kseqrec.workflows.defaults import Schedule, targets_in_time
from kseqrec.workflows.fitting import Phase
from kseqrec.workflows.hardware import set_precision
from kseqrec.workflows.validating import Run

_REFIT_SHARE = 0.5
_REPORT_SECONDS = 2.0

logger = logging.getLogger(__name__)


def finish(
    task: Method,
    split: Split,
    schedule: Schedule,
    run: Run,
    seen: SeenChoice,
    refit: bool,
    controls: Controls,
    earlier: TrainingRecord | None = None,
) -> Method:
    """Return a copy of the model for all of the log's items, with its record.

    Args:
        task: Trained on `split.train`. The refit trains it further.
        split: Its test targets are scored here, and nowhere before.
        schedule: That of its training.
        run: What its training left for the report.
        seen: Whether lists leave out seen items.
        refit: Whether it goes on to learn from all events.
        controls: The run's. Ctrl-C or too little time leaves the refit out.
        earlier: The record of the model that it started from.
    """
    log, cut_short = split.log, run["cut_short"]
    gc.collect()  # What training held is in cycles, and as large as the model.
    tested = _copy(task, log, schedule)
    report = assess(tested, split, seen, targets_in_time(log.catalog, controls.limit)) | run
    started, content = time.monotonic(), report | describe_training(tested, False)
    tested.record = _record(log.keep_events(split.parts != TEST), earlier, content)

    if refit and len(split.train) < len(log):
        tested_file = tested.to_bytes()
        # Ending takes a copy, a record and a file of twice this size.
        seconds = controls.limit.left - 4 * (time.monotonic() - started) - _REPORT_SECONDS
        if replicas.from_chief(task, seconds > controls.start_up and not controls.is_interrupted):
            logger.info("Now the model learns from all events, the held-out ones too.")
            del tested
            gc.collect()
            schedule = replace(schedule, epochs=math.ceil(run["kept_epoch"] * _REFIT_SHARE))
            if Phase("Refit", task, log, schedule, controls, seconds).run().was_hurried:
                report["cut_short"] = BY_TIME_LIMIT
            gc.collect()
            if not controls.is_interrupted:
                result = _copy(task, log, schedule)
                record = _record(log, earlier, report | describe_training(result, True))
                result.record = replace(record, tested=tested_file)
                return result
            tested = type(task).from_bytes(tested_file)
        cut_short = BY_TIME_LIMIT
    assert tested.record is not None
    content["cut_short"] = BY_CTRL_C if controls.is_interrupted else cut_short
    tested.record = replace(tested.record, report=content)
    return tested


def _copy(task: Method, log: EventLog, schedule: Schedule) -> Method:
    copy = carry_over(task, log.catalog)
    if schedule.mixed_precision:
        set_precision(copy, "float32")  # It may be served on a CPU.
    return copy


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
