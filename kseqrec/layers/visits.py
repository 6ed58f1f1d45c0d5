"""Visits in a batch's rows: their events are pooled, so that each takes one position."""

from keras import ops

from kseqrec.batches import VISIT_GOES_ON
from kseqrec.layers.common import Tensor, as_rows
from kseqrec.layers.segments import Segments, move_left, segment_ids_of


class VisitPositions:
    """Maps the events of packed rows to one position for each visit, and back.

    Args:
        segment_ids: (batch, events), with `VISIT_GOES_ON` added as in `kseqrec.batches`.
        width: How many visits a row can have.
        causal: Whether an event gets the state of the last visit that is complete with it, which
            is the visit before its target's. Otherwise it gets its own visit's state.

    Attributes:
        segment_ids: (batch, width): the visits' segment ids.
    """

    def __init__(self, segment_ids: Tensor, width: Tensor, causal: bool) -> None:
        self._width, self._of_events = width, segment_ids_of(segment_ids, segment_ids)
        is_end = segment_ids < VISIT_GOES_ON
        if not causal:  # A history's last visit may be cut short.
            is_end = ops.logical_or(is_end, Segments(segment_ids).is_last)
        is_end = ops.logical_and(is_end, segment_ids > 0)
        self.segment_ids = move_left(self._of_events, is_end, width + 1)[:, :-1]
        ended = ops.cumsum(ops.cast(is_end, "int32"), axis=1)
        self._own = ended - ops.cast(is_end, "int32")
        self._sources = ended - 1 if causal else self._own

    def pool(self, vectors: Tensor) -> Tensor:
        """Return each visit's sum of vectors, over the square root of their number."""
        cells, is_found = self._cells(self._own)
        num_cells = ops.shape(vectors)[0] * self._width
        counts = ops.cast(is_found, "float32")
        sums = ops.segment_sum(ops.cast(as_rows(vectors), "float32") * counts, cells, num_cells)
        means = sums * ops.rsqrt(ops.maximum(ops.segment_sum(counts, cells, num_cells), 1.0))
        return ops.reshape(ops.cast(means, vectors.dtype), (-1, self._width, vectors.shape[-1]))

    def spread(self, states: Tensor) -> Tensor:
        """Return a visit's state for each event, and zeros where there is none."""
        cells, is_found = self._cells(self._sources)
        found = ops.take(as_rows(states), cells, axis=0) * ops.cast(is_found, states.dtype)
        return ops.reshape(found, (*ops.shape(self._sources), states.shape[-1]))

    def _cells(self, places: Tensor) -> tuple[Tensor, Tensor]:
        """Return the places as flat indices, and whether each is a visit of the event's history."""
        inside = ops.clip(places, 0, self._width - 1)
        rows = ops.arange(ops.shape(places)[0], dtype="int32")[:, None]
        cells = ops.ravel(rows * self._width + inside)
        owners = ops.where(ops.equal(inside, places), self._of_events, -1)
        is_found = ops.equal(ops.take(ops.ravel(self.segment_ids), cells), ops.ravel(owners))
        return cells, ops.logical_and(is_found, ops.ravel(owners) > 0)[:, None]
