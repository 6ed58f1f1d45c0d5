"""From queries to their best items. Evaluation, `recommend` and the SavedModel all run this.

Results are the best items' indices and scores, each (rows, at most k), best first. Equal scores go
to the lower index, and a list is padded with zeros where items run out.
"""

from collections.abc import Sequence

from keras import ops

from kseqrec.catalog import FIRST_ITEM_ID, PADDING_ID
from kseqrec.layers.common import Tensor
from kseqrec.layers.lists import Bonuses, Lists, owners_of
from kseqrec.ranking.pool import Pool
from kseqrec.ranking.scorer import Recommender

_NEVER = float("-inf")
_CHUNK = 32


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
    # An empty history's query is zero, and it gets the popularity where the others get biases.
    is_empty = ops.cast(ops.equal(histories.lengths, 0), "float32")
    nothing = ops.zeros_like(pool.norms)
    standing = [nothing if part is None else part for part in (pool.biases, pool.popularity)]
    scores = ops.matmul(queries, ops.transpose(pool.vectors))
    scores += ops.matmul(ops.stack([1 - is_empty, is_empty], axis=1), ops.stack(standing))
    if pool.popularity is None:
        scores = ops.where(is_empty[:, None] > 0, _NEVER, scores)

    for lists in allowed:
        cells = ops.stack([owners_of(lists.lengths), pool.places_of(lists.item_ids)], axis=1)
        is_open = ops.broadcast_to(ops.equal(lists.lengths, 0)[:, None], ops.shape(scores))
        is_open = ops.scatter_update(is_open, cells, ops.ones_like(cells[:, 0], "bool"))
        scores = ops.where(is_open, scores, _NEVER)
    bonuses = [model.bonuses(*histories)] if hasattr(model, "bonuses") else []
    return _best(pool, scores, k, [*bonuses, *map(_bars, barred)])


def most_similar(whole: Pool, pool: Pool, item_ids: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """Return the pool's items with the highest cosine to each item, which may be outside it."""
    directions = (
        ops.take(whole.vectors, item_ids, axis=0) / ops.take(whole.norms, item_ids)[:, None]
    )
    cosines = ops.matmul(directions, ops.transpose(pool.vectors)) / pool.norms
    cosines = ops.where(item_ids[:, None] > PADDING_ID, cosines, _NEVER)
    return _best(pool, cosines, k, [_bars(Lists(item_ids, ops.ones_like(item_ids)))])


def _best(pool: Pool, scores: Tensor, k: Tensor, changes: list[Bonuses]) -> tuple[Tensor, Tensor]:
    num_rows, width = ops.shape(scores)
    reserved_ids = ops.tile(ops.arange(FIRST_ITEM_ID, dtype="int32"), [num_rows])
    reserved = _bars(Lists(reserved_ids, ops.full((num_rows,), FIRST_ITEM_ID, "int32")))
    rows, item_ids, values = map(ops.concatenate, map(list, zip(reserved, *changes, strict=True)))
    # One sum of all changes is several times faster than a scatter, which copies the scores.
    sums = ops.segment_sum(values, rows * width + pool.places_of(item_ids), num_rows * width)
    scores += ops.reshape(sums, (num_rows, width))
    best_scores, best_ids = _largest(scores, ops.minimum(k, width))
    if pool.item_ids is not None:
        best_ids = ops.take(pool.item_ids, best_ids)
    is_listed = best_scores > _NEVER
    return ops.where(is_listed, best_ids, PADDING_ID), ops.where(is_listed, best_scores, 0.0)


def _largest(scores: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """Return `ops.top_k`, three times as fast: the best lie in the k chunks with the best peaks."""
    num_rows, width = ops.shape(scores)
    num_chunks = width // _CHUNK + 1
    padding = [(0, 0), (0, num_chunks * _CHUNK - width)]
    chunks = ops.reshape(ops.pad(scores, padding, constant_values=_NEVER), (-1, _CHUNK))
    peaks = ops.reshape(ops.max(chunks, axis=1), (num_rows, num_chunks))
    count = ops.minimum(k, num_chunks)
    chosen = ops.sort(ops.top_k(peaks, count)[1], axis=1)  # So that ties go to the lower index.
    rows = ops.arange(num_rows, dtype="int32")[:, None]
    finalists = ops.take(chunks, rows * num_chunks + chosen, axis=0)
    values, places = ops.top_k(ops.reshape(finalists, (num_rows, count * _CHUNK)), k)
    starts = ops.take(ops.ravel(chosen), rows * count + places // _CHUNK) * _CHUNK
    return values, starts + places % _CHUNK


def _bars(lists: Lists) -> Bonuses:
    never = ops.full_like(lists.item_ids, _NEVER, "float32")
    return owners_of(lists.lengths), lists.item_ids, never
