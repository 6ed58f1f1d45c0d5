"""Run the ranking path over any number of histories, in level memory."""

import inspect
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from kseqrec.catalog import FIRST_ITEM_ID, PADDING_ID, Catalog, Indices
from kseqrec.data import EventLog, Holdout
from kseqrec.data.ragged import Offsets, offsets_of
from kseqrec.progress import job
from kseqrec.ranking.top_k import Recommender, Scorer, head_of, scoring_table, top_k

# A block of scores this size (16 MB) is reused by the allocator, rather than paged in each time.
_BLOCK_SCORES = 2**22
_MIN_BLOCK, _MAX_BLOCK = 16, 512

_Graphs = dict[tuple[object, ...], Callable[..., Any]]
_graphs: weakref.WeakKeyDictionary[Scorer, _Graphs] = weakref.WeakKeyDictionary()


def rank(
    model: Recommender,
    histories: EventLog | Holdout,
    k: int,
    exclude_seen: bool,
    *,
    candidate_ids: Indices | None = None,
    pool_ids: Indices | None = None,
    batch_size: int | None = None,
) -> tuple[Indices, NDArray[np.float32]]:
    """Return `top_k` for each user or target, in the indices of the model's catalogue."""
    if k < 1:
        raise ValueError(f"k={k} must be at least 1.")
    catalog = model.backbone.catalog
    log, owners, lengths = _known_histories(histories, catalog)
    k = min(k, len(catalog))
    item_vectors = scoring_table(model.backbone)
    if pool_ids is not None:
        pool_ids = np.union1d(np.arange(FIRST_ITEM_ID, dtype=np.int32), pool_ids)
        item_vectors = ops.take(item_vectors, pool_ids, axis=0)
    batch_size = batch_size or int(
        np.clip(_BLOCK_SCORES // item_vectors.shape[0], _MIN_BLOCK, _MAX_BLOCK)
    )

    run = _compiled(model, exclude_seen, candidate_ids is not None, pool_ids is not None)
    best_ids = np.zeros((len(lengths), k), np.int32)
    best_scores = np.zeros((len(lengths), k), np.float32)
    # Histories of like length share a block, so that hardly any padding is encoded.
    order = np.argsort(lengths, kind="stable")
    with job("Ranking", len(order)) as report:
        for start in range(0, len(order), batch_size):
            rows = order[start : start + batch_size]
            block = log.heads(owners[rows], lengths[rows])
            ids, scores = run(
                item_vectors,
                block.item_ids,
                lengths[rows].astype(np.int32),
                np.array(k, np.int32),
                block.taken_ids if exclude_seen else None,
                None if candidate_ids is None else candidate_ids[rows],
                pool_ids,
            )
            best_ids[rows, : ids.shape[1]] = ops.convert_to_numpy(ids)
            best_scores[rows, : ids.shape[1]] = ops.convert_to_numpy(scores)
            report(start + len(rows))
    return best_ids, best_scores


def _known_histories(
    histories: EventLog | Holdout, catalog: Catalog
) -> tuple[EventLog, Offsets, Offsets]:
    """Return the log of the catalogue's items, and each history's user and length in that."""
    if isinstance(histories, EventLog):
        log = histories.with_catalog(catalog)
        return log, np.arange(len(log.users)), log.lengths
    whole, log, ends = histories.log, histories.log.with_catalog(catalog), histories.events
    if len(log) < len(whole):
        ends = offsets_of(catalog.translate(whole.item_ids, whole.catalog) != PADDING_ID)[ends]
    return log, histories.owners, ends - log.offsets[histories.owners]


def _compiled(
    model: Recommender, exclude_seen: bool, has_candidates: bool, has_pool: bool
) -> Callable[..., Any]:
    """Return `top_k` for this model. On TensorFlow it is traced once for blocks of any shape."""
    head = head_of(model)
    function = partial(top_k, model.backbone, head)
    if keras.backend.backend() != "tensorflow":
        return function
    graphs = _graphs.setdefault(model.backbone, {})
    # A head's layer refers to the backbone, so holding it here would keep both alive.
    weak_head = weakref.WeakMethod(head) if inspect.ismethod(head) else weakref.ref(head)
    if (kind := (weak_head, exclude_seen, has_candidates, has_pool)) not in graphs:
        import tensorflow as tf

        vector, matrix = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, None], tf.int32)
        graphs[kind] = tf.function(function, autograph=False).get_concrete_function(
            tf.TensorSpec([None, None]),
            vector,
            vector,
            tf.TensorSpec([], tf.int32),
            vector if exclude_seen else None,
            matrix if has_candidates else None,
            vector if has_pool else None,
        )
    return graphs[kind]
