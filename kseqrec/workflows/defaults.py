"""Default settings that are derived from a log's statistics."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from kseqrec.batches import BATCH_POSITIONS, MAX_LENGTH
from kseqrec.catalog import FIRST_ITEM_ID, Catalog
from kseqrec.data import EventLog, Split
from kseqrec.data.rows import row_width
from kseqrec.models.optimizer import LEARNING_RATE, WEIGHT_DECAY
from kseqrec.models.paper import Paper
from kseqrec.settings import RunSettings
from kseqrec.time_limit import TimeLimit
from kseqrec.workflows.hardware import gains_from_mixed_precision

_MAX_EVENTS_FOR_FULL_DECAY = 500_000
_MIN_EVENTS_FOR_XLA = 1_500_000
_VALIDATION_TARGETS, _VALIDATION_SCORES = (2000, 10_000), 2 * 10**9
# A run may spend a quarter of its time on about 16 rankings, at about 4e8 scores a second.
_SCORES_A_SECOND = 4e8 / 16 / 4
_ENCODING_COST = 20_000  # Encoding one history costs as much as this many scores.


@dataclass(frozen=True)
class Schedule:
    """The epochs, seed, optimiser settings, batch size and precision of a training phase."""

    OPTIMIZER: ClassVar = ("learning_rate", "weight_decay")

    epochs: int
    seed: int
    learning_rate: float
    weight_decay: float
    batch_size: int | None
    mixed_precision: bool
    paper: Paper | None = None  # For the shape of the learning rate, and the stopping rule.

    @classmethod
    def of(cls, log: EventLog, settings: RunSettings, paper: Paper | None = None) -> Self:
        """Build a schedule from the settings, with the paper's or the log's defaults for others."""
        defaults: dict[str, Any] = {
            "epochs": epochs_for(log),
            "seed": 0,
            "learning_rate": LEARNING_RATE,
            # Weights decay in every step, and a rare item must last from one epoch to the next.
            "weight_decay": WEIGHT_DECAY * min(_MAX_EVENTS_FOR_FULL_DECAY / len(log), 1),
            "batch_size": None,
            "mixed_precision": gains_from_mixed_precision(),
        }
        if paper is not None:
            defaults.update(
                epochs=paper.epochs, learning_rate=paper.learning_rate, weight_decay=0.0
            )
        given = {name: value for name in defaults if (value := getattr(settings, name)) is not None}
        return cls(**(defaults | given), paper=paper)

    @property
    def settings(self) -> dict[str, Any]:
        """The fields of `RunSettings` that the schedule has filled in."""
        return {name: value for name, value in vars(self).items() if name != "paper"}

    @property
    def optimizer(self) -> dict[str, Any]:
        """The keyword arguments of `make_optimizer`."""
        return {name: getattr(self, name) for name in self.OPTIMIZER}


def batch_size_for(
    log: EventLog, max_length: int = MAX_LENGTH, num_replicas: int = 1, packed: bool = True
) -> int:
    """Return the batch size that `train` uses by default.

    A batch holds about 1,600 events, or fewer for a small log, so that an epoch has 30 steps. With
    several replicas it grows to 1,600 events for each, as long as an epoch keeps 500 steps.

    Args:
        log: The training events.
        max_length: The visits in a row.
        num_replicas: How many devices share a batch.
        packed: Whether the rows are packed, as in `to_dataset`.

    Returns:
        The number of rows in a batch for all replicas together, a multiple of `num_replicas`.

    Examples:
        >>> from kseqrec.datasets import simulate
        >>> batch_size_for(simulate(num_users=10_000))
        32
    """
    events = max(
        min(len(log) // 30, BATCH_POSITIONS), min(len(log) // 500, BATCH_POSITIONS * num_replicas)
    )
    rows = max(events // max(row_width(log, max_length, packed), MAX_LENGTH), 1)
    return rows + -rows % num_replicas


def epochs_for(log: EventLog) -> int:
    """Return 40, or fewer beyond a million events, where an epoch teaches more."""
    return min(max(40_000_000 // len(log), 4), 40)


def uses_xla(log: EventLog, schedule: Schedule) -> bool:
    """Return False for a run that is over before XLA would have compiled it."""
    return schedule.epochs * len(log) > _MIN_EVENTS_FOR_XLA


def validation_size(catalog: Catalog, limit: TimeLimit) -> int:
    """Return how many targets to validate on: 10,000, or fewer where each costs much."""
    usual = int(np.clip(_VALIDATION_SCORES // len(catalog), *_VALIDATION_TARGETS))
    return min(usual, targets_in_time(catalog, limit))


def targets_in_time(catalog: Catalog, limit: TimeLimit) -> int:
    """Return how many targets fit a time limit. No clock is read, so a resumed run agrees."""
    scores = limit.seconds * _SCORES_A_SECOND
    return int(np.clip(scores / (len(catalog) + _ENCODING_COST), 300, 10**9))


def lists_all_items(split: Split) -> bool:
    """Return whether an item can be in the catalogue for another reason than a held-out event.

    Otherwise, to have no training event would betray a target. An items table in which every item
    has an event may have been made from the log, so it counts only with a split by time.
    """
    origin = split.log.origin
    if origin is None:
        return False
    return origin.options.all_items or (origin.has_whole_table and split.kind == "time")


def items_to_train(log: EventLog, earlier: Catalog | None, learns_new_items: bool) -> Catalog:
    """Return the items with an event. Others would only be negatives, so they are added later."""
    catalog = log.catalog
    if learns_new_items:  # All new items must be treated alike, whether they are held out or not.
        return catalog
    is_trained = np.bincount(log.item_ids, minlength=catalog.num_tokens) > 0
    if earlier is not None:
        is_trained[catalog.indices_of(earlier)] = True
    items = catalog.decode(FIRST_ITEM_ID + np.flatnonzero(is_trained[FIRST_ITEM_ID:]))
    return catalog if len(items) == len(catalog) else catalog.select(items)
