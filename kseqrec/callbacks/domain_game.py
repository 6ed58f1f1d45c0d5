"""CGRec's game: how well a model predicts next items from the events of some domains alone."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from kseqrec.batches import VISIT_GOES_ON
from kseqrec.catalog import FIRST_ITEM_ID, Indices
from kseqrec.data import EventLog
from kseqrec.data.rows import rows_of
from kseqrec.layers.common import Tensor, accepts, as_rows, takes_packed_rows
from kseqrec.objectives.objective import info_nce
from kseqrec.ranking.head import ScoringHead
from kseqrec.schema import entries_of

NUM_NEGATIVES = 256

Batch = dict[str, Indices]
Floats = NDArray[np.floating[Any]]


class DomainGame:
    """Draw batches from a log, on which any coalition (subset) of the domains can be scored.

    A coalition's history is the real one without the other domains' events. Each target is
    predicted from the last event before it that is left, and by popularity if there is none.
    With a uniform fallback, any event at all would count as a gain, and a large domain would be
    rewarded just for its size.
    """

    def __init__(self, model: keras.Model, log: EventLog, batch_size: int) -> None:
        self._model, backbone = model, model.backbone
        log = log.with_catalog(backbone.catalog)
        if not log.is_predictable.any():
            raise ValueError("No user of this log has two events that the model knows.")
        self._rows = rows_of(log, backbone.max_length, takes_packed_rows(backbone))
        self._rows.pop("target_times", None)
        self._batch_size = min(batch_size, len(self._rows["item_ids"]))
        counts = log.item_counts + 1
        self._popularity = counts / counts.sum()
        self._scorer = TargetScorer(model)

    def deal(self, random: np.random.Generator) -> tuple[Batch, Callable[[list[int]], Floats]]:
        """Return a random batch, and a function from `domain_ids` to its targets' log-likelihoods.

        All coalitions use the same negatives, so most of the noise cancels in their differences.
        """
        rows = random.choice(len(self._rows["item_ids"]), self._batch_size, replace=False)
        batch = {name: table[rows] for name, table in self._rows.items()}
        target_ids, is_target = batch["target_ids"], batch["target_ids"] >= FIRST_ITEM_ID
        negative_ids, shifts = self._draw_negatives(random)
        vectors = ops.convert_to_numpy(ops.cast(self._model.backbone.item_vectors(), "float32"))
        candidates = {
            "target_ids": target_ids,
            "targets": vectors[target_ids],
            "negative_ids": negative_ids,
            "negatives": vectors[negative_ids],
            "shifts": shifts.astype(np.float32),
        }
        domains = self._model.backbone.catalog.domain_ids[batch["item_ids"]]
        guesses: Floats = np.log(self._popularity[target_ids[is_target] - FIRST_ITEM_ID])

        def log_likelihoods(domain_ids: list[int]) -> Floats:
            histories, has_past = _keep_events(batch, np.isin(domains, domain_ids))
            if not has_past.any():
                return guesses
            scores = self._scorer.predict_on_batch({**histories, **candidates})
            return np.where(has_past[is_target], scores[is_target], guesses)

        return batch, log_likelihoods

    def _draw_negatives(self, random: np.random.Generator) -> tuple[Indices, Floats]:
        """Return negative items, and the log of each one's expected count in the sample."""
        count = len(self._popularity)
        if count <= NUM_NEGATIVES:
            return FIRST_ITEM_ID + np.arange(count, dtype=np.int32), np.zeros(count)
        places = random.choice(count, NUM_NEGATIVES, p=self._popularity).astype(np.int32)
        return FIRST_ITEM_ID + places, np.log(NUM_NEGATIVES * self._popularity[places])


def _keep_events(batch: Batch, is_kept: NDArray[np.bool_]) -> tuple[Batch, NDArray[np.bool_]]:
    """Return the rows of the kept events, and which positions have one of those in their past.

    Gaps are closed, as if the other events had never happened. `source_ids` has the column to which
    the latest kept event before each target's visit has moved.
    """
    order = np.argsort(~is_kept, axis=1, kind="stable")
    events = {
        name: np.take_along_axis(table * is_kept, order, axis=1)
        for name, table in batch.items()
        if name not in ("target_ids", "user_ids")
    }
    goes_on, segment_ids = np.divmod(batch["segment_ids"], VISIT_GOES_ON)
    counts = np.maximum.accumulate(is_kept.cumsum(axis=1, dtype=np.int32) * (1 - goes_on), axis=1)
    sources = np.maximum(counts - 1, 0)
    moved_ids = events["segment_ids"] % VISIT_GOES_ON
    has_past = (np.take_along_axis(moved_ids, sources, axis=1) == segment_ids) & (counts > 0)
    # A visit now ends with its last kept event.
    rows, columns = np.nonzero(has_past)
    events["segment_ids"][rows, sources[rows, columns]] = segment_ids[rows, columns]
    return {**events, "source_ids": sources}, has_past


class TargetScorer(keras.Model):
    """Compute the targets' log-likelihoods. It is a model so that any backend compiles it once."""

    def __init__(self, model: keras.Model) -> None:
        super().__init__(dtype="float32")
        self.scored = model
        self.built = True
        self.compile(optimizer=None, jit_compile=model.jit_compile, run_eagerly=model.run_eagerly)

    def call(self, batch: dict[str, Tensor]) -> Tensor:
        backbone, head = self.scored.backbone, ScoringHead(self.scored)
        segments = {"segment_ids": batch["segment_ids"]} if accepts(backbone, "segment_ids") else {}
        columns = {name: batch[name] for name in entries_of(head.schema)}
        states = backbone(
            batch["item_ids"], **segments, **({"columns": columns} if columns else {})
        )
        num_rows, width = batch["source_ids"].shape
        sources = ops.arange(num_rows, dtype="int32")[:, None] * width + batch["source_ids"]
        states = ops.take(as_rows(states), ops.ravel(sources), axis=0)
        queries = head.queries(states)
        positive = ops.sum(queries * as_rows(batch["targets"]), axis=-1)
        negatives = (
            ops.matmul(batch["negatives"], ops.transpose(queries)) - batch["shifts"][:, None]
        )
        is_target = ops.equal(batch["negative_ids"][:, None], ops.ravel(batch["target_ids"]))
        return -ops.reshape(info_nce(positive, negatives, is_target), (num_rows, width))
