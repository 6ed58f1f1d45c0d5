"""From queries to their best items. Evaluation, `recommend` and the SavedModel all run this.

Results are the best items' indices and scores, each (rows, at most k), best first. Equal scores go
to the lower index, and a list is padded with zeros where items run out.
"""

from collections.abc import Sequence

from keras import ops

from kseqrec.catalog import FIRST_ITEM_ID, PADDING_ID
from kseqrec.layers.common import Tensor
from kseqrec.layers.lists import Lists, owners_of
from kseqrec.ranking.pool import Pool
from kseqrec.ranking.scorer import Recommender

_NEVER = float("-inf")


def top_k(
    model: Recommender,
    pool: Pool,
    queries: Tensor,
    histories: Lists,
    k: Tensor,
    barred: Sequence[Lists] = (),
    allowed: Sequence[Lists] = (),
) -> tuple[Tensor, Tensor]:
    """Return each history's next items. An empty history gets the popular ones.

    Args:
        model: Asked only for its `bonuses`.
        pool: The items to score.
        queries: From `queries_of` the histories.
        histories: Whole, however long.
        k: The length of a list.
        barred: What each row must not get, such as its seen items.
        allowed: A row gets only what all of these hold. An empty list sets no limit, so a list
            that allows nothing holds padding.
    """
    scores = ops.matmul(queries, ops.transpose(pool.vectors))
    if pool.biases is not None:
        scores += pool.biases
    if hasattr(model, "bonuses"):
        rows, item_ids, bonuses = model.bonuses(*histories)
        cells = ops.stack([rows, pool.places_of(item_ids)], axis=1)
        scores = ops.scatter_update(scores, cells, bonuses, reduction="add")

    empty_rows = ops.nonzero(ops.equal(histories.lengths, 0))[0][:, None]
    fallback = _NEVER if pool.popularity is None else pool.popularity
    fallbacks = ops.broadcast_to(fallback, (ops.shape(empty_rows)[0], ops.shape(scores)[1]))
    scores = ops.scatter_update(scores, empty_rows, fallbacks)

    for lists in allowed:
        cells = _cells(pool, lists)
        is_open = ops.broadcast_to(ops.equal(lists.lengths, 0)[:, None], ops.shape(scores))
        is_open = ops.scatter_update(is_open, cells, ops.ones_like(cells[:, 0], "bool"))
        scores = ops.where(is_open, scores, _NEVER)
    return _best(pool, scores, k, barred)


def most_similar(whole: Pool, pool: Pool, item_ids: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """Return the pool's items with the highest cosine to each item, which may be outside it."""
    directions = (
        ops.take(whole.vectors, item_ids, axis=0) / ops.take(whole.norms, item_ids)[:, None]
    )
    cosines = ops.matmul(directions, ops.transpose(pool.vectors)) / pool.norms
    cosines = ops.where(item_ids[:, None] > PADDING_ID, cosines, _NEVER)
    return _best(pool, cosines, k, [Lists(item_ids, ops.ones_like(item_ids))])


def _best(pool: Pool, scores: Tensor, k: Tensor, barred: Sequence[Lists]) -> tuple[Tensor, Tensor]:
    rows = ops.arange(ops.shape(scores)[0], dtype="int32")
    reserved = [ops.stack([rows, ops.full_like(rows, index)], 1) for index in range(FIRST_ITEM_ID)]
    cells = ops.concatenate([*reserved, *(_cells(pool, lists) for lists in barred)])
    scores = ops.scatter_update(scores, cells, ops.full_like(cells[:, 0], _NEVER, "float32"))
    best_scores, best_ids = ops.top_k(scores, ops.minimum(k, ops.shape(scores)[1]))
    if pool.item_ids is not None:
        best_ids = ops.take(pool.item_ids, best_ids)
    is_listed = best_scores > _NEVER
    return ops.where(is_listed, best_ids, PADDING_ID), ops.where(is_listed, best_scores, 0.0)


def _cells(pool: Pool, lists: Lists) -> Tensor:
    return ops.stack([owners_of(lists.lengths), pool.places_of(lists.item_ids)], axis=1)
