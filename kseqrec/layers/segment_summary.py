"""One vector for each history of a row."""

from typing import Any

from keras import ops

from kseqrec.layers import segments
from kseqrec.layers.common import Layer, Tensor, serializable


@serializable
class SegmentSummary(Layer):
    """Pick the state at the last position of each of a row's histories.

    Call it with `states` (batch, time, dim) and `segment_ids`. It returns the summaries
    (batch, num_segments, dim), and which of them belong to a history; the others are zeros.

    Args:
        num_segments: The most histories that a row holds. See `kseqrec.batches.max_segments`.

    Example:
        >>> states = ops.array([[[1.0], [2.0], [3.0], [4.0]]])
        >>> summaries, valid = SegmentSummary(3)(states, ops.array([[1, 1, 2, 0]]))
        >>> ops.convert_to_numpy(summaries).tolist(), ops.convert_to_numpy(valid).tolist()
        ([[[2.0], [3.0], [0.0]]], [[True, True, False]])
    """

    config_keys = ("num_segments",)

    def __init__(self, num_segments: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_segments = num_segments
        self.supports_masking = True

    def call(self, states: Tensor, segment_ids: Tensor) -> tuple[Tensor, Tensor]:
        ends = ops.where(segments.is_last(segment_ids), segment_ids, 0)
        picks = ops.equal(ops.arange(1, self.num_segments + 1)[:, None], ends[:, None])
        return ops.matmul(ops.cast(picks, states.dtype), states), ops.any(picks, axis=-1)

    def compute_mask(self, *args: Any, **kwargs: Any) -> None:
        return None  # The time axis is gone, so its mask must end here.
