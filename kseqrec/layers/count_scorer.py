"""Count-based scores, which remember item pairs that a small embedding cannot."""

from typing import Any, NamedTuple

import numpy as np
from keras import ops

from kseqrec.histories import HORIZON
from kseqrec.layers.common import Layer, Tensor, serializable
from kseqrec.layers.lists import Bonuses, Visits, at_age, row_indices

LINKS = ("followers", "precursors", "relatives")
ITEM_TERMS = ("popularity", "trend")
TERMS = (
    *(f"{kind}_of_{source}" for kind in LINKS for source in ("last", "earlier")),
    "own_item",
    "own_item_recency",
    "last_again",
    *ITEM_TERMS,
)

_DECAYS = {"own_count": 1.0, "own_count_slow": 0.97, "own_count_fast": 0.8}  # For each visit.
VISIT_TERMS = ("companions_of_last", "companions_of_earlier", "own_item_by_visits", *_DECAYS)

_LINKED_EVENTS = 10
_ALL_TERMS = (*TERMS, *VISIT_TERMS)
OF_ITEMS = slice(TERMS.index(ITEM_TERMS[0]), len(TERMS))


class Evidence(NamedTuple):
    """Unweighted term values by row and item. The four tensors broadcast against each other."""

    rows: Tensor
    item_ids: Tensor
    term_ids: Tensor
    values: Tensor


@serializable
class CountScorer(Layer):
    """A weighted sum of count statistics (`TERMS`), which ranking adds to a network's scores.

    Nothing here is trained by gradients, since counts of the training events leak their targets.
    `KSeqRec.adapt` fills the tables, and `ranking.fit_blend` fits the weights.

    - Each of a history's last 10 items, and the rest of their visits, votes for the items linked
      to it, less so the older it is. The `LINKS` are items that often follow it, often
      precede it, or share its labels.
    - Items already in the history get a constant, plus the log of a weight that grows with each
      interaction and fades with age. The last visit gets a term of its own.
    - Each item has a popularity and a trend (`ITEM_TERMS`), whatever the history.

    With a fourth kind of link, the companions that share an item's visits, the sum also has the
    `VISIT_TERMS`: those links, and counts of the history's items at several rates of decay.

    Args:
        num_tokens: The catalogue's `num_tokens`.
        widths: Maximum number of links per item, for each kind in `LINKS`, and perhaps companions.

    Attributes:
        link_ids: (num_tokens, sum of the widths): each item's links, kind by kind; 0 for none.
        link_strengths: The strength of each link, in the same layout.
        item_terms: (num_tokens, 2): each item's popularity and trend.
        terms: The names of the terms.
        term_weights: One weight for each term.
        basket_weights: With companions, the weights for completing a basket that is still open.
    """

    config_keys = ("num_tokens", "widths")

    def __init__(self, num_tokens: int, widths: tuple[int, ...], **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.num_tokens, self.widths = num_tokens, tuple(widths)
        self.link_ids = self._add_table("link_ids", (num_tokens, sum(widths)), "int32")
        self.link_strengths = self._add_table("link_strengths", self.link_ids.shape)
        self.item_terms = self._add_table("item_terms", (num_tokens, len(ITEM_TERMS)))
        self.has_visits = len(widths) > len(LINKS)
        self.terms = _ALL_TERMS if self.has_visits else TERMS
        self.term_weights = self._add_table("term_weights", (len(self.terms),))
        if self.has_visits:
            self.basket_weights = self._add_table("basket_weights", (len(self.terms),))
        self.built = True

    def weights_for(self, is_open: bool) -> Tensor:
        """Return the terms' weights for the next visit, or for an open basket."""
        return self.basket_weights if is_open and self.has_visits else self.term_weights

    def biases(self) -> Tensor:
        """Return what the `ITEM_TERMS` add to each index's score."""
        return ops.sum(self.item_terms * self.term_weights[OF_ITEMS], axis=1)

    def bonuses(self, item_ids: Tensor, lengths: Tensor, visits: Visits) -> Bonuses:
        """Return what the history-dependent terms add, given the histories concatenated."""
        parts, weights = [], ops.convert_to_tensor(self.weights_for(visits.is_open))
        for rows, ids, term_ids, values in self.evidence(item_ids, lengths, visits.ages):
            bonuses = values * ops.take(weights, term_ids)
            if ids.shape[1] == 1:  # One item has all of an event's terms.
                bonuses = ops.sum(bonuses, axis=1, keepdims=True)
            parts.append([ops.broadcast_to(rows, ops.shape(ids)), ids, bonuses])
        rows, ids, bonuses = (
            ops.concatenate([*map(ops.ravel, part)]) for part in zip(*parts, strict=True)
        )
        return rows, ids, bonuses

    def evidence(self, item_ids: Tensor, lengths: Tensor, ages: Tensor) -> list[Evidence]:
        """Return the history-dependent terms unweighted: the links, then the history's items."""
        events = row_indices(lengths), item_ids, ages
        is_recent = ages <= at_age(ages, lengths, _LINKED_EVENTS - 1)
        recent = (ops.take(part, ops.nonzero(is_recent)[0]) for part in events)
        return [self._links(*recent), self._own_items(*events, at_age(ages, lengths, HORIZON))]

    def _links(self, rows: Tensor, item_ids: Tensor, ages: Tensor) -> Evidence:
        shares = 1 / ops.cast(1 + ages, "float32")
        if self.has_visits:
            shares *= ops.rsqrt(_sums_of_runs(ops.ones_like(shares), rows, ages))
        kinds = (*LINKS, "companions")[: len(self.widths)]
        of_last = np.array([self.terms.index(f"{kind}_of_last") for kind in kinds], "int32")
        return Evidence(
            rows[:, None],
            ops.take(self.link_ids, item_ids, axis=0),
            ops.minimum(ages, 1)[:, None] + np.repeat(of_last, self.widths),
            ops.take(self.link_strengths, item_ids, axis=0) * shares[:, None],
        )

    def _own_items(self, rows: Tensor, item_ids: Tensor, ages: Tensor, oldest: Tensor) -> Evidence:
        # A stable sort brings the events of one row and item together.
        order = ops.argsort(item_ids, axis=0)
        rows, item_ids, ages, oldest = (ops.take(x, order) for x in (rows, item_ids, ages, oldest))
        ages, oldest = ops.cast(ages, "float32"), ops.cast(oldest, "float32")
        decays = {name: decay**ages for name, decay in _DECAYS.items() if self.has_visits}
        fading = ops.stack([ops.rsqrt(1 + ages), *decays.values()], axis=1)
        totals = _sums_of_runs(fading, rows, item_ids)
        shares = fading[:, 0] / totals[:, 0]  # They add up to 1 for each of a row's items.
        values = {
            "own_item": shares,
            "own_item_recency": shares * ops.log(totals[:, 0]),
            "last_again": ops.cast(ops.equal(ages, 0), "float32"),
            **{name: shares * ops.log1p(totals[:, n]) for n, name in enumerate(decays, 1)},
        }
        if self.has_visits:  # To have been taken once says less in a longer history.
            values["own_item_by_visits"] = shares * ops.log1p(oldest)
        term_ids = np.array([*map(self.terms.index, values)], "int32")
        return Evidence(
            rows[:, None], item_ids[:, None], term_ids, ops.stack([*values.values()], 1)
        )

    def _add_table(self, name: str, shape: tuple[int, ...], dtype: str = "float32") -> Tensor:
        return self.add_weight(shape, "zeros", dtype, trainable=False, name=name)


def _sums_of_runs(values: Tensor, *keys: Tensor) -> Tensor:
    """Return for each element the sum over it and its neighbours that have the same keys."""
    table = ops.stack(keys, axis=1)
    is_first = ops.any(ops.not_equal(table, ops.pad(table, [(1, 0), (0, 0)])[:-1]), axis=1)
    runs = ops.cumsum(ops.cast(is_first, "int32"))
    return ops.take(ops.segment_sum(values, runs, ops.shape(runs)[0] + 1), runs, axis=0)
