"""The whole recommender as a SavedModel: the user's ids in, the user's ids out."""

from os import PathLike
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from kseqrec.catalog import FIRST_ITEM_ID, PADDING_ID
from kseqrec.files import drafts_in
from kseqrec.models.record import resolve_exclude_seen
from kseqrec.ranking.top_k import Recommender, head_of, scoring_table, top_k

SEPARATOR = "\t"
MAX_K = 10_000  # A reply is padded to the largest k, so one request could otherwise fill memory.


def export(
    model: Recommender, path: str | PathLike[str], *, exclude_seen: bool | None = None
) -> Path:
    """Write the next numbered version under `path`, such as saved_models/shop/1, and return it.

    Its `serving_default` takes `history` (string [batch]: ids, oldest first, joined by tabs) and
    `k` (int32 [batch]). It returns `items` and `scores`, [batch, largest k] and padded with "" and
    0, and each row's `count`. The answers are those of `recommend`.

    Args:
        model: A trained model.
        path: The model's folder. Versions that it already holds are left alone.
        exclude_seen: Whether a history's own items are left out of its list; by default as
            `train` chose, or else True.
    """
    if keras.backend.backend() != "tensorflow":
        raise RuntimeError("Save the model as .keras and export it with KERAS_BACKEND=tensorflow.")
    for item in model.backbone.catalog.items:
        if SEPARATOR in item or not item:
            raise ValueError(
                f"A request cannot hold the id {item!r}, since tabs separate ids. Rename the item."
            )
    archive = _archive(model, resolve_exclude_seen(model, exclude_seen, False))

    folder = Path(path)
    # The server loads a numbered folder as soon as it appears, so the name comes last.
    with drafts_in(folder) as drafts:
        draft = drafts / "model"
        archive.write_out(str(draft), verbose=False)
        versions = [int(entry.name) for entry in folder.iterdir() if entry.name.isdecimal()]
        return draft.rename(folder / str(max(versions, default=0) + 1))


def _archive(model: Recommender, exclude_seen: bool) -> keras.export.ExportArchive:
    backbone, catalog = model.backbone, model.backbone.catalog
    indices = np.arange(catalog.num_tokens, dtype=np.int32)
    index_of = tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(list(catalog.items), indices[FIRST_ITEM_ID:]),
        default_value=PADDING_ID,
    )
    ids = tf.Variable(catalog.decode(indices).tolist(), trainable=False, name="ids")
    item_vectors = tf.Variable(scoring_table(backbone), trainable=False, name="item_vectors")

    def serve(history: tf.Tensor, k: tf.Tensor) -> dict[str, tf.Tensor]:
        tokens = tf.strings.split(history, SEPARATOR)
        item_ids = index_of.lookup(tokens.values)
        is_known = item_ids != PADDING_ID
        lengths = tf.math.unsorted_segment_sum(
            tf.cast(is_known, tf.int32), tokens.value_rowids(), tf.size(history)
        )
        too_long = f"k must be at most {MAX_K}."
        with tf.control_dependencies([tf.debugging.assert_less_equal(k, MAX_K, message=too_long)]):
            width = tf.maximum(tf.reduce_max(k), 0)
        item_ids = item_ids[is_known]
        best_ids, scores = top_k(
            backbone,
            head_of(model),
            item_vectors,
            item_ids,
            lengths,
            width,
            item_ids if exclude_seen else None,
        )
        is_listed = (tf.range(tf.shape(best_ids)[1]) < k[:, None]) & (best_ids != PADDING_ID)
        padding = [(0, 0), (0, width - tf.shape(best_ids)[1])]
        return {
            "items": tf.gather(ids, tf.pad(tf.where(is_listed, best_ids, PADDING_ID), padding)),
            "scores": tf.pad(tf.where(is_listed, scores, 0.0), padding),
            "count": tf.reduce_sum(tf.cast(is_listed, tf.int32), axis=1),
        }

    archive = keras.export.ExportArchive()
    archive.track(index_of)
    signature = [
        tf.TensorSpec((None,), tf.string, name="history"),
        tf.TensorSpec((None,), tf.int32, name="k"),
    ]
    archive.add_endpoint("serving_default", serve, input_signature=signature)
    return archive
