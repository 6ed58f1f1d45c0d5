"""Reloads: the same item again within minutes, which says nothing about what a user wants next."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kseqrec.data.sorting import stable_order
from kseqrec.ragged import Offsets

if TYPE_CHECKING:
    from kseqrec.data.event_log import EventLog

_SOON = np.timedelta64(10, "m")


def find_reloads(log: EventLog) -> NDArray[np.bool_]:
    """Mark the reloads. Without dates, those are direct repeats, unless the log has visits."""
    marks = np.zeros(len(log), bool)
    if log.times is not None and log.has_dates:
        before, again = repeats_in(log)
        marks[again] = log.times[again] - log.times[before] <= _SOON
    elif not log.catalog.has_visits:
        item_ids = log.positive_ids
        marks[1:] = (item_ids[1:] == item_ids[:-1]) & (item_ids[1:] > 0)
        marks[log.offsets[:-1][log.lengths > 0]] = False
    return marks


def in_visit_before(log: EventLog) -> NDArray[np.bool_]:
    """Mark the events whose item the user also took in the visit directly before."""
    before, again = repeats_in(log)
    marks = np.zeros(len(log), bool)
    marks[again] = log.visit_stops(before) == log.visit_starts(again)
    return marks


def repeats_in(log: EventLog) -> tuple[Offsets, Offsets]:
    """Return the pairs of positive events in which a user takes an item, and takes it next."""
    keys = log.user_indices * log.catalog.num_tokens + (item_ids := log.positive_ids)
    order = stable_order(keys)
    keys = keys[order]
    pairs = np.flatnonzero((keys[1:] == keys[:-1]) & (item_ids[order[1:]] > 0))
    return order[pairs], order[pairs + 1]
