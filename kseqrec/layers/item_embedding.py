"""Item vectors, from ids, attributes, categories and ready-made vectors."""

import math
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from kseqrec.catalog import Catalog
from kseqrec.layers.common import (
    LARGE_TABLE,
    Layer,
    Shape,
    Tensor,
    as_ids,
    is_large,
    look_up,
    serializable,
    small_normal,
)


@serializable
class ItemEmbedding(Layer):
    """Give each item a vector of its own, plus those of its attributes and categories.

    The attributes' sum is divided by the root of their number, so it has the same size however
    many an item has. The layer hands on a Keras mask that hides padding.

    Args:
        catalog: The items and their attributes.
        hidden_dim: Width of a vector.
        use_attributes: Whether to add attribute vectors, where the catalogue has attributes.
        use_categories: Whether to add a vector for each level of an item's path, its domain's too.
        score_ids_only: Whether items are scored by their own vectors alone, so that attributes and
            categories are only read.
        vector_dim: The width of the ready-made vectors, which stay fixed and are added through a
            learned projection. By default that of `catalog.vectors`; 0 leaves them out.

    Example:
        >>> catalog = Catalog(["tea", "jam"], {"tea": ["drink", "hot"]})
        >>> tuple(ItemEmbedding(catalog, hidden_dim=8)(catalog.encode(["tea"])[None]).shape)
        (1, 1, 8)
    """

    config_keys = (
        "catalog",
        "hidden_dim",
        "use_attributes",
        "use_categories",
        "score_ids_only",
        "vector_dim",
    )

    def __init__(
        self,
        catalog: Catalog,
        hidden_dim: int = 64,
        use_attributes: bool = True,
        use_categories: bool = False,
        score_ids_only: bool = False,
        vector_dim: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.catalog = catalog
        self.hidden_dim = hidden_dim
        self.use_attributes = use_attributes and bool(catalog.attributes)
        self.use_categories = use_categories and bool(catalog.levels)
        self.score_ids_only = score_ids_only
        self.id_vectors = self._add_vectors("id_vectors", catalog.num_tokens)
        if self.use_attributes:
            self.attribute_vectors = self._add_vectors(
                "attribute_vectors", len(catalog.attributes) + 1
            )
            is_present = catalog.attribute_ids > 0
            self._scales = is_present.sum(1, np.float32, keepdims=True).clip(min=1) ** -0.5
            self._num_pairs = int(is_present.sum())
        if self.use_categories:
            self.category_vectors = self._add_vectors(
                "category_vectors", sum(map(len, catalog.levels)) + 1
            )
        given_dim = 0 if catalog.vectors is None else catalog.vectors.shape[1]
        self.vector_dim = given_dim if vector_dim is None else vector_dim
        if self.vector_dim:
            if given_dim not in (0, self.vector_dim):
                raise ValueError(
                    f"The model reads item vectors of {self.vector_dim} numbers, but these have "
                    f"{given_dim}. Make them as before, or train anew."
                )
            shape = (catalog.num_tokens, self.vector_dim)
            self.given_vectors = self.add_weight(
                shape, "zeros", trainable=False, autocast=False, name="given"
            )
            self.given_moments = self.add_weight((2, self.vector_dim), "ones", trainable=False)
            if catalog.vectors is not None and catalog.vectors.any():
                given = catalog.vectors[catalog.vectors.any(axis=1)]
                moments = [given.mean(axis=0, dtype=float), given.std(axis=0, dtype=float)]
                self.given_moments.assign(np.where(moments[1] > 0, moments, [[0], [1]]))
                self.given_vectors.assign(self.standardize(catalog.vectors))
            self.projection = self._add_vectors("projection", self.vector_dim)
        self.built = True

    def call(self, item_ids: Tensor, ids_only: bool = False) -> Tensor:
        """Look up `item_ids`, of any shape. `ids_only` leaves attributes and categories out."""
        item_ids = as_ids(item_ids)
        vectors = look_up(self.id_vectors, item_ids)
        if ids_only:
            return ops.cast(vectors, self.compute_dtype)
        if self.use_attributes and self._table_is_cheaper(item_ids):
            vectors = look_up(self.id_vectors + self._attribute_sums(slice(None)), item_ids)
        elif self.use_attributes:
            attribute_ids = ops.take(self.catalog.attribute_ids, item_ids, axis=0)
            sums = _add_up(self.attribute_vectors, attribute_ids)
            vectors += sums * ops.take(self._scales, item_ids, axis=0)
        if self.use_categories:
            category_ids = ops.take(self.catalog.category_ids, item_ids, axis=0)
            vectors += _add_up(self.category_vectors, category_ids)
        if self.vector_dim:
            vectors += self._project(ops.take(self.given_vectors, item_ids, axis=0))
        return ops.cast(vectors, self.compute_dtype)

    def standardize(self, given: NDArray[np.float32]) -> NDArray[np.float32]:
        """Scale ready-made vectors by the first ones' moments, then to length 1. Zeros stay."""
        mean, spread = ops.convert_to_numpy(self.given_moments)
        scaled = (given - mean) / spread * given.any(axis=1, keepdims=True)
        return np.asarray(scaled / np.linalg.norm(scaled, axis=1, keepdims=True).clip(min=1e-12))

    def embed_together(self, target_ids: Tensor, negative_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scored vectors of both from one look-up, which saves a backward pass."""
        ids = ops.concatenate([negative_ids, ops.ravel(target_ids)])
        vectors, count = self(ids, ids_only=self.score_ids_only), ops.shape(negative_ids)[0]
        targets = ops.reshape(vectors[count:], (*ops.shape(target_ids), self.hidden_dim))
        return targets, vectors[:count]

    def table(self) -> Tensor:
        """Return the scored vectors of all indices, reserved ones included: (num_tokens, dim)."""
        vectors = ops.convert_to_tensor(self.id_vectors)
        if self.score_ids_only:
            return vectors
        if not is_large(vectors):
            return self._completed(vectors, slice(None))
        # In blocks, since the vectors of all attributes would be several times the table.
        blocks = [slice(n, n + LARGE_TABLE) for n in range(0, vectors.shape[0], LARGE_TABLE)]
        return ops.concatenate([self._completed(vectors[rows], rows) for rows in blocks])

    def compute_mask(self, item_ids: Tensor, mask: Tensor | None = None) -> Tensor:
        return ops.not_equal(item_ids, 0)

    def compute_output_shape(self, item_ids_shape: Shape) -> Shape:
        return (*item_ids_shape, self.hidden_dim)

    def _project(self, given: Tensor) -> Tensor:
        # Adam moves all of a column's weights at once, so a wide projection would outrun the rest.
        return ops.matmul(given, self.projection) * min(1.0, 4 / self.vector_dim**0.5)

    def _completed(self, vectors: Tensor, rows: slice) -> Tensor:
        if self.use_attributes:
            vectors += self._attribute_sums(rows)
        if self.use_categories:
            vectors += _add_up(self.category_vectors, self.catalog.category_ids[rows])
        if self.vector_dim:
            vectors += self._project(self.given_vectors[rows])
        return vectors

    def _attribute_sums(self, rows: slice) -> Tensor:
        owners, columns = np.nonzero(attribute_ids := self.catalog.attribute_ids[rows])
        parts = look_up(self.attribute_vectors, attribute_ids[owners, columns])
        sums = ops.segment_sum(parts, owners.astype("int32"), len(attribute_ids))
        return sums * self._scales[rows]

    def _table_is_cheaper(self, item_ids: Tensor) -> bool:
        # A look-up pads every item to the longest attribute list, so one item with a hundred
        # tags can make it dearer than summing the whole catalogue's real attributes.
        if is_large(self.id_vectors) or not all(isinstance(size, int) for size in item_ids.shape):
            return False
        padded_pairs: int = math.prod(item_ids.shape) * self.catalog.attribute_ids.shape[1]
        return padded_pairs > self._num_pairs

    def _add_vectors(self, name: str, count: int) -> Tensor:
        # Mixed precision would cast the whole table for each look-up.
        return self.add_weight((count, self.hidden_dim), small_normal(), autocast=False, name=name)


def _add_up(table: Tensor, ids: Tensor) -> Tensor:
    """Sum the table's rows over the last axis of `ids`, in which 0 stands for none."""
    vectors = look_up(table, ids)
    return ops.sum(vectors * ops.cast(ids > 0, vectors.dtype)[..., None], axis=-2)
