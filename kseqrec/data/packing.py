"""Cut histories into windows, and pack the windows into rows of one width."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kseqrec.batches import VISIT_GOES_ON, max_segments
from kseqrec.catalog import Indices
from kseqrec.data.sorting import stable_order
from kseqrec.ragged import Offsets, offsets_of, rows_and_positions

Columns = dict[str, NDArray[Any]]


def pack(
    item_ids: Indices,
    offsets: Offsets,
    max_length: int,
    packed: bool = True,
    target_ids: Indices | None = None,
    of_inputs: Columns | None = None,
    of_targets: Columns | None = None,
    visits: tuple[Offsets, int] | None = None,
) -> Columns:
    """Return packed rows, in the format of `kseqrec.batches`, that hold every target once.

    A history's last event is only a target, so it takes up no position. A long history is cut
    from its newest event backwards, which gives the most recent targets the most context.
    Without `packed`, each window has a row of its own. `target_ids` is `item_ids` with 0 for the
    events that are no targets; a window of only those is left out. The columns in `of_inputs` are
    aligned with the input items, and those in `of_targets` with the targets.

    With `visits`, their offsets and a row's width in events, `max_length` counts visits. A window
    then holds whole visits, and shares its first with the window before.
    """
    target_ids = item_ids if target_ids is None else target_ids
    bounds, width = visits or (np.arange(len(item_ids) + 1), max_length)
    histories, firsts, lasts = _windows(np.searchsorted(bounds, offsets), bounds, max_length, width)
    targets_before = offsets_of(target_ids > 0)
    teaches = targets_before[bounds[lasts + 1]] > targets_before[bounds[firsts + 1]]
    histories, firsts, lasts = histories[teaches], firsts[teaches], lasts[teaches]
    starts, first_targets, ends = bounds[firsts], bounds[firsts + 1], bounds[lasts + 1] - 1
    # A window takes up the larger of its shares of a row's visits and of its events.
    sizes = np.maximum(lasts - firsts, -(-(ends - starts) * max_length // width))
    rows, segment_ids = _place(sizes, max_length, max_segments(max_length) if packed else 1)
    order = stable_order(rows, segment_ids)
    columns, before = np.empty_like(rows), offsets_of((ends - starts)[order])
    columns[order] = before[:-1] - before[np.searchsorted(rows[order], rows[order])]
    user_ids = np.zeros((rows.max() + 1, segment_ids.max()), np.int32)
    user_ids[rows, segment_ids - 1] = histories + 1

    windows, places = rows_and_positions(ends - starts)
    sources = starts[windows] + places
    cells = (rows * width + columns)[windows] + places
    goes_on = np.full(len(item_ids) + 1, VISIT_GOES_ON, np.int32)
    goes_on[bounds] = 0

    def lay_out(values: NDArray[Any]) -> NDArray[Any]:
        table = np.zeros((len(user_ids), width), values.dtype)
        table.ravel()[cells] = values
        return table

    return {
        "item_ids": lay_out(item_ids[sources]),
        "segment_ids": lay_out(segment_ids[windows] + goes_on[sources + 1]),
        "target_ids": lay_out(target_ids[sources + 1] * (sources + 1 >= first_targets[windows])),
        "user_ids": user_ids,
        **{name: lay_out(values[sources]) for name, values in (of_inputs or {}).items()},
        **{name: lay_out(values[sources + 1]) for name, values in (of_targets or {}).items()},
    }


def _windows(
    offsets: Offsets, bounds: Offsets, max_length: int, width: int
) -> tuple[Offsets, Offsets, Offsets]:
    """Return each window's history, first visit and last visit. `offsets` counts in visits."""
    histories = np.flatnonzero(np.diff(offsets) > 1)
    lasts, found = offsets[histories + 1] - 1, [np.zeros((3, 0), np.int64)]
    while len(histories):
        fitting = np.searchsorted(bounds, bounds[lasts + 1] - 1 - width)
        firsts = np.max([fitting, lasts - max_length, offsets[histories]], axis=0)
        found.append(np.stack([histories, firsts, lasts]))
        has_more = firsts > offsets[histories]
        histories, lasts = histories[has_more], firsts[has_more]
    table = np.hstack(found)
    histories, firsts, lasts = table[:, np.argsort(table[0], kind="stable")]
    return histories, firsts, lasts


def _place(lengths: Offsets, width: int, cap: int) -> tuple[Offsets, Indices]:
    """Return each window's row and segment id.

    Windows are assigned, longest first, to the emptiest rows. That fills rows almost
    completely and mixes long with short, so the cap on segments is seldom met.
    """
    used = np.zeros(max(-(-lengths.sum() // width), -(-len(lengths) // cap)), np.int64)
    counts = np.zeros_like(used)
    rows, segment_ids = np.empty_like(lengths), np.empty(len(lengths), np.int32)
    # Shuffle, since neighbours in the log are often alike and rows are never repacked.
    order = np.random.default_rng(0).permutation(len(lengths))
    shuffled = lengths[order]
    for length in np.unique(lengths)[::-1]:
        waiting = order[shuffled == length]
        while len(waiting):
            open_rows = np.flatnonzero((used + length <= width) & (counts < cap))
            if not len(open_rows):
                # The fullest row sets the size of every per-history tensor, so the few rows that
                # take the leftovers should not hold more windows than the others.
                extra = -(-len(waiting) // min(width // length, cap, max(counts.max(), 8)))
                used, counts = np.pad(used, (0, extra)), np.pad(counts, (0, extra))
                continue
            # Rows that would still be the emptiest after another window wait for that one.
            open_rows = open_rows[used[open_rows] < used[open_rows].min() + length]
            chosen = open_rows[np.argsort(used[open_rows], kind="stable")[: len(waiting)]]
            dealt, waiting = waiting[: len(chosen)], waiting[len(chosen) :]
            counts[chosen] += 1
            rows[dealt], segment_ids[dealt] = chosen, counts[chosen]
            used[chosen] += length
    return rows, segment_ids
