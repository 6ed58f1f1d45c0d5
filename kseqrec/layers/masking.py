"""The two ways in which S3-Rec hides part of a history."""

from typing import Any

import keras
from keras import ops

from kseqrec.catalog import MASK_ID
from kseqrec.layers.common import Columns, Layer, Tensor, as_ids, serializable
from kseqrec.layers.segments import (
    Segments,
    gather_events,
    move_left,
    places_of,
    segment_ids_of,
    specs_of,
)


@serializable
class ItemMasker(Layer):
    """Mask random items of each history, and always its last item, for S3-Rec's pre-training.

    A call takes `item_ids` (batch, time) and, for packed rows, `segment_ids`. It returns two
    tensors of that shape: the masked ids, and the ids that were hidden (0 everywhere else). It also
    masks outside training, since the loss cannot be evaluated without masked items.

    Reference: Zhou et al., CIKM 2020, "S3-Rec: Self-Supervised Learning for Sequential
    Recommendation with Mutual Information Maximization".

    Args:
        rate: Probability that an item is masked.
        mask_id: The id of the mask token.
        **kwargs: Passed to `keras.layers.Layer`, such as `name` or `dtype`.

    Examples:
        >>> masked, hidden = ItemMasker(rate=0.0)(ops.array([[5, 6, 7, 0]]))
        >>> ops.convert_to_numpy(masked).tolist(), ops.convert_to_numpy(hidden).tolist()
        ([[5, 6, 1, 0]], [[0, 0, 7, 0]])
    """

    config_keys = ("rate", "mask_id")

    def __init__(self, rate: float = 0.2, mask_id: int = MASK_ID, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.mask_id = mask_id
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, item_ids: Tensor, segment_ids: Tensor | None = None) -> tuple[Tensor, Tensor]:
        item_ids = as_ids(item_ids)
        segments = Segments(segment_ids_of(item_ids, segment_ids))
        draws = keras.random.uniform(ops.shape(item_ids), seed=self.seed_generator)
        by_chance = ops.logical_and(draws < self.rate, segments.is_real)
        is_hidden = ops.logical_or(by_chance, segments.is_last)
        return ops.where(is_hidden, self.mask_id, item_ids), ops.where(is_hidden, item_ids, 0)


@serializable
class SpanMasker(Layer):
    """Mask one random span of each history, for S3-Rec's segment prediction.

    A history of n items gets a span of 1 to n/2 items; a one-item history gets none. A call takes
    `item_ids` (batch, time) and, for packed rows, `segment_ids`. It returns the masked histories,
    the spans' item ids and the spans' segment ids. Spans are packed into rows half as wide, and
    keep their history's segment id. Given extra event `columns`, it also returns the spans'
    columns.

    Reference: Zhou et al., CIKM 2020, "S3-Rec: Self-Supervised Learning for Sequential
    Recommendation with Mutual Information Maximization".

    Args:
        mask_id: The id of the mask token.
        **kwargs: Passed to `keras.layers.Layer`, such as `name` or `dtype`.

    Examples:
        >>> masked, span_ids, span_segment_ids = SpanMasker()(ops.array([[7, 7, 7, 0]]))
        >>> sorted(ops.convert_to_numpy(masked)[0].tolist())
        [0, 1, 7, 7]
        >>> ops.convert_to_numpy(span_ids).tolist()
        [[7, 0]]
    """

    config_keys = ("mask_id",)

    def __init__(self, mask_id: int = MASK_ID, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mask_id = mask_id
        self.seed_generator = keras.random.SeedGenerator()

    def call(
        self, item_ids: Tensor, segment_ids: Tensor | None = None, columns: Columns | None = None
    ) -> tuple[Any, ...]:
        item_ids = as_ids(item_ids)
        segment_ids = segment_ids_of(item_ids) if segment_ids is None else as_ids(segment_ids)
        segments = Segments(segment_ids)
        longest = segments.lengths // 2
        sizes = ops.minimum(1 + segments.draw_below(longest, self.seed_generator), longest)
        in_span = segments.draw_run(sizes, self.seed_generator)
        width = (ops.shape(item_ids)[1] + 1) // 2
        parts = (
            ops.where(in_span, self.mask_id, item_ids),
            move_left(item_ids, in_span, width),
            move_left(segment_ids, in_span, width),
        )
        if columns is None:
            return parts
        return *parts, gather_events(columns, move_left(places_of(item_ids), in_span, width))

    def compute_output_spec(
        self, item_ids: Tensor, segment_ids: Tensor | None = None, columns: Columns | None = None
    ) -> tuple[Any, ...]:
        batch, width = item_ids.shape
        halved = (batch, width and (width + 1) // 2)
        parts = tuple(keras.KerasTensor(s, "int32") for s in (item_ids.shape, halved, halved))
        return parts if columns is None else (*parts, specs_of(columns, halved))
