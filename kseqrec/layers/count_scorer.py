"""Count-based scores, which remember item pairs that a small embedding cannot."""

from typing import Any, NamedTuple

import numpy as np
from keras import ops

from kseqrec.histories import HORIZON, Histories
from kseqrec.layers.candidates import Candidates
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
_OF_ITEMS = slice(TERMS.index(ITEM_TERMS[0]), len(TERMS))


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
        rates_new: Whether the items without an event have a last term, "new_item".

    Attributes:
        link_ids: (num_tokens, sum of the widths): each item's links, kind by kind; 0 for none.
        link_strengths: The strength of each link, in the same layout.
        item_terms: (num_tokens, 2): each item's popularity and trend.
        terms: The names of the terms.
        term_weights: One weight for each term.
        num_rated: How many new items there were when their weight was fitted; 0 until then.
        basket_weights: With companions, the weights for completing a basket that is still open.
    """

    config_keys = ("num_tokens", "widths", "rates_new")

    def __init__(
        self, num_tokens: int, widths: tuple[int, ...], rates_new: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.num_tokens, self.widths = num_tokens, tuple(widths)
        self.link_ids = self.add_table("link_ids", (num_tokens, sum(widths)), "int32")
        self.link_strengths = self.add_table("link_strengths", self.link_ids.shape)
        self.item_terms = self.add_table("item_terms", (num_tokens, len(ITEM_TERMS)))
        self.has_visits = len(widths) > len(LINKS)
        self.rates_new = rates_new
        self.terms = (*TERMS, *VISIT_TERMS * self.has_visits, *["new_item"] * rates_new)
        if rates_new:
            self.num_rated = self.add_table("num_rated", ())
        self.term_weights = self.add_table("term_weights", (len(self.terms),))
        if self.has_visits:
            self.basket_weights = self.add_table("basket_weights", (len(self.terms),))
        self.built = True

    def weights_for(self, is_open: bool) -> Tensor:
        """Return the terms' weights for the next visit, or for an open basket."""
        return self.basket_weights if is_open and self.has_visits else self.term_weights

    def biases(self) -> Tensor:
        """Return what the terms that do not depend on the history add to each index's score."""
        biases = ops.sum(self.item_terms * self.term_weights[_OF_ITEMS], axis=1)
        if not self.rates_new:
            return biases
        # If there are more new items than the weight was fitted for, they share the same chance.
        is_new = self.is_new(self.item_terms)
        crowding = ops.log(ops.maximum(ops.sum(is_new) / ops.maximum(self.num_rated, 1.0), 1.0))
        return biases + is_new * (self.term_weights[-1] - 2 * crowding * ops.sign(self.num_rated))

    @staticmethod
    def is_new(item_terms: Tensor) -> Tensor:
        """Return 1 for the rows of `item_terms` whose item has no counted event, and else 0."""
        return ops.cast(ops.equal(item_terms[..., 0], 0), "float32")

    def terms_of(self, histories: Histories, visits: Visits, candidates: Candidates) -> Tensor:
        """Return the terms that depend on the history: (rows, candidates, len(`terms`))."""
        size, cells, values = len(self.terms), [], []
        for part in self.evidence(histories.item_ids, histories.lengths, visits.ages):
            rows = ops.broadcast_to(part.rows, ops.shape(part.item_ids))
            found = candidates.cells_of(ops.ravel(rows), ops.ravel(part.item_ids))
            cells.append(ops.ravel(ops.reshape(found, ops.shape(rows)) * size + part.term_ids))
            values.append(ops.ravel(part.values))
        num_rows, count = ops.shape(candidates.item_ids)
        total = (num_rows * count + 1) * size
        sums = ops.segment_sum(ops.concatenate(values), ops.concatenate(cells), total)
        return ops.reshape(sums[:-size], (num_rows, count, size))

    def item_terms_of(self, item_ids: Tensor) -> Tensor:
        """Return the other terms, in the same layout."""
        own = ops.take(self.item_terms, item_ids, axis=0)
        terms = ops.pad(own, [(0, 0), (0, 0), (_OF_ITEMS.start, len(self.terms) - _OF_ITEMS.stop)])
        is_last = np.array([term == "new_item" for term in self.terms], "float32")
        return terms + self.is_new(own)[..., None] * is_last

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


def _sums_of_runs(values: Tensor, *keys: Tensor) -> Tensor:
    """Return for each element the sum over it and its neighbours that have the same keys."""
    table = ops.stack(keys, axis=1)
    is_first = ops.any(ops.not_equal(table, ops.pad(table, [(1, 0), (0, 0)])[:-1]), axis=1)
    runs = ops.cumsum(ops.cast(is_first, "int32"))
    return ops.take(ops.segment_sum(values, runs, ops.shape(runs)[0] + 1), runs, axis=0)
