"""A log as the rows of training batches, in which a target is predicted from earlier visits."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kseqrec.data.packing import Columns, pack
from kseqrec.data.sorting import stable_order
from kseqrec.histories import HORIZON
from kseqrec.ragged import Offsets, rows_and_positions
from kseqrec.schema import REQUEST_TIME, TIME

if TYPE_CHECKING:
    from kseqrec.data.event_log import EventLog


def row_width(log: EventLog, max_length: int, packed: bool = True) -> int:
    """Return how many events a row holds: about as many as `max_length` visits have."""
    if not _pools_visits(log, packed):
        return max_length
    visit_size = len(log) / (len(log.visit_offsets) - 1)
    return min(math.ceil(max(max_length, 2) * visit_size), HORIZON)


def rows_of(log: EventLog, max_length: int, packed: bool) -> Columns:
    """Return all rows of a log, in the format of `kseqrec.batches`."""
    width, pools = row_width(log, max_length, packed), _pools_visits(log, packed)
    if log.visit_ids is not None:
        log = _shuffled(log, width // 2 if pools else len(log))  # A row needs two visits.
    of_inputs = log.columns_for(log.catalog.schema)
    of_targets: Columns = {"target_ids": log.item_ids * log.is_predictable}
    if log.times is not None and log.has_dates:
        of_targets["target_times"] = log.times.astype("datetime64[us]").view(np.int64)
    if TIME in of_inputs:
        of_targets[REQUEST_TIME] = of_inputs[TIME]
    if log.visit_ids is not None and not pools:
        events = _from_next_visit(log)
        of_targets = {name: np.append(own, 0 * own[0])[events] for name, own in of_targets.items()}
    target_ids = of_targets.pop("target_ids")
    visits = (log.visit_offsets, width) if pools else None
    return pack(
        log.item_ids, log.offsets, max_length, packed, target_ids, of_inputs, of_targets, visits
    )


def _pools_visits(log: EventLog, packed: bool) -> bool:
    return packed and log.catalog.has_visits and log.visit_ids is not None


def _shuffled(log: EventLog, limit: int) -> EventLog:
    """Return up to `limit` events of each visit in random order, with the wanted ones first."""
    visits, places = rows_and_positions(np.diff(log.visit_offsets))
    order = stable_order(visits, ~log.is_wanted, np.random.default_rng(0).permutation(len(log)))
    log = replace(log, histories=log.histories.take(order, log.lengths))
    return log.keep_events(places < limit)


def _from_next_visit(log: EventLog) -> Offsets:
    """For a model that reads one event at each position, deal each visit out over the one before.

    Returns:
        For each event, the one to predict in its place; -1 for none.
    """
    inputs = np.arange(len(log) - 1)
    stops = log.visit_stops(inputs)
    events = 2 * stops - 1 - inputs
    return np.append(
        -1, np.where(events < log.visit_stops(stops.clip(max=len(inputs))), events, -1)
    )
