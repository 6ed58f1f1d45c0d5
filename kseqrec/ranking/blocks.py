"""Run the ranking path over any number of histories, in level memory."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from kseqrec.catalog import Indices
from kseqrec.data import EventLog
from kseqrec.ranking.top_k import Scorer, scoring_table, top_k

# A block of scores this size (16 MB) is reused by the allocator, rather than paged in each time.
_BLOCK_SCORES = 2**22
_MIN_BLOCK, _MAX_BLOCK = 16, 512

_Graphs = dict[tuple[bool, bool], Callable[..., Any]]
_graphs: weakref.WeakKeyDictionary[Scorer, _Graphs] = weakref.WeakKeyDictionary()


def rank(
    backbone: Scorer,
    histories: EventLog,
    k: int,
    exclude_seen: bool,
    candidate_ids: Indices | None = None,
    batch_size: int | None = None,
) -> tuple[Indices, NDArray[np.float32]]:
    """Return `top_k` for each user of `histories`, in the indices of the backbone's catalogue."""
    if k < 1:
        raise ValueError(f"k={k} must be at least 1.")
    histories = histories.with_catalog(backbone.catalog)
    k = min(k, len(backbone.catalog))
    batch_size = batch_size or int(
        np.clip(_BLOCK_SCORES // len(backbone.catalog), _MIN_BLOCK, _MAX_BLOCK)
    )
    item_vectors = scoring_table(backbone)

    run = _compiled(backbone, exclude_seen, candidate_ids is not None)
    lengths = histories.lengths
    best_ids = np.zeros((len(lengths), k), np.int32)
    best_scores = np.zeros((len(lengths), k), np.float32)
    # Histories of like length share a block, so that hardly any padding is encoded.
    order = np.argsort(lengths, kind="stable")
    for start in range(0, len(order), batch_size):
        users = order[start : start + batch_size]
        ids, scores = run(
            item_vectors,
            histories.heads(users, lengths[users]).item_ids,
            lengths[users].astype(np.int32),
            np.array(k, np.int32),
            *([] if candidate_ids is None else [candidate_ids[users]]),
        )
        best_ids[users, : ids.shape[1]] = ops.convert_to_numpy(ids)
        best_scores[users, : ids.shape[1]] = ops.convert_to_numpy(scores)
    return best_ids, best_scores


def _compiled(backbone: Scorer, exclude_seen: bool, has_candidates: bool) -> Callable[..., Any]:
    """Return `top_k` for this backbone. On TensorFlow it is traced once for blocks of any shape."""
    function = partial(top_k, weakref.proxy(backbone), exclude_seen)
    if keras.backend.backend() != "tensorflow":
        return function
    graphs = _graphs.setdefault(backbone, {})
    if known := graphs.get((exclude_seen, has_candidates)):
        return known
    import tensorflow as tf

    int32 = partial(tf.TensorSpec, dtype=tf.int32)
    signature = [tf.TensorSpec((None, None)), int32([None]), int32([None]), int32([])]
    signature += [int32([None, None])] if has_candidates else []
    graph = tf.function(function, input_signature=signature, autograph=False)
    return graphs.setdefault((exclude_seen, has_candidates), graph)
