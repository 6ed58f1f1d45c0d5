"""The settings that follow from a log's statistics."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from kseqrec.data import EventLog
from kseqrec.models.backbone import DROPOUT
from kseqrec.models.optimizer import LEARNING_RATE, WEIGHT_DECAY

_SPARSE, _DENSE = 50, 150  # How many events the item of a typical event has.
_DENSE_DROPOUT = {"dropout": 0.1, "input_dropout": 0.2}
_MAX_EVENTS_FOR_FULL_DECAY = 500_000


@dataclass(frozen=True)
class Schedule:
    """How long and how hard a model trains."""

    OPTIMIZER: ClassVar = ("learning_rate", "weight_decay")

    epochs: int
    seed: int
    learning_rate: float
    weight_decay: float

    @classmethod
    def of(cls, log: EventLog, epochs: int | None, seed: int, **optimizer: float) -> Self:
        """Fill in what is not given."""
        # Weights decay in every step, and a rare item must last from one epoch to the next.
        decay = WEIGHT_DECAY * min(_MAX_EVENTS_FOR_FULL_DECAY / len(log), 1)
        optimizer = {"learning_rate": LEARNING_RATE, "weight_decay": decay, **optimizer}
        return cls(epochs or epochs_for(log), seed, **optimizer)

    @property
    def optimizer(self) -> dict[str, Any]:
        """The keyword arguments of `make_optimizer`."""
        return {name: getattr(self, name) for name in self.OPTIMIZER}


def batch_size_for(log: EventLog) -> int:
    """Return 32 rows, or fewer for a small log, so that an epoch still has some thirty steps."""
    return min(max(len(log) // 1500, 1), 32)


def epochs_for(log: EventLog) -> int:
    """Return 40, or fewer beyond a million events, where an epoch teaches more."""
    return min(max(40_000_000 // len(log), 4), 40)


def dropout_for(log: EventLog) -> dict[str, float]:
    """Return the rates: high where items are rare enough to be memorised, and low where not."""
    counts = np.bincount(log.item_ids)
    typical, ends = (
        np.average(np.log(counts.clip(min=1)), weights=counts),
        np.log([_SPARSE, _DENSE]),
    )
    return {
        name: round(float(np.interp(typical, ends, [rate, _DENSE_DROPOUT[name]])), 2)
        for name, rate in DROPOUT.items()
    }
