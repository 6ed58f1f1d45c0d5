"""Each item's strongest links to other items, by the order of events or by shared labels.

A result is two tables (num_tokens, width): the linked items, strongest first and padded with 0,
and the links' strengths. Items are worked through in blocks, so memory stays bounded.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kseqrec.catalog import FIRST_ITEM_ID, Indices
from kseqrec.data.event_log import EventLog
from kseqrec.data.sorting import stable_order
from kseqrec.ragged import Offsets, offsets_of, rows_and_positions

Links = tuple[Indices, NDArray[np.float32]]

_REACH = 10
_VISIT_SAMPLE = 32  # Of more events within reach, so that a huge visit's cost stays linear.
_SHRINKAGE = 2  # Added to item counts, so that one co-occurrence of rare items is a weak link.
_MAX_LABEL_SIZE = 200  # A network easily learns the effect of a more common label.
_MAX_LABEL_PAIRS = 2 * 10**8
_BLOCK_PAIRS = 2**18  # So that a block's arrays stay in the processor's cache.


def followers(log: EventLog, width: int, backwards: bool = False, damping: float = 0.5) -> Links:
    """Link each item to those in the visits that hold the next 10 events, or the 10 before.

    A co-occurrence d visits away counts 1 / d. A link's strength is the square root of the pair's
    cosine: its co-occurrences divided by the geometric mean of the two items' counts. A lower
    `damping`, the power of the linked item's count in that divisor, favours popular items.
    """

    def reach(events: Offsets) -> tuple[Offsets, Offsets]:
        users = np.searchsorted(log.offsets, events, "right") - 1
        if backwards:
            stops = log.visit_starts(events)
            return log.visit_starts(np.maximum(stops - _REACH, log.offsets[users])), stops
        starts = log.visit_stops(events)
        return starts, log.visit_stops(np.minimum(starts + _REACH, log.offsets[users + 1]) - 1)

    return _cooccurring(log, reach, width, damping)


def companions(log: EventLog, width: int) -> Links:
    """Link each item to those that share its visits, measured as `followers` are."""
    return _cooccurring(log, lambda own: (log.visit_starts(own), log.visit_stops(own)), width)


def _cooccurring(
    log: EventLog,
    reach: Callable[[Offsets], tuple[Offsets, Offsets]],
    width: int,
    damping: float = 0.5,
) -> Links:
    """Link each event's item to the items between the two positions that `reach` gives it."""
    size, wanted_ids = log.catalog.num_tokens, log.item_ids * log.is_wanted
    counts = np.bincount(log.item_ids, minlength=size)
    by_item, offsets = stable_order(log.item_ids), offsets_of(counts)
    of_source, of_link = (((counts + _SHRINKAGE) ** -n).astype(np.float32) for n in (0.5, damping))
    if has_visits := log.visit_ids is not None:
        sizes = np.diff(log.visit_offsets)
        visits, shares = np.repeat(np.arange(len(sizes)), sizes), np.repeat(sizes**-0.5, sizes)

    def strengths(start: int, stop: int) -> Any:
        events = by_item[offsets[start] : offsets[stop]]
        firsts, stops = reach(events)
        strides = np.maximum(-(-(stops - firsts) // _VISIT_SAMPLE), 1)
        firsts = firsts + events % strides
        rows, places = rows_and_positions(-(-(stops - firsts) // strides))
        own, others = events[rows], firsts[rows] + places * strides[rows]
        if has_visits:  # Meeting in a large visit says less.
            distances = np.maximum(np.abs(visits[others] - visits[own]), 1)
            meetings = strides[rows] * shares[own] * shares[others] / distances
        else:
            meetings = 1 / np.abs(others - own).clip(min=1)
        cells = log.item_ids[own] - start, wanted_ids[others]
        table = sparse.csr_array((meetings.astype(np.float32), cells), (stop - start, size)).tocoo()
        table.data = np.sqrt(table.data * of_source[start + table.row] * of_link[table.col])
        return table

    return _strongest(strengths, counts * (_VISIT_SAMPLE if has_visits else _REACH), width)


def relatives(labels: Any, log_counts: NDArray[Any], width: int) -> Links:
    """Link an item to those that share its rare labels, given as a matrix; popular ones first."""
    sizes = labels.sum(axis=0).astype(np.int64)
    order = np.argsort(sizes, kind="stable")
    is_used = sizes <= _MAX_LABEL_SIZE
    is_used[order[np.cumsum(sizes[order] ** 2) > _MAX_LABEL_PAIRS]] = False
    rarities = np.log((labels.shape[0] - FIRST_ITEM_ID) / sizes[is_used].clip(min=1))
    labels = labels[:, is_used]
    weighted, members = (labels * rarities**2).tocsr(), labels.T.tocsr()
    nudges = 1 + 0.01 * log_counts

    def strengths(start: int, stop: int) -> Any:
        table = (weighted[start:stop] @ members).tocoo()
        table.data = 0.1 * np.sqrt(table.data) * nudges[table.col]  # On the scale of a cosine.
        return table

    return _strongest(strengths, labels @ sizes[is_used], width)


def _strongest(strengths: Callable[[int, int], Any], work: NDArray[Any], width: int) -> Links:
    """Keep each item's `width` strongest links.

    `strengths` returns the rows of a range of items, and `work` bounds each row's entries.
    """
    item_ids = np.zeros((len(work), width), np.int32)
    values = np.zeros(item_ids.shape, np.float32)
    starts = np.flatnonzero(np.diff(np.cumsum(work) // _BLOCK_PAIRS, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(work)], strict=True):
        table = strengths(start, stop)
        keep = (table.col != start + table.row) & (table.col > 0) & (table.data > 0)
        rows, columns, data = table.row[keep], table.col[keep], table.data[keep].astype(np.float32)
        if not len(rows):
            continue
        order = stable_order(rows, -data.view(np.int32))  # Positive floats sort as their bits do.
        rows, places = rows_and_positions(np.bincount(rows))
        fits = places < width
        cells = start + rows[fits], places[fits]
        item_ids[cells], values[cells] = columns[order[fits]], data[order[fits]]
    return item_ids, values
