"""What ranking needs of a model, and the query that a history becomes."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from keras import ops

from kseqrec.catalog import Catalog
from kseqrec.layers.common import Tensor

Head = Callable[[Tensor], Tensor]
Bonuses = tuple[Tensor, Tensor, Tensor]  # Histories, items, and what to add to those scores.


class Lists(NamedTuple):
    """A list of items for each row, such as its history. The lists lie end to end."""

    item_ids: Tensor
    lengths: Tensor


class Scorer(Protocol):
    """What ranking needs of a backbone.

    It may also have `popularity` (num_tokens,), by which an empty history is answered, and
    `bonuses(item_ids, lengths)`, which sees the whole histories and returns `Bonuses`.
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


def head_of(model: Recommender) -> Head:
    """Return the model's `scoring_head`, or else one that leaves states as they are."""
    head: Head = getattr(model, "scoring_head", None) or ops.convert_to_tensor
    return head


def queries_of(model: Recommender, histories: Lists) -> Tensor:
    """Return the vector that items are scored against, for each history; zeros for an empty one."""
    windows = _newest_windows(histories, model.backbone.max_length)
    queries = ops.cast(head_of(model)(model.backbone(windows)[:, -1]), "float32")
    return ops.where(histories.lengths[:, None] > 0, queries, 0.0)


def owners_of(lengths: Tensor) -> Tensor:
    """Return for rows that lie end to end each element's row."""
    # An element's row is the number of rows that end at or before it.
    total = ops.sum(lengths)
    ends = ops.segment_sum(ops.ones_like(lengths), ops.cumsum(lengths), total + 1)
    return ops.cumsum(ends)[:-1]


def owners_and_ages(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Return for rows that lie end to end each element's row, and how many of it come later."""
    owners = owners_of(lengths)
    places = ops.arange(ops.shape(owners)[0], dtype="int32")
    return owners, ops.take(ops.cumsum(lengths), owners) - 1 - places


def spans_of(offsets: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor]:
    """Return the positions that some of a table's rows take up, end to end, and their lengths."""
    starts, ends = ops.take(offsets, numbers), ops.take(offsets, numbers + 1)
    owners, ages = owners_and_ages(ends - starts)
    return ops.take(ends, owners) - 1 - ages, ends - starts


def _newest_windows(histories: Lists, max_length: int) -> Tensor:
    """Return each history's newest events, padded on the left, no wider than the longest needs."""
    item_ids, lengths = histories
    width = ops.clip(ops.max(lengths, initial=0), 1, max_length)
    ages = width - 1 - ops.arange(width, dtype="int32")
    # Slot 0 holds padding, so an event's slot is its place in `item_ids` plus one.
    slots = ops.where(ages < lengths[:, None], ops.cumsum(lengths)[:, None] - ages, 0)
    return ops.take(ops.pad(item_ids, [(1, 0)]), slots, axis=0)
