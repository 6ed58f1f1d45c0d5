"""The choice of the most realistic split that a log allows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kseqrec.data.event_log import EventLog
from kseqrec.data.outliers import is_ordinary
from kseqrec.data.splits import (
    TEST,
    TRAIN,
    VALIDATION,
    Split,
    split_by,
    split_by_time,
    time_at_share,
)

# The shares of events before the validation and the test cut-off.
_OF_ALL, _OF_NEW = (0.85, 0.9), (0.6, 0.7)
_SPARED = 0.04  # Of the training events, where a ready split has no validation part.
_ENOUGH_TARGETS = 100


def choose_split(
    log: EventLog, kind: str | None = None, is_new: NDArray[np.bool_] | None = None
) -> Split:
    """Split a log by time if it has real times and enough later events, else leave-one-out.

    A split by time is closer to serving, where a model knows no user's future.

    Args:
        log: The events to split.
        kind: "time" or "last" (leave-one-out), to override the automatic choice.
        is_new: A mask of the events that an earlier model has not been trained on. The cut-offs
            then fall among those events, and leave most of them for training.

    Returns:
        A `Split`, whose `description` says what was chosen and why.

    Examples:
        >>> from kseqrec.datasets import simulate
        >>> choose_split(simulate()).kind
        'time'
    """
    if kind not in (None, "time", "last"):
        raise ValueError(f"`split={kind!r}` is unknown; use 'time' or 'last'.")
    log.require_targets()
    if kind == "last":
        return _by_last_events(log, "as asked")
    if log.times is None or not (log.has_dates or kind):
        if kind:
            raise ValueError("This log has an order but no times; use `split='last'`.")
        return _by_last_events(log, "as the log has no real times")

    counts = log.is_wanted & is_ordinary(log.lengths)
    cut_offs = [time_at_share(log.times[counts], share) for share in _OF_ALL]
    if is_new is not None and len(new_times := log.times[counts & is_new]):
        cut_offs = [*map(max, cut_offs, (time_at_share(new_times, share) for share in _OF_NEW))]
    split = split_by_time(log, *cut_offs)
    learned = int(split.train.is_predictable.sum())
    held_out = split.validation, split.test
    if kind and not (learned and len(split.test)):
        raise ValueError("A split by time leaves nothing to learn or to test; use `split='last'`.")
    # Where many events share a time, a cut-off can land far from its share.
    is_enough = all(len(part.balanced) >= _ENOUGH_TARGETS for part in held_out)
    if kind or (is_enough and learned >= sum(len(part.events) for part in held_out)):
        return replace(split, description=f"Split by time. {split.description}")
    return _by_last_events(log, "as a split by time would leave too few events in one part")


def spare_validation(split: Split) -> Split:
    """Give a ready split that has no validation targets some that are like its test's.

    They come from its training events. Any other split, or one with too few, is returned as it is.
    """
    if len(split.validation) or split.kind != "given":
        return split
    log, test = split.train, split.test
    lots = np.random.default_rng(0).permutation(len(log.users))[log.user_indices] / len(log.users)
    is_late = log.seconds >= time_at_share(log.seconds, 1 - _SPARED)
    if is_late.mean() < 2 * _SPARED and np.mean(test.seconds >= log.seconds.max()) > 0.9:
        is_spared = is_late
    elif np.mean(split.parts[test.log.offsets[test.user_indices]] != TRAIN) > 0.5:  # New users.
        is_spared = lots < _SPARED
    else:
        is_last = log.leave_one_out().parts == TEST
        is_spared = is_last & (lots * is_last.mean() < _SPARED)
    inner = split_by(log, is_spared * np.int8(VALIDATION), split.kind, split.description)
    is_enough = len(inner.validation) >= 2 * _ENOUGH_TARGETS and inner.train.is_predictable.any()
    return inner if is_enough else split


def _by_last_events(log: EventLog, reason: str) -> Split:
    split = log.leave_one_out()
    parts, held_out = split.parts, f"{split.description} The one before is for validation."
    if not split.train.is_predictable.any():
        parts = np.where(parts == TEST, TEST, TRAIN)
        held_out = f"{split.description} Histories are too short to hold out another."
    if not log.is_predictable[parts == TRAIN].any():
        return split_by(log, parts * TRAIN, "last", "Histories are too short to hold out an event.")
    return split_by(log, parts, "last", f"Split by last events, {reason}. {held_out}")
