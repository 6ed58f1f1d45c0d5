"""Operations on packed rows. `segment_ids` is (batch, time), and 0 marks padding."""

from keras import ops

from kseqrec.batches import max_segments
from kseqrec.layers.common import Tensor, scatter_rows


def single_segment(ids_or_mask: Tensor) -> Tensor:
    """Return the segment ids of an ordinary padded batch: one history a row."""
    return ops.cast(ops.cast(ids_or_mask, "bool"), "int32")


def distances(segment_ids: Tensor) -> Tensor:
    """Return (time, time): how many steps the second position lies before the first."""
    steps = ops.arange(ops.shape(segment_ids)[1], dtype="int32")
    return steps[:, None] - steps[None, :]


def same_segment(segment_ids: Tensor) -> Tensor:
    """Return (batch, time, time): whether two positions belong together."""
    return ops.equal(segment_ids[:, :, None], segment_ids[:, None, :])


def positions(segment_ids: Tensor) -> Tensor:
    """Return each position's place in its own history, from 0."""
    is_earlier = ops.logical_and(same_segment(segment_ids), distances(segment_ids) > 0)
    return ops.sum(ops.cast(is_earlier, "int32"), axis=-1)


def lengths(segment_ids: Tensor) -> Tensor:
    """Return the length of each position's history."""
    return ops.sum(ops.cast(same_segment(segment_ids), "int32"), axis=-1)


def is_last(segment_ids: Tensor) -> Tensor:
    """Return whether each position ends a history."""
    at_end = ops.equal(positions(segment_ids), lengths(segment_ids) - 1)
    return ops.logical_and(at_end, segment_ids > 0)


def segment_numbers(segment_ids: Tensor) -> Tensor:
    """Return every segment id that rows of this width may hold."""
    return ops.arange(1, max_segments(ops.shape(segment_ids)[1]) + 1, dtype="int32")


def spread(per_segment: Tensor, segment_ids: Tensor) -> Tensor:
    """Give each position its history's value, from `per_segment` (batch, segments)."""
    return ops.take_along_axis(per_segment, ops.maximum(segment_ids - 1, 0), axis=1)


def move_left(values: Tensor, keep: Tensor, width: Tensor) -> Tensor:
    """Return (batch, width): each row's kept integers in order, then zeros."""
    counts = ops.cumsum(ops.cast(keep, "int32"), axis=1)
    # A value that is not kept adds 0 to a slot, which leaves it as it was.
    return scatter_rows(ops.where(keep, values, 0), ops.clip(counts - 1, 0, width - 1), width)
