"""CGRec's head: a query for each level of a category tree."""

from itertools import pairwise
from typing import Any

from kseqrec.layers.common import Layer, Shape, Tensor, serializable
from kseqrec.layers.transformer_block import built_dense


@serializable
class HierarchicalPredictor(Layer):
    """Turn states (..., dim) into a list of queries of that shape, one for each level.

    Each level has a network of two layers with GELU between. A level's query is its own network's
    output plus that of the level above, so a coarse guess informs the finer one. Score a level's
    categories by their dot products with its query, as `NextCategoryObjective` does. The last
    level is the items', and a `Task` that has this layer ranks by it.

    Args:
        num_levels: How many levels, the items' included: `len(catalog.levels) + 1`.
        residual: Whether each query also adds the state itself. The paper's does not.

    Example:
        >>> import keras
        >>> category, item = HierarchicalPredictor(num_levels=2)(keras.Input((None, 64)))
        >>> item.shape
        (None, None, 64)
    """

    config_keys = ("num_levels", "residual")

    def __init__(self, num_levels: int, residual: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if num_levels < 1:
            raise ValueError(f"{num_levels=} must be at least 1, for the items.")
        self.num_levels = num_levels
        self.residual = residual

    def build(self, states_shape: Shape) -> None:
        dim, levels = states_shape[-1], range(self.num_levels)
        self.inner = [built_dense(dim, dim, self.dtype_policy, "gelu") for _ in levels]
        self.outer = [built_dense(dim, dim, self.dtype_policy) for _ in levels]

    def call(self, states: Tensor) -> list[Tensor]:
        own = [outer(inner(states)) for inner, outer in zip(self.inner, self.outer, strict=True)]
        queries = [own[0], *(coarser + finer for coarser, finer in pairwise(own))]
        return [states + query for query in queries] if self.residual else queries

    def item_queries(self, states: Tensor) -> Tensor:
        """Return the last level's queries."""
        return self(states)[-1]

    def compute_mask(self, states: Tensor, mask: Tensor | None = None) -> list[Tensor | None]:
        return [mask] * self.num_levels

    def compute_output_shape(self, states_shape: Shape) -> list[Shape]:
        return [states_shape] * self.num_levels
