"""The candidates that the first scoring step hands to the second."""

from typing import Any, NamedTuple

from keras import ops

from kseqrec.layers.common import Tensor
from kseqrec.layers.lists import along_rows


class Candidates(NamedTuple):
    """The items that the first scoring step has chosen for each history.

    Attributes:
        item_ids: (rows, candidates). Padding fills up a short row.
        scores: The first step's scores, in the same layout.
        queries: (rows, dim + 2): each history's vector, which is multiplied with the table.
        table: (num_tokens, dim + 2): the whole catalogue's pool, with the network's vectors.
    """

    item_ids: Tensor
    scores: Tensor
    queries: Tensor
    table: Tensor

    def sorted_by_id(self) -> "Candidates":
        """Return the candidates in the order that `cells_of` needs."""
        negated, places = ops.top_k(-self.item_ids, ops.shape(self.item_ids)[1])
        return self._replace(item_ids=-negated, scores=along_rows(self.scores, places))

    def vectors_of(self, item_ids: Tensor) -> Tensor:
        """Return the network's vectors for any items."""
        return ops.take(self.table, item_ids, axis=0)[..., :-2]

    def cells_of(self, rows: Tensor, item_ids: Tensor) -> Tensor:
        """Return the flat places of these rows' items, and the number of places for any other."""
        size, num_rows = ops.shape(self.table)[0], ops.shape(self.item_ids)[0]
        keys = ops.ravel(ops.arange(num_rows, dtype="int32")[:, None] * size + self.item_ids)
        wanted, total = rows * size + item_ids, ops.shape(keys)[0]
        cells = ops.cast(ops.searchsorted(keys, wanted), "int32")
        is_found = ops.equal(ops.take(keys, ops.minimum(cells, total - 1)), wanted)
        return ops.where(is_found, cells, total)

    def reduce(self, how: Any, values: Tensor, cells: Tensor) -> Tensor:
        """Return (rows, candidates, width): `ops.segment_sum` or `segment_max` over `cells`."""
        rows, count = ops.shape(self.item_ids)
        return ops.reshape(
            how(values, cells, rows * count + 1)[:-1], (rows, count, values.shape[-1])
        )
