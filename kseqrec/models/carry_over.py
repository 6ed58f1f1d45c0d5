"""A trained model, moved to a catalogue that has grown or shrunk."""

from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from typing import Any, TypeVar

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from kseqrec.catalog import FIRST_ITEM_ID, Catalog
from kseqrec.data.links import labels_of, relatives
from kseqrec.data.ragged import offsets_of
from kseqrec.layers import DomainWeights, HierarchicalPredictor, ItemEmbedding, MIMHead
from kseqrec.layers.common import Tensor, look_up
from kseqrec.models.backbone import Backbone
from kseqrec.models.cgrec import CGRec
from kseqrec.models.kseqrec import KSeqRec
from kseqrec.models.method import Method

_HEADS = (HierarchicalPredictor, MIMHead)
_Model = TypeVar("_Model", bound=Method)


def carry_over(model: _Model, catalog: Catalog) -> _Model:
    """Return an uncompiled copy of a ready-made model, for another catalogue.

    Items, attributes, categories and domains keep what they learned, by name. A new item starts
    among the old ones that share its attributes and categories, so it can be recommended at once.
    """
    if not isinstance(model, Method):
        raise TypeError("Only a ready-made model, such as SASRec, can be built for other items.")
    old = model.backbone
    encoder = keras.saving.deserialize_keras_object(
        keras.saving.serialize_keras_object(old.encoder)
    )
    items = _carry_items(old.item_embedding, catalog, isinstance(model, KSeqRec | CGRec))
    backbone = Backbone(items, encoder, old.max_length, dtype=old.dtype_policy)
    encoder.set_weights(old.encoder.get_weights())
    backbone.popularity.assign(ops.take(old.popularity, old.catalog.indices_of(catalog)))

    method: Callable[..., _Model] = type(model)
    copy = method(catalog, backbone=backbone, name=model.name, **model.settings)
    earlier = {layer.name: layer for layer in model.layers}
    for layer in (layer for layer in copy.layers if layer.name in earlier):
        source = earlier[layer.name]
        if isinstance(layer, DomainWeights):
            for before, after in zip(source.weights, layer.weights, strict=True):
                _copy_rows(before, old.catalog.domains, after, catalog.domains)
        # A predictor for a tree of another depth starts anew.
        elif isinstance(layer, _HEADS) and len(layer.weights) == len(source.weights):
            layer.set_weights(source.get_weights())
    if isinstance(model, KSeqRec) and isinstance(copy, KSeqRec):
        _carry_counts(model, copy)
    return copy


def _carry_counts(model: KSeqRec, copy: KSeqRec) -> None:
    """A new item has only its relatives so far, and links to one that is gone lead to padding."""
    old, new = model.counts, copy.counts
    sources = model.catalog.indices_of(copy.catalog)
    new.term_weights.assign(old.term_weights)
    new.item_terms.assign(item_terms := ops.convert_to_numpy(old.item_terms)[sources])
    link_ids, strengths = (np.zeros(new.link_ids.shape, kind) for kind in (np.int32, np.float32))
    old_ids, old_strengths = map(ops.convert_to_numpy, (old.link_ids, old.link_strengths))
    new_indices = copy.catalog.indices_of(model.catalog)
    starts = zip(offsets_of(old.widths), offsets_of(new.widths), strict=True)
    for (before, after), width in zip(starts, np.minimum(old.widths, new.widths), strict=False):
        source, target = slice(before, before + width), slice(after, after + width)
        link_ids[:, target] = new_indices[old_ids[sources, source]]
        strengths[:, target] = old_strengths[sources, source]
    del old_ids, old_strengths
    if not sources[FIRST_ITEM_ID:].all():
        last = slice(-new.widths[-1], None)
        link_ids[:, last], strengths[:, last] = relatives(
            copy.catalog, item_terms[:, 0], new.widths[-1]
        )
    new.link_ids.assign(link_ids)
    new.link_strengths.assign(strengths)


def _carry_items(old: ItemEmbedding, catalog: Catalog, reads_categories: bool) -> ItemEmbedding:
    earlier = old.catalog
    items = ItemEmbedding(
        catalog,
        old.hidden_dim,
        old.use_attributes or not earlier.attributes,
        old.use_categories or (reads_categories and not earlier.levels),
        old.score_ids_only,
        old.vector_dim or (None if earlier.vectors is None else 0),
        dtype=old.dtype_policy,
    )
    for weight in (one for one in items.trainable_weights if one is not items.id_vectors):
        weight.assign(ops.zeros_like(weight))  # A new label says nothing until it is learned.
    if items.use_attributes and old.use_attributes:
        tables = old.attribute_vectors, items.attribute_vectors
        _copy_rows(tables[0], earlier.attributes, tables[1], catalog.attributes)
    if items.use_categories and old.use_categories:
        first = bool(catalog.domains and not earlier.domains)  # Domains now head every path.
        paths = [path[first:] for path in chain(*catalog.levels)]
        tables = old.category_vectors, items.category_vectors
        _copy_rows(tables[0], [*chain(*earlier.levels)], tables[1], paths)

    sources = np.concatenate([np.arange(FIRST_ITEM_ID), earlier.encode(catalog.items)])
    vectors = look_up(old.id_vectors, sources)
    is_old, is_new = sources >= FIRST_ITEM_ID, sources == 0
    is_new[:FIRST_ITEM_ID] = False
    if not is_old.any():
        raise ValueError(
            f"The model knows none of these items. Its ids are spelled like "
            f"{list(earlier.items[:3])}, and these like {list(catalog.items[:3])}."
        )
    if old.vector_dim:
        items.projection.assign(old.projection)
        items.given_moments.assign(old.given_moments)
        given = ops.convert_to_numpy(old.given_vectors)[sources]
        if catalog.vectors is not None:
            has_one = catalog.vectors.any(axis=1)
            given[has_one] = items.standardize(catalog.vectors[has_one])
        items.given_vectors.assign(given)
    if is_new.any():
        vectors = ops.convert_to_numpy(vectors).copy()
        vectors[is_new] = _mean_of_relatives(catalog, vectors, is_old, is_new)
    items.id_vectors.assign(vectors)
    return items


def _mean_of_relatives(
    catalog: Catalog, vectors: NDArray[Any], is_old: NDArray[np.bool_], is_new: NDArray[np.bool_]
) -> NDArray[Any]:
    """Average, over a new item's labels, the old items with that label. Rare labels say more."""
    labels = labels_of(catalog).astype(np.float32)
    of_old = (labels * is_old[:, None]).T.tocsr()
    sizes = of_old.sum(axis=1).clip(min=1)
    means = of_old @ vectors / sizes[:, None]
    weights = labels[is_new] * (np.log1p(int(is_old.sum()) / sizes) * means.any(axis=1))
    totals = weights.sum(axis=1)
    found: NDArray[Any] = weights @ means / totals.clip(min=1e-9)[:, None]
    found[totals == 0] = vectors.mean(axis=0, where=is_old[:, None], dtype=float)
    return found


def _copy_rows(
    source: Tensor, old_keys: Sequence[Hashable], target: Tensor, new_keys: Sequence[Hashable]
) -> None:
    """The tables' last rows belong to the keys. A row without a match stays as it is."""
    before, after = ops.convert_to_numpy(source), ops.convert_to_numpy(target).copy()
    row_of = {key: row for row, key in enumerate(old_keys, len(before) - len(old_keys))}
    first = len(after) - len(new_keys)
    matches = {row: row_of[key] for row, key in enumerate(new_keys, first) if key in row_of}
    after[list(matches)] = before[list(matches.values())]
    target.assign(after)
