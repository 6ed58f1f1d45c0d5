"""Negatives for the sampled softmax, drawn where they teach the most."""

from typing import Any

import keras
from keras import ops

from kseqrec.catalog import FIRST_ITEM_ID
from kseqrec.layers.common import Layer, Tensor

_POWER = 0.75  # As in word2vec.
_FLOOR = 0.15  # Every item starts with this share of the mean count, so that all get drawn.


class NegativeSampler(Layer):
    """Draw items by how often they have been training targets so far.

    A target's real rivals are mostly popular items, which uniform draws seldom bring. Counting
    targets as they pass needs no look at the data beforehand, and cannot see held-out events.
    A call returns the items' indices, and the log of each one's chance in a single draw.
    """

    def __init__(self, num_items: int, num_negatives: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.num_items = num_items
        self.num_negatives = num_negatives
        self.seed_generator = keras.random.SeedGenerator()
        self.counts = self.add_weight(
            shape=(num_items,),
            initializer="zeros",
            trainable=False,
            aggregation="sum",
            name="counts",
        )
        self.built = True

    def call(self, target_ids: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        weights = self.item_weights()
        bounds = ops.cumsum(weights)
        draws = keras.random.uniform((self.num_negatives,), seed=self.seed_generator) * bounds[-1]
        # A binary search: under XLA, `searchsorted` compares every draw with every bound.
        places = ops.zeros((self.num_negatives,), "int32")
        for bit in reversed(range(self.num_items.bit_length())):
            further = ops.minimum(places + 2**bit, self.num_items - 1)
            places = ops.where(ops.take(bounds, further - 1) <= draws, further, places)

        if training:
            ones = ops.ones_like(target_ids, "float32")
            seen = ops.segment_sum(ones, target_ids, FIRST_ITEM_ID + self.num_items)
            self.counts.assign_add(seen[FIRST_ITEM_ID:])
        return FIRST_ITEM_ID + places, ops.log(ops.take(weights, places) / bounds[-1])

    def item_weights(self) -> Tensor:
        """Return a number for each item, to which its chance is proportional."""
        return ops.power(self.counts / ops.maximum(ops.mean(self.counts), 1e-9) + _FLOOR, _POWER)
