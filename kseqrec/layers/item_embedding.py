"""Item vectors, from ids and attributes."""

import math
from typing import Any

import numpy as np
from keras import ops

from kseqrec.catalog import Catalog
from kseqrec.layers.common import Layer, Shape, Tensor, as_ids, look_up, serializable, small_normal


@serializable
class ItemEmbedding(Layer):
    """Give each item a vector of its own, plus those of its attributes.

    The attributes' sum is divided by the root of their number, so it has the same size however
    many an item has. The layer hands on a Keras mask that hides padding.

    Args:
        catalog: The items and their attributes.
        hidden_dim: Width of a vector.
        use_attributes: Whether to add attribute vectors, where the catalogue has attributes.

    Example:
        >>> catalog = Catalog(["tea", "jam"], {"tea": ["drink", "hot"]})
        >>> tuple(ItemEmbedding(catalog, hidden_dim=8)(catalog.encode(["tea"])[None]).shape)
        (1, 1, 8)
    """

    config_keys = ("catalog", "hidden_dim", "use_attributes")

    def __init__(
        self, catalog: Catalog, hidden_dim: int = 64, use_attributes: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.catalog = catalog
        self.hidden_dim = hidden_dim
        self.use_attributes = use_attributes and bool(catalog.attributes)
        self.id_vectors = self._add_vectors("id_vectors", catalog.num_tokens)
        if self.use_attributes:
            self.attribute_vectors = self._add_vectors(
                "attribute_vectors", len(catalog.attributes) + 1
            )
            is_present = catalog.attribute_ids > 0
            self._scales = is_present.sum(axis=1, keepdims=True).clip(min=1) ** -0.5
            self._num_pairs = int(is_present.sum())
        self.built = True

    def call(self, item_ids: Tensor, ids_only: bool = False) -> Tensor:
        """Look up `item_ids`, of any shape. `ids_only` leaves the attributes' part out."""
        item_ids = as_ids(item_ids)
        vectors = look_up(self.id_vectors, item_ids)
        if ids_only or not self.use_attributes:
            return vectors
        if self._table_is_cheaper(item_ids):
            return look_up(self.table(), item_ids)
        attribute_ids = ops.take(self.catalog.attribute_ids, item_ids, axis=0)
        is_present = ops.cast(attribute_ids > 0, vectors.dtype)[..., None]
        sums = ops.sum(look_up(self.attribute_vectors, attribute_ids) * is_present, -2)
        return vectors + sums * ops.cast(ops.take(self._scales, item_ids, axis=0), sums.dtype)

    def embed_together(self, target_ids: Tensor, negative_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Embed both in one look-up, since each look-up has a backward pass over the tables."""
        count = negative_ids.shape[0]
        vectors = self(ops.concatenate([negative_ids, ops.reshape(target_ids, (-1,))]))
        targets = ops.reshape(vectors[count:], (*ops.shape(target_ids), self.hidden_dim))
        return targets, vectors[:count]

    def table(self) -> Tensor:
        """Return the vectors of all indices, reserved ones included: (num_tokens, dim)."""
        vectors = ops.convert_to_tensor(self.id_vectors)
        if not self.use_attributes:
            return vectors
        owners, columns = np.nonzero(self.catalog.attribute_ids)
        parts = look_up(self.attribute_vectors, self.catalog.attribute_ids[owners, columns])
        sums = ops.segment_sum(parts, owners.astype("int32"), self.catalog.num_tokens)
        return vectors + sums * ops.cast(self._scales, sums.dtype)

    def compute_mask(self, item_ids: Tensor, mask: Tensor | None = None) -> Tensor:
        return ops.not_equal(item_ids, 0)

    def compute_output_shape(self, item_ids_shape: Shape) -> Shape:
        return (*item_ids_shape, self.hidden_dim)

    def _table_is_cheaper(self, item_ids: Tensor) -> bool:
        # A look-up pads every item to the longest attribute list, so one item with a hundred
        # tags can make it dearer than summing the whole catalogue's real attributes.
        if not all(isinstance(size, int) for size in item_ids.shape):
            return False
        padded_pairs: int = math.prod(item_ids.shape) * self.catalog.attribute_ids.shape[1]
        return padded_pairs > self._num_pairs

    def _add_vectors(self, name: str, count: int) -> Tensor:
        return self.add_weight(
            shape=(count, self.hidden_dim), initializer=small_normal(), name=name
        )
