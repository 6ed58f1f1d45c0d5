"""Training events, and the held-out targets that a model is judged on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kseqrec.catalog import Indices
from kseqrec.data.event_log import EventLog
from kseqrec.data.ragged import Offsets, offsets_of, owners_and_places
from kseqrec.data.times import Moment, as_log_time


@dataclass(frozen=True, eq=False)
class Holdout:
    """One target for each history of `histories`, indexed by the same catalogue."""

    histories: EventLog
    target_ids: Indices

    def __len__(self) -> int:
        return len(self.target_ids)

    @property
    def targets(self) -> list[str]:
        """The targets' ids, in the order of `histories.users`."""
        return list(self.histories.catalog.decode(self.target_ids))

    @property
    def is_new_domain(self) -> NDArray[np.bool_]:
        """Whether a target is its user's first event in its domain."""
        log, domain_ids = self.histories, self.histories.catalog.domain_ids
        is_same = domain_ids[log.item_ids] == np.repeat(domain_ids[self.target_ids], log.lengths)
        return np.asarray(log.keep_events(is_same).lengths == 0)

    def keep_targets(self, keep: NDArray[np.bool_]) -> "Holdout":
        """Return only the marked targets, with their histories."""
        kept = np.flatnonzero(keep)
        histories = self.histories.heads(kept, self.histories.lengths[kept])
        return Holdout(histories, self.target_ids[kept])


@dataclass(frozen=True, eq=False)
class Split:
    """The parts of a log. No validation or test target is among the training events."""

    train: EventLog
    validation: Holdout
    test: Holdout


def leave_last(log: EventLog, count: int) -> Split:
    """See `EventLog.leave_last`."""
    if count < 1:
        raise ValueError(f"{count=} must be at least 1.")
    counts, first = np.clip(log.lengths // 10, 1, count), np.minimum(log.lengths, 1)
    validation_start, test_start = (np.maximum(log.lengths - n * counts, first) for n in (2, 1))
    return _split(log, validation_start, test_start, count)


def split_at(log: EventLog, test_from: Moment, validation_from: Moment | None) -> Split:
    """See `EventLog.split_at`."""
    if log.times is None:
        raise ValueError("This log has an order but no times; use `leave_one_out()`.")
    times = log.times
    before_test = times < as_log_time(test_from, times)
    if before_test.all() or not before_test.any():
        raise ValueError(
            f"The cut-off {test_from!r} must leave events on both sides, but the log runs from "
            f"{times.min()} to {times.max()}."
        )
    if validation_from is None:
        earlier = np.sort(times[before_test])
        before_validation = times < earlier[len(earlier) * 9 // 10]
    else:
        before_validation = times < as_log_time(validation_from, times)
    if not 0 < before_validation.sum() < before_test.sum():
        raise ValueError(
            f"The events before {test_from!r} must fall on both sides of the validation cut-off; "
            "choose a later `test_from` or another `validation_from`."
        )
    validation_start, test_start = (
        np.diff(offsets_of(before)[log.offsets]) for before in (before_validation, before_test)
    )
    return _split(log, validation_start, test_start)


def _split(log: EventLog, validation_start: Offsets, test_start: Offsets, count: int = 1) -> Split:
    """Split each history at two places. A part's first `count` events are its targets."""

    def holdout(start: Offsets, end: Offsets) -> Holdout:
        users, places = owners_and_places(np.minimum(end - start, count) * (start > 0))
        lengths = start[users] + places
        return Holdout(log.heads(users, lengths), log.item_ids[log.offsets[users] + lengths])

    trained = np.flatnonzero(validation_start)
    return Split(
        train=log.heads(trained, validation_start[trained]),
        validation=holdout(validation_start, test_start),
        test=holdout(test_start, log.lengths),
    )
