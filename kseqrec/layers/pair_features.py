"""What the second scoring step knows of each pair of a history and a candidate item."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from kseqrec.histories import Histories
from kseqrec.layers.candidates import Candidates
from kseqrec.layers.common import Layer, Tensor
from kseqrec.layers.lists import Visits, at_age, row_indices
from kseqrec.schema import REQUEST_TIME, TIME, Column

BAG_WIDTH, BAG_TERMS = 16, 2048

_VISIT_RATES = np.array([0, 0.01, 0.03, 0.1, 0.3, 1], "float32")
_TIME_RATES = 1 / np.array([600, 7200, 86_400, 7 * 86_400, 30 * 86_400, 180 * 86_400], "float32")
_GROUPS = 8  # The newest visits are compared with a candidate one by one, and the rest as one.
_LABELS = 8  # Of each column.


class PairFeatures(Layer):
    """Describe each candidate in the light of a history, as the input of a `Reranker`.

    The features say how often and how long ago the user took the item, and in which kinds of
    event; how like the recent visits it is in words, labels, audience and the network's vectors;
    what is known of the item itself; and how long the history is and has lain idle. None depends on
    the order within a visit. A column that a request lacks gives zeros.

    Args:
        num_tokens: The catalogue's `num_tokens`.
        num_statistics: How many values `statistics` has for each item.
        num_terms: How many terms of the first step `describe` is given.
        schema: The event columns to read.

    Attributes:
        statistics: (num_tokens, num_statistics): what the training events say about each item.
        audiences: (num_tokens, dim): vectors that are alike for items with the same users.
        term_ids: (num_tokens, 2, `BAG_WIDTH`): each item's words, and its labels.
        term_weights: Their weights, in the same layout.
        width: The number of features.
    """

    def __init__(
        self,
        num_tokens: int,
        num_statistics: int,
        num_terms: int,
        schema: Sequence[Column],
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.statistics = self.add_table("statistics", (num_tokens, num_statistics))
        self.audiences = self.add_table("audiences", (num_tokens, _audience_dim(num_tokens)))
        self.term_ids = self.add_table("term_ids", (num_tokens, 2, BAG_WIDTH), "int32")
        self.term_weights = self.add_table("term_weights", self.term_ids.shape)
        self._has_times = any(column.is_time for column in schema)
        self._columns = tuple(column for column in schema if not column.is_time)
        of_columns = sum(1 if column.labels is None else _LABELS for column in self._columns)
        of_times = (len(_TIME_RATES) + 3 + 5) * self._has_times
        of_all = 2 + len(_VISIT_RATES) + 3 + 6 * (_GROUPS + 1) + 2 + 3
        self.width = of_all + num_statistics + num_terms + of_times + 3 * of_columns
        self.built = True

    def describe(
        self, histories: Histories, visits: Visits, candidates: Candidates, terms: Tensor
    ) -> Tensor:
        """Return the features, in the shape (rows, candidates, `width`)."""
        rows, num_rows = row_indices(histories.lengths), ops.shape(histories.lengths)[0]
        vectors = candidates.vectors_of(candidates.item_ids)
        of_pairs, of_rows = self._from_events(histories, visits, candidates, rows)
        of_rows = ops.concatenate([of_rows, ops.full((num_rows, 1), float(visits.is_open))], 1)
        parts = [
            candidates.scores[..., None],
            _logarithm(terms),
            ops.matmul(vectors, candidates.queries[:, :-2, None]),
            ops.take(self.statistics, candidates.item_ids, axis=0),
            self._likeness(histories.item_ids, rows, visits.ages, candidates, vectors),
            of_pairs,
            of_rows[:, None] * ops.ones_like(candidates.scores)[..., None],
        ]
        return ops.concatenate(parts, axis=2)

    def _from_events(
        self, histories: Histories, visits: Visits, candidates: Candidates, rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return features of the user's events with each candidate, and of all events."""
        lengths, columns = histories.lengths, histories.columns
        ages = ops.cast(visits.ages, "float32")[:, None]
        ones, is_last = ops.ones_like(ages), ops.cast(ops.equal(ages, 0), "float32")
        summed, spans, of_events = [ops.exp(-ages * _VISIT_RATES)], [ages + 1], [ages + 1]
        if self._has_times:
            times, asked = (columns.get(n, 0 * visits.ages) for n in (TIME, REQUEST_TIME))
            has_time, is_asked = (ops.cast(x != 0, "float32")[:, None] for x in (times, asked))
            last = at_age(times, lengths, 0)
            is_asked *= ops.cast(last != 0, "float32")[:, None]
            now = ops.where(ops.equal(asked, 0), last, asked)
            has_time *= ops.cast(now != 0, "float32")[:, None]
            waits = ops.cast(ops.maximum(now - times, 0), "float32")[:, None] * has_time
            summed.append(ops.exp(-waits * _TIME_RATES) * has_time)
            spans.append(waits + has_time)
            is_before = ops.cast(ops.equal(ages, 1), "float32")
            gaps = ops.cast(ops.maximum(last - times, 0), "float32")[:, None] * has_time * is_before
            of_events += [has_time, is_asked, waits * is_last * is_asked, gaps, waits]
        values = [self._values(column, columns, ones) for column in self._columns]
        summed += [part for own in values for part in (own, own * ops.exp(-0.3 * ages))]
        of_events += [own * is_last for own in values]

        cells = candidates.cells_of(rows, histories.item_ids)
        sums = candidates.reduce(ops.segment_sum, ops.concatenate(summed, 1), cells)
        spans = ops.concatenate(spans, 1)
        peaks = candidates.reduce(ops.segment_max, ops.concatenate([spans, -spans], 1), cells)
        first, latest = ops.split(ops.where(sums[..., :1] > 0, ops.abs(peaks), 0.0), 2, axis=2)
        usual_gaps = (first - latest) / ops.maximum(sums[..., :1] - 1, 1.0)
        of_pairs = ops.concatenate([sums, first, latest, usual_gaps], axis=2)
        of_rows = ops.segment_max(ops.concatenate(of_events, 1), rows, ops.shape(lengths)[0])
        of_rows = ops.concatenate([of_rows, ops.cast(lengths, "float32")[:, None]], axis=1)
        return _logarithm(of_pairs), _logarithm(ops.where(lengths[:, None] > 0, of_rows, 0.0))

    def _values(self, column: Column, columns: dict[str, Tensor], ones: Tensor) -> Tensor:
        """Return a number as (events, 1), or a label in one-hot form."""
        values = columns.get(column.name, ops.cast(0 * ones[:, 0], column.dtype))[:, None]
        if column.labels is None:
            return ops.where(ops.isfinite(values), values, 0.0)
        return ops.cast(ops.equal(values, np.arange(1, _LABELS + 1, dtype="int32")), "float32")

    def _likeness(
        self, item_ids: Tensor, rows: Tensor, ages: Tensor, candidates: Candidates, vectors: Tensor
    ) -> Tensor:
        """Return each candidate's likenesses to each group of visits, and the largest of each."""
        num_rows, count = ops.shape(candidates.item_ids)
        groups = ops.minimum(ages, _GROUPS - 1)
        cells, num_cells = rows * _GROUPS + groups, num_rows * _GROUPS
        sizes = ops.segment_sum(ops.ones_like(cells, "float32"), cells, num_cells)
        shares = ops.take(ops.rsqrt(ops.maximum(sizes, 1.0)), cells)

        def compare(of_events: Tensor, own: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            sums = ops.segment_sum(of_events * shares[:, None], cells, num_cells)
            sums = ops.reshape(sums, (num_rows, _GROUPS, ops.shape(sums)[-1]))
            products, length = ops.matmul(own, ops.transpose(sums, (0, 2, 1))), _length(own)
            cosines = products / length / _length(sums)[:, None, :, 0]
            return _logarithm(10 * products), cosines, length

        audiences = (ops.take(self.audiences, x, axis=0) for x in (item_ids, candidates.item_ids))
        *of_network, length = compare(candidates.vectors_of(item_ids), vectors)
        *of_users, reach = compare(*audiences)

        # Each history's terms are spread out in a table, where its candidates' are looked up.
        def terms_of(ids: Tensor, row_ids: Tensor) -> tuple[Tensor, Tensor]:
            kinds = 2 * row_ids[..., None, None] + np.arange(2, dtype="int32")[:, None]
            places = kinds * BAG_TERMS + ops.take(self.term_ids, ids, axis=0)
            return places, ops.take(self.term_weights, ids, axis=0)

        places, weights = terms_of(item_ids, rows)
        table = ops.segment_sum(
            ops.ravel(weights * shares[:, None, None]),
            ops.ravel(places * _GROUPS + groups[:, None, None]),
            num_cells * 2 * BAG_TERMS,
        )
        row_ids = ops.arange(num_rows, dtype="int32")[:, None]
        places, weights = terms_of(candidates.item_ids, row_ids)
        found = ops.take(ops.reshape(table, (-1, _GROUPS)), places, axis=0)
        of_terms = ops.matmul(weights[..., None, :], found)[..., 0, :]
        of_vectors = ops.stack([*of_network, *of_users], axis=2)
        likeness = ops.concatenate([_logarithm(of_terms), of_vectors], axis=2)
        likeness = ops.concatenate([likeness, ops.max(likeness, axis=3, keepdims=True)], axis=3)
        likeness = ops.reshape(likeness, (num_rows, count, 6 * (_GROUPS + 1)))
        return ops.concatenate([likeness, length, ops.log(reach + 0.01)], axis=2)


def _audience_dim(num_tokens: int) -> int:
    return min(max(2**25 // num_tokens, 8), 128, num_tokens)


def _length(vectors: Tensor) -> Tensor:
    return ops.sqrt(ops.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-6)


def _logarithm(values: Tensor) -> Tensor:
    return ops.sign(values) * ops.log1p(ops.abs(values))
