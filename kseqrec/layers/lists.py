"""Lists of unequal length as tensors, such as whole histories."""

from typing import NamedTuple

from keras import ops

from kseqrec.layers.common import Tensor

Bonuses = tuple[Tensor, Tensor, Tensor]  # Rows, items, and what to add to those scores.


class Lists(NamedTuple):
    """A list of items for each row, such as its history. The lists lie end to end."""

    item_ids: Tensor
    lengths: Tensor


def owners_of(lengths: Tensor) -> Tensor:
    """Return for rows that lie end to end each element's row."""
    # An element's row is the number of rows that end at or before it.
    total = ops.sum(lengths)
    ends = ops.segment_sum(ops.ones_like(lengths), ops.cumsum(lengths), total + 1)
    return ops.cumsum(ends)[:-1]


def owners_and_ages(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Return for rows that lie end to end each element's row, and how many of it come later."""
    owners = owners_of(lengths)
    places = ops.arange(ops.shape(owners)[0], dtype="int32")
    return owners, ops.take(ops.cumsum(lengths), owners) - 1 - places


def spans_of(offsets: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor]:
    """Return the positions that some of a table's rows take up, end to end, and their lengths."""
    starts, ends = ops.take(offsets, numbers), ops.take(offsets, numbers + 1)
    owners, ages = owners_and_ages(ends - starts)
    return ops.take(ends, owners) - 1 - ages, ends - starts


def newest_windows(histories: Lists, max_length: int) -> Tensor:
    """Return each history's newest events, padded on the left, no wider than the longest needs."""
    item_ids, lengths = histories
    width = ops.clip(ops.max(lengths, initial=0), 1, max_length)
    ages = width - 1 - ops.arange(width, dtype="int32")
    # Slot 0 holds padding, so an event's slot is its place in `item_ids` plus one.
    slots = ops.where(ages < lengths[:, None], ops.cumsum(lengths)[:, None] - ages, 0)
    return ops.take(ops.pad(item_ids, [(1, 0)]), slots, axis=0)
