"""The items that are scored: the whole catalogue, or a part such as the stock or a domain."""

from typing import NamedTuple

import numpy as np
from keras import ops

from kseqrec.catalog import FIRST_ITEM_ID, Indices
from kseqrec.layers.common import Tensor
from kseqrec.ranking.scorer import Recommender


class Pool(NamedTuple):
    """Each of these has a row for each item in the pool. The reserved indices come first.

    Attributes:
        vectors: What queries are scored against.
        norms: Those vectors' lengths.
        popularity: Each item's share of the training events, if the model has counted them.
        biases: What the model adds to each item's score, if anything.
        item_ids: The items' indices, rising; None for the whole catalogue.
        places: The reverse, for all of the catalogue: an item's row, or 0 outside the pool.
    """

    vectors: Tensor
    norms: Tensor
    popularity: Tensor | None
    biases: Tensor | None
    item_ids: Tensor | None = None
    places: Tensor | None = None

    @classmethod
    def of(cls, model: Recommender) -> "Pool":
        """Return the whole catalogue, unless training has ruined its vectors."""
        vectors = ops.cast(model.backbone.item_vectors(), "float32")
        norms = ops.sqrt(ops.einsum("id,id->i", vectors, vectors))
        if not ops.all(ops.isfinite(norms)):
            raise ValueError(
                "The model's weights are not finite; train it with a lower learning rate."
            )
        if (counts := getattr(model.backbone, "popularity", None)) is not None:
            counts = ops.divide_no_nan(counts, ops.sum(counts))
        biases = model.biases() if hasattr(model, "biases") else None
        return cls(vectors, ops.maximum(norms, 1e-12), counts, biases)

    def limited_to(self, item_ids: Indices | None) -> "Pool":
        """Return the part of the whole catalogue that holds these items; for None, all of it."""
        reserved = np.arange(FIRST_ITEM_ID, dtype=np.int32)
        return self if item_ids is None else self.take(np.union1d(reserved, item_ids))

    def take(self, item_ids: Tensor) -> "Pool":
        """Likewise, for distinct, rising indices that include the reserved ones."""
        rows = ops.arange(ops.shape(item_ids)[0], dtype="int32")
        return Pool(
            ops.take(self.vectors, item_ids, axis=0),
            ops.take(self.norms, item_ids),
            None if self.popularity is None else ops.take(self.popularity, item_ids),
            None if self.biases is None else ops.take(self.biases, item_ids),
            ops.convert_to_tensor(item_ids),
            ops.scatter(item_ids[:, None], rows, (ops.shape(self.norms)[0],)),
        )

    def places_of(self, item_ids: Tensor) -> Tensor:
        """Return items' rows in the pool. An item outside it becomes padding."""
        return item_ids if self.places is None else ops.take(self.places, item_ids)
