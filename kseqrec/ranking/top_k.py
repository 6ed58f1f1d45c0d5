"""From histories to their best items. Evaluation, `recommend` and the SavedModel all run this."""

from collections.abc import Callable
from typing import Protocol

from keras import ops

from kseqrec.catalog import FIRST_ITEM_ID, PADDING_ID, Catalog
from kseqrec.layers.common import Tensor

Head = Callable[[Tensor], Tensor]
Bonuses = tuple[Tensor, Tensor, Tensor]  # Histories, items, and what to add to those scores.

_NEVER = float("-inf")


class Scorer(Protocol):
    """What ranking needs of a backbone.

    It may also have `bonuses(item_ids, lengths)`, which sees the whole histories as `top_k` does,
    and returns `Bonuses`.
    """

    @property
    def catalog(self) -> Catalog: ...

    @property
    def max_length(self) -> int: ...

    def __call__(self, item_ids: Tensor) -> Tensor:
        """Return the states (batch, time, dim) of histories that are padded on the left."""

    def item_vectors(self) -> Tensor:
        """Return the vectors that a history's last state is scored against: (num_tokens, dim)."""


class Recommender(Protocol):
    """What `evaluate`, `recommend` and `export` need of a model.

    It may also have a `scoring_head`, through which states pass before they are scored.
    """

    @property
    def backbone(self) -> Scorer: ...


def scoring_table(backbone: Scorer) -> Tensor:
    """Return the item vectors for `top_k`, unless training has ruined them."""
    item_vectors = ops.cast(backbone.item_vectors(), "float32")
    if not ops.all(ops.isfinite(item_vectors)):
        raise ValueError("The model's weights are not finite; train it with a lower learning rate.")
    return item_vectors


def head_of(model: Recommender) -> Head:
    """Return the model's `scoring_head`, or else one that leaves states as they are."""
    head: Head = getattr(model, "scoring_head", None) or ops.convert_to_tensor
    return head


def top_k(
    backbone: Scorer,
    head: Head,
    item_vectors: Tensor,
    item_ids: Tensor,
    lengths: Tensor,
    k: Tensor,
    seen_ids: Tensor | None = None,
    candidate_ids: Tensor | None = None,
    pool_ids: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the best items' indices and scores, each (histories, at most k), best first.

    Equal scores go to the lower index. A list is padded with zeros where items run out, and is
    empty for an empty history.

    Args:
        backbone: Encodes the histories.
        head: Turns their last states into what items are scored against.
        item_vectors: The backbone's `scoring_table`, which the caller computes once for all blocks.
        item_ids: The whole histories, end to end.
        lengths: How many of those events each history has.
        k: The length of a list.
        seen_ids: Like `item_ids`, with what each event bars from its history's list; 0 for nothing.
        candidate_ids: (histories, count) in rising order, to rank only these. 0 is no candidate.
        pool_ids: (count,) in rising order, the reserved ones included, to score only these for all
            histories. `item_vectors` then has their rows alone. Not beside `candidate_ids`.
    """
    queries = head(backbone(_newest_windows(item_ids, lengths, backbone.max_length))[:, -1])
    scores = ops.matmul(ops.cast(queries, "float32"), ops.transpose(item_vectors))

    def cells_of(rows: Tensor, ids: Tensor) -> Tensor:
        if pool_ids is not None:
            # The pool stands in for the catalogue, and an item outside it becomes padding.
            places = ops.arange(ops.shape(pool_ids)[0], dtype="int32")
            place_of = ops.scatter(pool_ids[:, None], places, (backbone.catalog.num_tokens,))
            ids = ops.take(place_of, ids)
        return ops.stack([rows, ids], axis=1)

    if hasattr(backbone, "bonuses"):
        rows, ids, bonuses = backbone.bonuses(item_ids, lengths)
        scores = ops.scatter_update(scores, cells_of(rows, ids), bonuses, reduction="add")
    rows = ops.arange(ops.shape(lengths)[0], dtype="int32")
    barred = [ops.stack([rows, ops.full_like(rows, index)], 1) for index in range(FIRST_ITEM_ID)]
    if seen_ids is not None:
        barred.append(cells_of(ops.repeat(rows, lengths), seen_ids))
    cells = ops.concatenate(barred)
    scores = ops.scatter_update(scores, cells, ops.full_like(cells[:, 0], _NEVER, "float32"))

    if candidate_ids is not None:
        scores = ops.take_along_axis(scores, candidate_ids, axis=1)
    best_scores, best_ids = ops.top_k(scores, ops.minimum(k, ops.shape(scores)[1]))
    if candidate_ids is not None:
        best_ids = ops.take_along_axis(candidate_ids, best_ids, axis=1)
    if pool_ids is not None:
        best_ids = ops.take(pool_ids, best_ids)
    is_listed = ops.logical_and(best_scores > _NEVER, lengths[:, None] > 0)
    return ops.where(is_listed, best_ids, PADDING_ID), ops.where(is_listed, best_scores, 0.0)


def owners_and_ages(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Return for rows that lie end to end each element's row, and how many of it come later."""
    owners = ops.repeat(ops.arange(ops.shape(lengths)[0], dtype="int32"), lengths)
    places = ops.arange(ops.shape(owners)[0], dtype="int32")
    return owners, ops.take(ops.cumsum(lengths), owners) - 1 - places


def _newest_windows(item_ids: Tensor, lengths: Tensor, max_length: int) -> Tensor:
    """Return each history's newest events, padded on the left, no wider than the longest needs."""
    width = ops.clip(ops.max(lengths, initial=0), 1, max_length)
    ages = width - 1 - ops.arange(width, dtype="int32")
    # Slot 0 holds padding, so an event's slot is its place in `item_ids` plus one.
    slots = ops.where(ages < lengths[:, None], ops.cumsum(lengths)[:, None] - ages, 0)
    return ops.take(ops.pad(item_ids, [(1, 0)]), slots, axis=0)
