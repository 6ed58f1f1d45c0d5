"""Simple baselines that a model has to beat. Each can be used in place of a model."""

from typing import Self

import numpy as np
from keras import ops

from kseqrec.catalog import FIRST_ITEM_ID
from kseqrec.data import EventLog, links
from kseqrec.layers.common import Tensor
from kseqrec.layers.lists import Bonuses, Visits, at_age, row_indices, spans_of
from kseqrec.ragged import offsets_of

_RULES, _RULE_EVENTS = 100, 10  # For each item; and how many events of a history they apply to.


class Popularity:
    """A baseline that scores every item by its number of training events.

    Args:
        train: The events to count: `split.train`, never the held-out ones.

    Examples:
        >>> import kseqrec
        >>> log = EventLog.from_histories({"u1": ["a", "b"], "u2": ["b", "c"]})
        >>> kseqrec.recommend(Popularity(log), [["a"]])["item"].tolist()
        ['b', 'c']
    """

    max_length = 1

    def __init__(self, train: EventLog) -> None:
        self.catalog = train.catalog
        self.popularity = np.pad(train.item_counts, (FIRST_ITEM_ID, 0)).astype(np.float32)
        self._outweighs = float(self.popularity.max() + 1)

    @property
    def backbone(self) -> Self:
        """The baseline is its own backbone: every state is 1, and an item's vector its count."""
        return self

    def __call__(self, item_ids: Tensor) -> Tensor:
        """Return a state of 1 for every position, in the shape (batch, time, 1)."""
        return ops.ones_like(item_ids, "float32")[..., None]

    def item_vectors(self) -> Tensor:
        """Return each item's count as its vector, in the shape (num_tokens, 1)."""
        return ops.convert_to_tensor(self.popularity[:, None])


class RecentPopularity(Popularity):
    """A baseline that scores every item by its training events, of which older ones count less.

    Args:
        train: The events to count, with dates: `split.train`, never the held-out ones.
        half_life: The age in days at which an event counts half.

    Examples:
        >>> import kseqrec
        >>> model = RecentPopularity(kseqrec.datasets.simulate(num_items=20), half_life=30)
        >>> len(kseqrec.recommend(model, [["item-03"]], k=5))
        5
    """

    def __init__(self, train: EventLog, half_life: float = 7.0) -> None:
        super().__init__(train)
        if train.times is None or not train.has_dates or not half_life > 0:
            raise ValueError("Recent popularity needs a log with dates, and a half-life above 0.")
        days = (train.times.max() - train.times) / np.timedelta64(1, "D")
        weights = 0.5 ** (days / half_life) + 1e-6  # So that old events break ties.
        counts = np.bincount(train.item_ids, weights * train.is_wanted, len(self.popularity))
        self.popularity = counts.astype(np.float32)


class Successors(Popularity):
    """A baseline that scores items by how often they directly followed a history's last item.

    Ties are broken by popularity. With visits, it goes by all items of the last one.

    Args:
        train: The events to count: `split.train`, never the held-out ones.

    Examples:
        >>> import kseqrec
        >>> log = EventLog.from_histories({"u1": ["a", "b"], "u2": ["c", "c"]})
        >>> kseqrec.recommend(Successors(log), [["a"]])["item"].tolist()
        ['b', 'c']
    """

    def __init__(self, train: EventLog) -> None:
        super().__init__(train)
        events, size = np.flatnonzero(train.is_predictable), self.catalog.num_tokens
        # Each target is paired with one event of the visit before, so the cost stays linear.
        stops = train.visit_starts(events)
        before = stops - 1 - events % (stops - train.visit_starts(stops - 1))
        pairs = train.item_ids[before].astype(np.int64) * size + train.item_ids[events]
        pairs, counts = np.unique(pairs, return_counts=True)
        self._offsets = offsets_of(np.bincount(pairs // size, minlength=size)).astype(np.int32)
        self._successor_ids = (pairs % size).astype(np.int32)
        self._scores = (counts * self._outweighs).astype(np.float32)

    def bonuses(self, item_ids: Tensor, lengths: Tensor, visits: Visits) -> Bonuses:
        """Return extra scores for the items that have followed those of each last visit."""
        pairs, counts = spans_of(self._offsets, ops.where(ops.equal(visits.ages, 0), item_ids, 0))
        rows = ops.take(row_indices(lengths), row_indices(counts))
        return rows, ops.take(self._successor_ids, pairs), ops.take(self._scores, pairs)


class SequentialRules(Popularity):
    """A baseline that scores items by how often they came soon after a history's last ten items.

    Both an item that came n visits later in training, and the n-th most recent visit of a history,
    count 1 / n. Other items follow by popularity.

    Args:
        train: The events to count: `split.train`, never the held-out ones.
        damping: A rule's weight is divided by this power of its recommended item's count.

    Examples:
        >>> import kseqrec
        >>> log = EventLog.from_histories({"u1": ["a", "b", "c"], "u2": ["d", "d"]})
        >>> kseqrec.recommend(SequentialRules(log), [["a"]])["item"].tolist()
        ['b', 'c', 'd']
    """

    def __init__(self, train: EventLog, damping: float = 0.5) -> None:
        super().__init__(train)
        width = int(np.clip(2**25 // len(self.catalog), 1, _RULES))
        self._link_ids, strengths = links.followers(train, width, damping=damping)
        self._scores = strengths**2 * np.float32(1e5 * self._outweighs)

    def bonuses(self, item_ids: Tensor, lengths: Tensor, visits: Visits) -> Bonuses:
        """Return extra scores for the items that have followed each history's newest ones."""
        recent = ops.nonzero(visits.ages <= at_age(visits.ages, lengths, _RULE_EVENTS - 1))[0]
        rows, item_ids, ages = (
            ops.take(x, recent) for x in (row_indices(lengths), item_ids, visits.ages)
        )
        scores = ops.take(self._scores, item_ids, axis=0) / ops.cast(1 + ages, "float32")[:, None]
        link_ids = ops.take(self._link_ids, item_ids, axis=0)
        rows = ops.broadcast_to(rows[:, None], ops.shape(link_ids))
        return ops.ravel(rows), ops.ravel(link_ids), ops.ravel(scores)


class OwnItems(Popularity):
    """A baseline that recommends a history's own items, the recent and frequent ones first.

    Other items follow by popularity.

    Args:
        train: The events to count for popularity: `split.train`, never the held-out ones.
        decay: The factor by which an event's weight falls with each later visit; 1 is a plain
            count. By default the n-th most recent visit counts 1 / sqrt(n).

    Examples:
        >>> import kseqrec
        >>> model = OwnItems(EventLog.from_histories({"u1": ["a", "b", "c"]}))
        >>> kseqrec.recommend(model, [["a", "b"]], exclude_seen=False)["item"].tolist()
        ['b', 'a', 'c']
    """

    def __init__(self, train: EventLog, decay: float | None = None) -> None:
        super().__init__(train)
        if decay is not None and not 0 < decay <= 1:
            raise ValueError(f"{decay=} must be above 0 and at most 1.")
        self.decay = decay

    def bonuses(self, item_ids: Tensor, lengths: Tensor, visits: Visits) -> Bonuses:
        """Return extra scores for each history's own items."""
        ages = ops.cast(visits.ages, "float32")
        weights = ops.rsqrt(1 + ages) if self.decay is None else self.decay**ages
        # Scaled so that even the oldest event outweighs popularity.
        return row_indices(lengths), item_ids, (1e5 * weights + 1) * self._outweighs
