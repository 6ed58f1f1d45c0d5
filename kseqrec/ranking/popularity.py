"""The baseline that every model has to beat."""

from typing import Self

import numpy as np
from keras import ops

from kseqrec.catalog import FIRST_ITEM_ID
from kseqrec.data import EventLog
from kseqrec.layers.common import Tensor


class Popularity:
    """Score every item by its number of events, for `evaluate` and `recommend`.

    Args:
        train: The events to count: `split.train`, never the held-out ones.
    """

    max_length = 1

    def __init__(self, train: EventLog) -> None:
        self.catalog = train.catalog
        self._counts = np.pad(train.item_counts, (FIRST_ITEM_ID, 0)).astype(np.float32)

    @property
    def backbone(self) -> Self:
        """The baseline is its own backbone: every state is 1, and an item's vector its count."""
        return self

    def __call__(self, item_ids: Tensor) -> Tensor:
        return ops.ones_like(item_ids, "float32")[..., None]

    def item_vectors(self) -> Tensor:
        return ops.convert_to_tensor(self._counts[:, None])
