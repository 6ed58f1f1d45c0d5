"""Where the histories of a batch lie, and operations that keep within each one."""

from functools import cached_property

import keras
from keras import ops

from kseqrec.batches import VISIT_GOES_ON
from kseqrec.layers.common import Columns, Shape, Tensor, scatter_rows
from kseqrec.layers.randomness import MAX_INT, draw_below


class Segments:
    """Locate the histories in packed or padded rows, and compute within each one.

    A packed row holds several histories one after another. All arguments and results are
    (batch, time), and a per-history result, such as a length, is repeated at each of that history's
    positions. No operation loops over rows or compares all pairs of positions.

    Args:
        segment_ids: Adjacent positions with the same id form one history. 0 is padding, which may
            appear anywhere, even inside a history.

    Examples:
        >>> segments = Segments(ops.array([[1, 1, 1, 2, 2, 0]]))
        >>> ops.convert_to_numpy(segments.positions).tolist()
        [[0, 1, 2, 0, 1, 0]]
        >>> ops.convert_to_numpy(segments.lengths).tolist()
        [[3, 3, 3, 2, 2, 0]]
    """

    def __init__(self, segment_ids: Tensor) -> None:
        segment_ids = segment_ids_of(segment_ids, segment_ids)
        self.is_real = ops.greater(segment_ids, 0)
        self._width = ops.shape(segment_ids)[1]
        self._counts = _count(self.is_real)
        compact = move_left(segment_ids, self.is_real, self._width)
        previous = fill(self.is_real, ops.pad(compact, [(0, 0), (1, 0)]))
        self.is_first = ops.logical_and(self.is_real, ops.not_equal(segment_ids, previous))
        self.numbers = ops.where(self.is_real, _count(self.is_first), 0)

    @cached_property
    def lengths(self) -> Tensor:
        """The number of items in each position's history."""
        return self.total(self.is_real)

    @cached_property
    def positions(self) -> Tensor:
        """The index of each item within its history, from 0."""
        return ops.where(self.is_real, self._counts - self._first(self._counts), 0)

    @cached_property
    def is_last(self) -> Tensor:
        """Whether each item is the last of its history."""
        return ops.equal(self.positions, self.lengths - 1)

    def total(self, values: Tensor) -> Tensor:
        """Add up integers or booleans over each history."""
        values = ops.where(self.is_real, ops.cast(values, "int32"), 0)
        sums = scatter_rows(values, self.numbers, self._width + 1)
        return ops.take_along_axis(sums, self.numbers, axis=1)

    def draw_below(self, limits: Tensor, seed: keras.random.SeedGenerator) -> Tensor:
        """Draw one integer for each history, from 0 up to, not including, its limit."""
        return self._first(draw_below(limits, seed))

    def draw_run(self, sizes: Tensor, seed: keras.random.SeedGenerator) -> Tensor:
        """Return a mask of `sizes` consecutive items in each history, at a random offset."""
        offsets = self.positions - self.draw_below(self.lengths - sizes + 1, seed)
        return ops.logical_and(self.is_real, ops.logical_and(offsets >= 0, offsets < sizes))

    def shuffle(self, values: Tensor, marked: Tensor, seed: keras.random.SeedGenerator) -> Tensor:
        """Shuffle each history's marked values among themselves."""
        # One sort does it: by history, then by a random key, with unmarked values last.
        span = MAX_INT // (self._width + 1)
        lots = draw_below(ops.zeros_like(self.numbers) + span, seed)
        order = ops.argsort(ops.where(marked, self.numbers * span + lots, MAX_INT), axis=1)
        return ops.where(marked, fill(marked, ops.take_along_axis(values, order, axis=1)), values)

    def _first(self, values: Tensor) -> Tensor:
        return self.total(ops.where(self.is_first, values, 0))


def segment_ids_of(ids_or_mask: Tensor, segment_ids: Tensor | None = None) -> Tensor:
    """Return `segment_ids` without their visits, or those of a padded batch: one history a row."""
    if segment_ids is None:
        return ops.cast(ops.cast(ids_or_mask, "bool"), "int32")
    return ops.mod(ops.cast(segment_ids, "int32"), VISIT_GOES_ON)


def move_left(values: Tensor, keep: Tensor, width: Tensor) -> Tensor:
    """Return (batch, width): each row's kept integers in order, then zeros."""
    # A value that is not kept adds 0 to a slot, which leaves it as it was.
    return scatter_rows(ops.where(keep, values, 0), ops.clip(_count(keep) - 1, 0, width - 1), width)


def fill(slots: Tensor, values: Tensor) -> Tensor:
    """Undo `move_left`: put each row's first `values` in its marked slots, and 0 in the rest."""
    dealt = ops.take_along_axis(values, ops.maximum(_count(slots) - 1, 0), axis=1)
    return ops.where(slots, dealt, 0)


def places_of(ids: Tensor) -> Tensor:
    """Return (batch, time): each position's number in its row, from 1."""
    return ops.cumsum(ops.ones_like(ids, "int32"), axis=1)


def gather_events(columns: Columns, places: Tensor) -> dict[str, Tensor]:
    """Return each column's values at `places`, which count from 1. Place 0 gives zeros."""

    def gather(values: Tensor) -> Tensor:
        chosen = ops.reshape(places, (*ops.shape(places), *[1] * (len(values.shape) - 2)))
        found = ops.take_along_axis(values, ops.maximum(chosen - 1, 0), axis=1)
        return ops.where(chosen > 0, found, ops.zeros_like(found))

    return {name: gather(ops.convert_to_tensor(values)) for name, values in columns.items()}


def specs_of(columns: Columns, shape: Shape) -> dict[str, keras.KerasTensor]:
    """Return symbolic columns of another shape."""
    return {name: keras.KerasTensor(shape, values.dtype) for name, values in columns.items()}


def _count(marks: Tensor) -> Tensor:
    return ops.cumsum(ops.cast(marks, "int32"), axis=1)
