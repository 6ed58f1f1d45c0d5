"""Ways to divide a log into training events, validation targets and test targets."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from kseqrec.data.copies import held_out_copies
from kseqrec.data.holdout import Holdout
from kseqrec.data.times import Moment, as_log_time, time_text
from kseqrec.ragged import offsets_of, rows_and_positions

if TYPE_CHECKING:
    from kseqrec.data.event_log import EventLog

TRAIN, VALIDATION, TEST = range(3)

Kind = Literal["last", "time", "given"]


@dataclass(frozen=True, eq=False)
class Split:
    """A log divided into training events, validation targets and test targets.

    No validation or test target is among the training events.

    Args:
        train: The training events.
        validation: The targets for early stopping and model selection.
        test: The targets for the reported metrics.
        parts: For each event of the whole log: 0 for training, 1 for validation, 2 for test.
        kind: How the log was split: by "last" events, by "time", or as "given" in files.
        description: How the log was split, in words.

    Examples:
        >>> from kseqrec.data import EventLog
        >>> split = EventLog.from_histories({"u1": ["a", "b", "c", "d"]}).leave_one_out()
        >>> split.train.history("u1"), split.validation.targets, split.test.targets
        (['a', 'b'], ['c'], ['d'])
    """

    train: EventLog
    validation: Holdout
    test: Holdout
    parts: NDArray[np.int8]
    kind: Kind
    description: str

    @property
    def log(self) -> EventLog:
        """The whole log that was split."""
        return self.test.log

    def keep_events(self, log: EventLog, is_kept: NDArray[np.bool_]) -> Split:
        """Return the same split of `log`, which holds only the marked events of the whole log."""
        places = offsets_of(is_kept)
        validation, test = (
            Holdout(log, places[part.events[is_kept[part.events]]])
            for part in (self.validation, self.test)
        )
        split = split_by(log, self.parts[is_kept], self.kind, self.description)
        return replace(split, validation=validation, test=test)

    def skipping_reloads(self) -> Split:
        """Return the same split, in which no reload is a target."""
        if (log := self.log.skipping_reloads()) is self.log:
            return self
        validation, test = (
            replace(part, log=log).skipping_reloads() for part in (self.validation, self.test)
        )
        train = self.train.skipping_reloads()
        return replace(self, train=train, validation=validation, test=test)

    def without_test(self) -> Holdout:
        """Return the validation targets, in a log that has no test event."""
        is_kept = self.parts != TEST
        return Holdout(self.log.keep_events(is_kept), offsets_of(is_kept)[self.validation.events])


def split_by(log: EventLog, parts: NDArray[Any], kind: Kind, description: str) -> Split:
    """Split a log by each event's part. Within a history, parts must never decrease."""
    lengths = np.diff(offsets_of(parts == TRAIN)[log.offsets])
    trained = np.flatnonzero(lengths)
    validation, test = (
        Holdout(log, np.flatnonzero(log.is_predictable & (parts == part)))
        for part in (VALIDATION, TEST)
    )
    train = log.heads(trained, lengths[trained])
    return Split(train, validation, test, parts.astype(np.int8), kind, description)


def leave_last(log: EventLog, count: int) -> Split:
    """See `EventLog.leave_last`."""
    if count < 1:
        raise ValueError(f"{count=} must be at least 1.")
    opens_target = np.zeros(len(log), bool)
    opens_target[log.visit_starts(np.flatnonzero(log.is_predictable))] = True
    totals = np.diff(offsets_of(opens_target)[log.offsets])
    users, places = rows_and_positions(totals)
    groups = (totals[users] - 1 - places) // np.clip((totals + 1) // 10, 1, count)[users]
    marks = np.zeros(len(log), np.int8)
    marks[opens_target] = np.maximum(TEST - groups, TRAIN)
    # All other events belong to the part of the target that started before them.
    floors = log.user_indices * (TEST + 1)
    parts = np.maximum.accumulate(floors + marks) - floors
    kind = " of a type to predict" * log.predicts_types
    unit = "visit" if log.catalog.has_visits else "event"
    held_out = f"last {unit}{kind} is" if count == 1 else f"last {unit}s{kind}, up to {count}, are"
    return split_by(log, parts, "last", f"Each user's {held_out} for testing.")


def split_at(log: EventLog, test_from: Moment, validation_from: Moment | None) -> Split:
    """See `EventLog.split_at`."""
    if (times := log.times) is None:
        raise ValueError("This log has an order but no times; use `leave_one_out()`.")
    before_test = times < (test_time := as_log_time(test_from, times))
    if before_test.all() or not before_test.any():
        raise ValueError(
            f"The cut-off {test_from!r} must leave events on both sides, but the log runs from "
            f"{time_text(times.min())} to {time_text(times.max())}."
        )
    if validation_from is None:
        validation_time = time_at_share(times[before_test], 0.9)
    else:
        validation_time = as_log_time(validation_from, times)
    if not 0 < (times < validation_time).sum() < before_test.sum():
        raise ValueError(
            f"The events before {test_from!r} must fall on both sides of the validation cut-off; "
            "choose a later `test_from` or another `validation_from`."
        )
    return split_by_time(log, validation_time, test_time)


def split_by_time(log: EventLog, validation_time: Any, test_time: Any) -> Split:
    """Split at two times of the log's own type."""
    parts = (log.times >= validation_time).astype(np.int8) + (log.times >= test_time)
    description = (
        f"Events from {time_text(test_time)} on are for testing, and those from "
        f"{time_text(validation_time)} until then for validation."
    )
    return split_by(log, parts, "time", description)


def time_at_share(times: NDArray[Any], share: float) -> Any:
    """Return the time of the event that has this share of the events before it."""
    place = int(len(times) * share)
    numbers = times.view(np.int64) if times.dtype.kind == "M" else times  # Ten times as fast.
    return np.partition(numbers, place).view(times.dtype)[place]


def split_as_given(log: EventLog, parts: NDArray[np.int8]) -> Split:
    """Split a log that was read in parts. Raise an error if the parts mostly overlap."""
    if log.origin is not None and log.origin.lacks_order:
        log.require_targets()
    split = split_by(log, parts, "given", "Each file's events stay in their part.")
    if not len(split.test):
        raise ValueError(
            "No test event follows an earlier event of its user, so none can be predicted. Check "
            "that the files spell their users alike."
        )

    is_copy, num_held_out = held_out_copies(log, parts), np.count_nonzero(parts)
    copied = f"{is_copy.sum():,} of {num_held_out:,} held-out events are also in an earlier part"
    if 2 * is_copy.sum() > num_held_out:
        raise ValueError(
            f"{copied}, so the model would be tested on what it learned. Give each event to one "
            "file."
        )
    notes = [f"{copied}. They stay in the history, but are no targets."] if is_copy.any() else []
    # The model would know such an event's future, which no live request does.
    is_late = np.zeros(len(log), bool)
    if log.times is not None:
        ranks = np.unique(log.times, return_inverse=True)[1] + log.user_indices * len(log)
        is_late = (np.maximum.accumulate(ranks) > ranks) & ~is_copy
    if is_late.any():
        notes.append(
            f"{is_late.sum():,} held-out events are older than an event of their user in an "
            "earlier part. They stay in the history, but are no targets."
        )
    is_cut = (parts[log.visit_starts(np.arange(len(log)))] < parts) & ~is_copy
    cut = f"{is_cut.sum():,} held-out events share their visit with an event in an earlier part"
    fix = "If the rows' order is real, pass `ties='file'`."
    if is_cut[split.test.events].all():
        raise ValueError(f"{cut}, which leaves nothing to test. {fix}")
    if is_cut.any():
        notes.append(f"{cut}. They stay in the history, but are no targets. {fix}")
    for note in notes:
        warnings.warn(note, stacklevel=3)
    if log.origin is not None:
        log.origin.notes.extend(notes)
    is_fair = ~(is_copy | is_late | is_cut)
    validation, test = (h.keep_targets(is_fair[h.events]) for h in (split.validation, split.test))
    return replace(split, validation=validation, test=test)
