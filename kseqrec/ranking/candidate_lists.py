"""The first step's candidates for held-out targets, from which both steps' weights are fitted."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from keras import ops
from numpy.typing import NDArray

from kseqrec.arguments import Seen
from kseqrec.catalog import PADDING_ID, Indices
from kseqrec.data import Holdout
from kseqrec.histories import Histories
from kseqrec.layers.candidates import Candidates
from kseqrec.layers.common import Tensor
from kseqrec.layers.lists import Visits
from kseqrec.ragged import Offsets
from kseqrec.ranking.blocks import each_block
from kseqrec.ranking.head import CANDIDATES, ScoringHead
from kseqrec.ranking.metrics import USUAL_KS, Metrics
from kseqrec.ranking.ranker import Ranker

if TYPE_CHECKING:
    from kseqrec.models import KSeqRec

Floats = NDArray[Any]
Describe = Callable[[Histories, Visits, Candidates], Tensor]


class CandidateLists(NamedTuple):
    """One list of candidates for each target.

    Attributes:
        holdout: The targets.
        target_ids: Their items, as indices of the model's catalogue.
        item_ids: Each target's candidates, in the order of their indices.
        scores: Their scores; minus infinity for padding.
        found: The rows in which a candidate is a right answer. The last two fields have only these.
        answers: Each candidate's weight as a right answer. Each visit counts the same.
        values: What `describe` says of each candidate: (rows, candidates, any).
    """

    holdout: Holdout
    target_ids: Indices
    item_ids: Indices
    scores: Floats
    found: Offsets
    answers: Floats
    values: Floats

    def metrics(self) -> Metrics:
        """Return the metrics of the lists, each in the order of its scores."""
        order = np.argsort(-self.scores, axis=1, kind="stable")[:, : max(USUAL_KS)]
        lists = np.take_along_axis(self.item_ids, order, axis=1)
        return Metrics(lists, self.target_ids, USUAL_KS, "full", self.holdout.rows)


class Lister:
    """Makes a model's `CandidateLists`, and traces `describe` only once for all of them."""

    def __init__(self, model: KSeqRec, describe: Describe, exclude_seen: Seen) -> None:
        def values_of(is_open: bool) -> Callable[[ScoringHead, Histories, Candidates], Tensor]:
            return lambda head, own, found: describe(
                own, Visits(head.visit_ages(own), is_open), found
            )

        self._model, self._exclude_seen = model, exclude_seen
        # Unless new items are to be learned, they are in the catalogue only as held-out targets.
        self._may_teach = model.has_event() | model.learns_new_items
        self._may_teach[PADDING_ID] = False
        self._describe = [Ranker(model).traced(values_of(is_open)) for is_open in (False, True)]

    def lists_for(self, holdout: Holdout, at: Indices | None = None) -> CandidateLists:
        """Rank with the model's present weights. `at` replaces the targets' own times."""
        catalog, shares = self._model.backbone.catalog, 1 / np.bincount(holdout.rows)
        size, target_ids = (
            catalog.num_tokens,
            catalog.translate(holdout.target_ids, holdout.log.catalog),
        )
        wanted = np.unique((holdout.rows * size + target_ids)[self._may_teach[target_ids]])
        item_ids = np.zeros((len(holdout), min(CANDIDATES, len(catalog))), np.int32)
        scores, kept = np.zeros(item_ids.shape, np.float32), {}

        def keep(rows: Offsets, histories: Histories, found: Candidates) -> None:
            order = np.argsort(found.item_ids, axis=1)
            ids, own = (np.take_along_axis(table, order, axis=1) for table in found[:2])
            item_ids[rows], scores[rows] = ids, np.where(ids == PADDING_ID, -np.inf, own)
            keys = rows[:, None] * size + ids
            is_answer = np.append(wanted, -1)[np.searchsorted(wanted, keys)] == keys
            if (is_kept := is_answer.any(axis=1) & (histories.lengths > 0)).any():
                events = np.flatnonzero(np.repeat(is_kept, histories.lengths))
                queries = ops.convert_to_numpy(found.queries)[is_kept]
                values = self._describe[holdout.is_open](
                    histories.take(events, histories.lengths[is_kept]),
                    Candidates(ids[is_kept], own[is_kept], queries, found.table),
                )
                answers = (is_answer * shares[rows, None])[is_kept].astype(np.float32)
                kept[rows[0]] = rows[is_kept], answers, ops.convert_to_numpy(values)

        ranker = Ranker(self._model)
        each_block(keep, ranker, holdout, CANDIDATES, self._exclude_seen, holdout.is_open, at)
        # Blocks finish in any order.
        blocks = [kept.pop(key) for key in sorted(kept)] or [(np.zeros(0, int),) * 3]
        parts = map(np.concatenate, zip(*blocks, strict=True))
        return CandidateLists(holdout, target_ids, item_ids, scores, *parts)
