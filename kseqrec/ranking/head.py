"""The scoring head: the one place that knows how a model scores items."""

import inspect
import math
from collections.abc import Sequence

import numpy as np
from keras import ops
from numpy.typing import NDArray

from kseqrec.batches import VISIT_GOES_ON
from kseqrec.catalog import PADDING_ID
from kseqrec.divergence import Diverged
from kseqrec.histories import HORIZON, Histories
from kseqrec.layers.candidates import Candidates
from kseqrec.layers.common import Tensor, reads_visits
from kseqrec.layers.lists import (
    Bonuses,
    ItemLists,
    Visits,
    along_rows,
    kept,
    newest_windows,
    rows_and_ages,
    visit_ages,
)
from kseqrec.ranking.pool import Pool
from kseqrec.ranking.scorer import Recommender
from kseqrec.ranking.top_k import Query, barring, joined_changes
from kseqrec.schema import REQUEST_DOMAIN, REQUEST_TIME, TIME, Schema

CANDIDATES = 128  # How many of the first step's best items a second step reorders.


class ScoringHead:
    """A model's way of scoring, with a default for each optional part that it lacks.

    Attributes:
        backbone: The model's backbone.
        schema: The extra event columns that it reads.
        fewest: How many items the first step has to find, however few are asked for.
        has_fallback: Whether an empty history gets popular items.
        reads_domain: Whether the query depends on the domain that is asked for.
        parts: The model's own functions that a traced graph depends on.
    """

    def __init__(self, model: Recommender) -> None:
        self.backbone = model.backbone
        self.schema: Schema = getattr(model, "schema", getattr(self.backbone, "schema", ()))
        self._popularity = getattr(self.backbone, "popularity", None)
        self._transform = getattr(model, "scoring_head", None)
        self._attention = getattr(model, "domain_attention", None)
        self._biases = getattr(model, "biases", None)
        self._bonuses = getattr(model, "bonuses", None)
        self._rescore = getattr(model, "rescore", None)
        self.fewest = CANDIDATES if self._rescore else 1
        self.has_fallback = self._popularity is not None
        self.reads_domain = self._attention is not None
        self.parts = [
            *filter(None, (self._transform, self._attention, self._bonuses, self._rescore))
        ]

    def queries(self, states: Tensor) -> Tensor:
        """Return what item vectors are multiplied with, given the backbone's states."""
        return ops.cast(states if self._transform is None else self._transform(states), "float32")

    def last_queries(self, histories: Histories) -> Tensor:
        """Return the query for each history's last event, and zeros for an empty history."""
        options: dict[str, Tensor] = {}
        if reads_visits(self.backbone):
            ages = self.visit_ages(histories)
            goes_on = ops.cast(ops.equal(ages, ops.pad(ages, [(0, 1)])[1:]), "int32")
            goes_on *= ops.minimum(rows_and_ages(histories.lengths)[1], 1)
            columns = histories.columns | {"segment_ids": 1 + VISIT_GOES_ON * goes_on}
            recent = kept(Histories(columns, histories.lengths), ages < self.backbone.max_length)
            windows = newest_windows(recent, HORIZON).columns
            options["segment_ids"] = windows["segment_ids"]
        else:
            windows = newest_windows(histories, self.backbone.max_length).columns
        if self.schema:
            columns = {c.name: windows[c.name] for c in self.schema if c.name in windows}
            if TIME in columns:  # Each event's request was the next event.
                asked = windows.get(REQUEST_TIME, 0 * columns[TIME])[:, -1:]
                columns[REQUEST_TIME] = ops.concatenate([columns[TIME][:, 1:], asked], axis=1)
            options["columns"] = columns
        states = self.backbone(windows["item_ids"], **options)
        queries = self.queries(states[:, -1])
        if REQUEST_DOMAIN in histories.columns:
            queries = self._for_domains(queries, histories)
        return ops.where(histories.lengths[:, None] > 0, queries, 0.0)

    def visit_ages(self, histories: Histories) -> Tensor:
        """Return each event's age in visits, which are single events if the model reads none."""
        visit_ids = histories.columns.get("visit_ids") if self.backbone.catalog.has_visits else None
        return visit_ages(histories.lengths, visit_ids)

    def next_items(
        self,
        histories: Histories,
        barred: Sequence[ItemLists],
        queries: Tensor,
        is_open: bool = False,
    ) -> Query:
        """Return the query for each history's next items, excluding those in `barred`.

        With `is_open`, those are further items for the last visit.
        """
        # An empty history has a zero query, and is scored by popularity instead of the biases.
        is_empty = ops.cast(ops.equal(histories.lengths, 0), "float32")[:, None]
        bonuses: list[Bonuses] = []
        if self._bonuses is not None:
            options = {}
            if "visits" in inspect.signature(self._bonuses).parameters:
                options["visits"] = Visits(self.visit_ages(histories), is_open)
            bonuses.append(self._bonuses(histories.item_ids, histories.lengths, **options))
        return Query(
            ops.concatenate([queries, 1 - is_empty, is_empty], axis=1),
            joined_changes(ops.shape(queries)[0], [*bonuses, *map(barring, barred)]),
            None if self.has_fallback else histories.lengths > 0,
        )

    def reordered(
        self, histories: Histories, found: Candidates, is_open: bool
    ) -> tuple[Tensor, Tensor]:
        """Return the first step's lists and scores after the second step, if there is one."""
        if self._rescore is None:
            return found.item_ids, found.scores
        best = found._replace(item_ids=found.item_ids[:, :CANDIDATES]).sorted_by_id()
        is_listed = best.item_ids > PADDING_ID
        changes = self._rescore(histories, Visits(self.visit_ages(histories), is_open), best)
        changes = ops.where(
            ops.logical_and(is_listed, histories.lengths[:, None] > 0), changes, 0.0
        )
        scores = ops.where(is_listed, best.scores + changes, float("-inf"))
        scores, places = ops.top_k(scores, ops.shape(scores)[1])
        item_ids = along_rows(best.item_ids, places)
        # Any further items keep their order, below the others.
        further = found.scores[:, CANDIDATES:] + ops.min(changes, axis=1, keepdims=True)
        item_ids = ops.concatenate([item_ids, found.item_ids[:, CANDIDATES:]], axis=1)
        scores = ops.concatenate([scores, further], axis=1)
        return item_ids, ops.where(item_ids > PADDING_ID, scores, 0.0)

    def _for_domains(self, queries: Tensor, histories: Histories) -> Tensor:
        """Return the queries for the domains that are asked for, from those domains' events."""
        assert self._attention is not None
        item_ids, asked = histories.item_ids, histories.columns[REQUEST_DOMAIN]
        aged = histories._replace(columns={"item_ids": item_ids, "age": self.visit_ages(histories)})
        own = kept(aged, ops.equal(self._attention.domains_of(item_ids), asked))
        windows = newest_windows(own, HORIZON).columns
        asked = newest_windows(histories, 1).columns[REQUEST_DOMAIN]
        found = self._attention.attend(
            queries[:, None], asked, windows["item_ids"], windows["age"][:, None]
        )
        return ops.where(asked > 0, ops.cast(found[:, 0], "float32"), queries)

    def item_counts(self) -> NDArray[np.float32]:
        """Return each index's training events; zeros if the backbone does not count them."""
        if self._popularity is None:
            return np.zeros(self.backbone.catalog.num_tokens, np.float32)
        return np.asarray(ops.convert_to_numpy(self._popularity))

    def pool(self) -> Pool:
        """Return the pool of the whole catalogue. Raise `Diverged` if a vector is not finite."""
        vectors = ops.cast(self.backbone.item_vectors(), "float32")
        if not math.isfinite(ops.sum(vectors)):
            raise Diverged(
                "The model's weights are not finite; train it with a lower learning rate."
            )
        standing = np.zeros((len(vectors), 2), np.float32)
        if self._biases is not None:
            standing[:, 0] = ops.convert_to_numpy(self._biases())
        standing[:, 1] = (counts := self.item_counts()) / max(counts.sum(), 1)
        return Pool(ops.concatenate([vectors, standing], axis=1))
