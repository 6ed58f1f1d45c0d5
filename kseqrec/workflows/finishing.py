"""From a trained model to the one that is saved: its test, its record, and the refit."""

import gc
import logging
import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kseqrec import replicas
from kseqrec.data import SeenChoice, Split
from kseqrec.data.learned import Learned
from kseqrec.data.splits import TEST
from kseqrec.models import Task
from kseqrec.options import ReadOptions
from kseqrec.record.training_record import TrainingRecord, digest_of_targets, digest_of_weights
from kseqrec.report import assess, describe_training
from kseqrec.settings import RunSettings
from kseqrec.workflows.controls import BY_CTRL_C, BY_TIME_LIMIT, Controls
from kseqrec.workflows.defaults import Schedule, targets_in_time
from kseqrec.workflows.fitting import Phase
from kseqrec.workflows.hardware import set_precision
from kseqrec.workflows.validating import Outcome

_REFIT_SHARE = 0.5
_REPORT_SECONDS = 2.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """All that is decided about a run before it trains.

    Attributes:
        split: The data. Its test targets are scored in `finish`, and nowhere before.
        settings: What the user chose.
        schedule: The epochs and optimiser settings, with the defaults filled in.
        seen: Whether recommendations leave out seen items.
        skips_reloads: Whether the split has no reloads among its targets.
        earlier: The record of the model that the run continues from, if any.
        run_id: A digest of all that, for `resume`.
    """

    split: Split
    settings: RunSettings
    schedule: Schedule
    seen: SeenChoice
    skips_reloads: bool
    earlier: TrainingRecord | None = None
    run_id: str | None = None


def finish(task: Task, plan: Plan, outcome: Outcome, controls: Controls) -> Task:
    """Test and refit a trained model. Return a copy for all of the log's items, with its record."""
    split, cut_short = plan.split, outcome["cut_short"]
    gc.collect()  # Training leaves reference cycles as large as the model.
    model = _copy(task, plan)
    report = assess(model, split, plan.seen, targets_in_time(split.log.catalog, controls.limit))
    report |= {**outcome, **({"run_id": plan.run_id} if plan.run_id else {})}
    started = time.monotonic()
    record = _record(model, plan, report, split.parts != TEST)

    if plan.settings.refit and len(split.train) < len(split.log):
        tested_file = model.to_bytes()
        # Reserve time for a copy, a record and a file of twice this size.
        seconds = controls.limit.left - 4 * (time.monotonic() - started) - _REPORT_SECONDS
        if replicas.from_chief(task, seconds > controls.start_up and not controls.is_interrupted):
            del model
            was_hurried = _refit(task, plan, outcome["kept_epoch"], controls, seconds)
            if controls.is_interrupted:
                model = task.from_bytes(tested_file)
            else:
                model = _copy(task, plan)
                record = replace(_record(model, plan, report, None), tested=(tested_file, record))
        else:
            was_hurried = True
        cut_short = BY_TIME_LIMIT if was_hurried else cut_short
    cut_short = BY_CTRL_C if controls.is_interrupted and record.tested is None else cut_short
    model.record = replace(
        record, cut_short=cut_short, report=record.report | {"cut_short": cut_short}
    )
    return model


def _refit(task: Task, plan: Plan, kept_epoch: float, controls: Controls, seconds: float) -> bool:
    """Train on all events, and return whether the time limit shortened that."""
    logger.info("Now the model learns from all events, the held-out ones too.")
    gc.collect()
    schedule = replace(plan.schedule, epochs=math.ceil(kept_epoch * _REFIT_SHARE))
    position = Phase("Refit", task, plan.split.log, schedule, controls, seconds).run()
    gc.collect()
    return position.was_hurried


def _copy(task: Task, plan: Plan) -> Task:
    copy = task.for_catalog(plan.split.log.catalog)
    if plan.schedule.mixed_precision:
        set_precision(copy, "float32")  # It may be served on a CPU.
    return copy


def _record(
    model: Task, plan: Plan, report: dict[str, Any], is_learned: NDArray[np.bool_] | None
) -> TrainingRecord:
    """Build the record. `is_learned` marks the training and validation events; None for all."""
    log, earlier, is_refitted = plan.split.log, plan.earlier, is_learned is None
    options = log.origin.options if log.origin else ReadOptions()
    item_options = options.chosen("items")
    if log.origin and log.origin.attributes is not None:
        item_options["attributes"] = log.origin.attributes
    learned = Learned.of(log, is_learned, earlier.learned if earlier else None)
    dropped, ancestors = options.drop_users or [], []
    if earlier is not None:
        learned = learned.without(sorted(set(dropped) - set(earlier.dropped_users)))
        item_options = earlier.item_options | item_options
        dropped = list(dict.fromkeys([*earlier.dropped_users, *dropped]))
        ancestors = [*earlier.ancestors, *filter(None, [earlier.weights])]
    read_options = options.chosen("layout", "events", "filters")
    return TrainingRecord(
        plan.seen.exclude,
        read_options | ({"drop_users": dropped} if dropped else {}),
        item_options,
        report | describe_training(model, is_refitted),
        learned,
        settings=RunSettings(
            **plan.schedule.settings, refit=plan.settings.refit, exclude_seen=plan.seen.exclude
        ),
        split_kind=plan.split.kind,
        run_id=plan.run_id,
        weights=digest_of_weights(model),
        ancestors=ancestors,
        test_digest=None if is_refitted else digest_of_targets(plan.split.test),
        num_dropped=len(dropped),
        skips_reloads=plan.skips_reloads,
    )
