"""Ragged lists, such as whole histories, stored as concatenated values and their lengths."""

from typing import NamedTuple

from keras import ops

from kseqrec.histories import Histories
from kseqrec.layers.common import Tensor

Bonuses = tuple[Tensor, Tensor, Tensor]  # Rows, items, and what to add to those scores.


class ItemLists(NamedTuple):
    """One list of items per row, such as the items to exclude. The lists are concatenated."""

    item_ids: Tensor
    lengths: Tensor


class Visits(NamedTuple):
    """What a model's `bonuses` can know of the histories' visits.

    Attributes:
        ages: For each event, how many visits of its history came after its own.
        is_open: Whether the last visit is a basket to complete.
    """

    ages: Tensor
    is_open: bool = False


def row_indices(lengths: Tensor) -> Tensor:
    """Return the row of each element, for concatenated rows of these lengths."""
    # An element's row is the number of rows that end at or before it.
    total = ops.sum(lengths)
    ends = ops.segment_sum(ops.ones_like(lengths), ops.cumsum(lengths), total + 1)
    return ops.cumsum(ends)[:-1]


def rows_and_ages(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Return each element's row and its age: the number of later elements in that row."""
    row_ids = row_indices(lengths)
    places = ops.arange(ops.shape(row_ids)[0], dtype="int32")
    return row_ids, ops.take(ops.cumsum(lengths), row_ids) - 1 - places


def visit_ages(lengths: Tensor, visit_ids: Tensor | None = None) -> Tensor:
    """Return how many visits of its row follow each event's. Without ids, each is a visit."""
    if visit_ids is None:
        return rows_and_ages(lengths)[1]
    changes = ops.not_equal(visit_ids, ops.pad(visit_ids, [(1, 0)])[:-1])
    numbers = ops.cumsum(ops.cast(changes, "int32"))
    return at_age(numbers, lengths, 0) - numbers


def at_age(values: Tensor, lengths: Tensor, age: int) -> Tensor:
    """Return for each element the value at this age in its row, or else the row's oldest."""
    ends = ops.cumsum(lengths)
    places = ops.maximum(ends - 1 - age, ends - lengths)
    return ops.take(values, ops.take(places, row_indices(lengths)))


def along_rows(table: Tensor, places: Tensor) -> Tensor:
    """Return `ops.take_along_axis(table, places, axis=1)`, in a tenth of its operations."""
    num_rows, width = ops.shape(table)
    return ops.take(ops.ravel(table), places + width * ops.arange(num_rows, dtype="int32")[:, None])


def kept(histories: Histories, keep: Tensor) -> Histories:
    """Return the histories with only the marked events."""
    counts = ops.segment_sum(
        ops.cast(keep, "int32"), row_indices(histories.lengths), ops.shape(histories.lengths)[0]
    )
    return histories.take(ops.nonzero(keep)[0], counts)


def spans_of(offsets: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor]:
    """Return the flat positions of the rows `numbers` of a ragged table, and their lengths."""
    starts, ends = ops.take(offsets, numbers), ops.take(offsets, numbers + 1)
    row_ids, ages = rows_and_ages(ends - starts)
    return ops.take(ends, row_ids) - 1 - ages, ends - starts


def newest_windows(histories: Histories, max_length: int) -> Histories:
    """Return each history's newest events as a row of each column, padded with 0 on the left.

    The rows are no wider than the longest history needs.
    """
    lengths = histories.lengths
    width = ops.clip(ops.max(lengths, initial=0), 1, max_length)
    ages = width - 1 - ops.arange(width, dtype="int32")
    # Slot 0 holds padding, so an event's slot is its index plus one.
    slots = ops.where(ages < lengths[:, None], ops.cumsum(lengths)[:, None] - ages, 0)
    padded = {name: ops.pad(values, [(1, 0)]) for name, values in histories.columns.items()}
    return Histories(padded, lengths).take(slots, lengths)
