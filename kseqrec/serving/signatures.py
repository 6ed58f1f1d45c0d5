"""The SavedModel's signatures: ids are looked up, ranked as indices, and turned back into ids."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from kseqrec.arguments import Seen
from kseqrec.catalog import FIRST_ITEM_ID, PADDING_ID, Indices
from kseqrec.histories import HORIZON, Histories
from kseqrec.layers.candidates import Candidates
from kseqrec.layers.lists import ItemLists, kept, row_indices, rows_and_ages
from kseqrec.ranking.pool import Pool
from kseqrec.ranking.ranker import Ranker
from kseqrec.ranking.top_k import similar_items_query, top_k
from kseqrec.schema import REQUEST_DOMAIN, REQUEST_TIME, TIME, TYPE
from kseqrec.serving.wire import (
    MAX_K,
    SEPARATOR,
    VISIT_END,
    ColumnParser,
    Groups,
    Ids,
    parse_times,
    require,
    spec_of,
    within_limits,
)

_FILTERS = ("exclude_seen", "excluded", "allowed", "domain", "category")
FIELDS = {
    "serving_default": ("history", "k"),
    "recommend": ("history", "k", *_FILTERS),
    "score": ("history", "candidates"),
    "similar": ("item", "k"),
    "user_vectors": ("history",),
    "item_vectors": ("item",),
}

Reply = dict[str, tf.Tensor]


class Signatures:
    """Each method in `FIELDS` is one signature, and its arguments are the request's fields."""

    def __init__(self, ranker: Ranker, exclude_seen: Seen, stock: Indices | None) -> None:
        catalog, whole = ranker.backbone.catalog, ranker.pool
        self._head, self._exclude_seen = ranker.head, exclude_seen
        self._ids, self._predicted = Ids(catalog), predicted_types(ranker)
        self._columns = {
            column.name: ColumnParser(column, catalog.has_visits) for column in ranker.head.schema
        }
        self._domains = Groups({d: catalog.encode(catalog.items_in(d)) for d in catalog.domains})
        members = catalog.category_members
        self._categories = Groups({SEPARATOR.join(path): members[path] for path in members})
        self._whole = _as_variables(whole)
        self._stock = self._whole if stock is None else _as_variables(whole.limited_to(stock))
        self._cosines = self._stock._replace(
            scales=tf.Variable(self._stock.for_cosines().scales, False)
        )
        # One function for all signatures, so that the file holds the encoder's constants once.
        self._last_queries = tf.function(ranker.head.last_queries, autograph=False)

    def archive(self) -> keras.export.ExportArchive:
        """Return all signatures, ready to be written."""
        archive = keras.export.ExportArchive()
        parts: list[Any] = [self._ids, self._domains, self._categories, *self._columns.values()]
        for part in parts:
            archive.track(part.table)
        for name, fields in FIELDS.items():
            _add_endpoint(archive, name, getattr(self, name), fields)
        with_columns = (*FIELDS["recommend"], *self._columns, *["at"] * (TIME in self._columns))
        if self._columns:
            _add_endpoint(archive, "recommend_events", self.recommend, with_columns)
        if self._head.backbone.catalog.has_visits:
            _add_endpoint(archive, "complete_basket", self.complete_basket, with_columns)
        return archive

    def serving_default(self, history: tf.Tensor, k: tf.Tensor) -> Reply:
        histories, unknown = self._ids.histories(history)
        barred = []
        if self._exclude_seen:
            is_old = self._head.visit_ages(histories) > 0 if self._exclude_seen == "last" else False
            barred.append(_items_but(histories, is_old))
        return self._next_items(self._stock, histories, k, barred, []) | {"unknown": unknown}

    def recommend(self, **fields: tf.Tensor) -> Reply:
        return self._filtered(False, **fields)

    def complete_basket(self, history: tf.Tensor, **fields: tf.Tensor) -> Reply:
        return self._filtered(True, history + VISIT_END, **fields)

    def score(self, history: tf.Tensor, candidates: tf.Tensor) -> Reply:
        histories, unknown = self._ids.histories(history)
        item_ids, counts = self._ids.split(candidates)
        with tf.control_dependencies(
            [require(counts <= MAX_K, f"Send at most {MAX_K} candidates.")]
        ):
            item_ids = tf.where(self._stock.places_of(item_ids) > 0, item_ids, PADDING_ID)
        # Only the candidates are scored, so the catalogue's size hardly matters.
        distinct, _ = tf.unique(tf.concat([tf.range(FIRST_ITEM_ID), item_ids], 0))
        pool = _read(self._whole).take(tf.sort(distinct))
        reply = self._next_items(pool, histories, counts, [], [ItemLists(item_ids, counts)])
        return reply | {"unknown": unknown}

    def similar(self, item: tf.Tensor, k: tf.Tensor) -> Reply:
        item_ids = self._ids.encode(item)
        best = top_k(self._cosines, similar_items_query(_read(self._whole), item_ids), _largest(k))
        return self._lists(*best, k) | {"unknown": tf.cast(item_ids == PADDING_ID, tf.int32)}

    def user_vectors(self, history: tf.Tensor) -> Reply:
        histories, unknown = self._ids.histories(history)
        vectors, is_empty = self._last_queries(histories), histories.lengths == 0
        return {"vectors": vectors, "is_empty": is_empty, "unknown": unknown}

    def item_vectors(self, item: tf.Tensor) -> Reply:
        item_ids = self._ids.encode(item)
        is_available = self._stock.places_of(item_ids) > 0
        vectors = _read(self._whole).vectors_at(item_ids)
        return {
            "vectors": tf.where(is_available[:, None], vectors, 0.0),
            "is_available": is_available,
            "unknown": tf.cast(item_ids == PADDING_ID, tf.int32),
        }

    def _filtered(
        self,
        is_open: bool,
        history: tf.Tensor,
        k: tf.Tensor,
        exclude_seen: tf.Tensor,
        excluded: tf.Tensor,
        allowed: tf.Tensor,
        domain: tf.Tensor,
        category: tf.Tensor,
        at: tf.Tensor | None = None,
        **columns: tf.Tensor,
    ) -> Reply:
        values = {name: self._columns[name].parse(own, history) for name, own in columns.items()}
        histories, unknown = self._ids.histories(history, values)
        rows = row_indices(histories.lengths)
        if at is not None:
            histories.columns[REQUEST_TIME] = tf.gather(parse_times(at, "at"), rows)
        if self._head.reads_domain:
            histories.columns[REQUEST_DOMAIN] = tf.gather(self._domains.numbers(domain), rows)
        may_return = ~tf.gather(exclude_seen, rows)
        if TYPE in columns and self._predicted is not None:  # To view is not to have bought.
            is_other = tf.reduce_all(histories.columns[TYPE][:, None] != self._predicted, axis=1)
            may_return |= is_other & tf.gather(columns[TYPE] != "", rows)
        if is_open:
            may_return &= self._head.visit_ages(histories) > 0
        barred = [_items_but(histories, may_return), self._ids.split(excluded)]
        limits = [
            self._ids.split_limits(allowed),
            self._domains.members(domain),
            self._categories.members(category),
        ]
        reply = self._next_items(self._stock, histories, k, barred, limits, is_open)
        return reply | {"unknown": unknown}

    def _next_items(
        self,
        pool: Pool,
        histories: Histories,
        k: tf.Tensor,
        barred: list[ItemLists],
        allowed: list[ItemLists],
        is_open: bool = False,
    ) -> Reply:
        histories = kept(histories, rows_and_ages(histories.lengths)[1] < HORIZON)
        query = self._head.next_items(histories, barred, self._last_queries(histories), is_open)
        best = top_k(pool, query, tf.maximum(_largest(k), self._head.fewest), allowed)
        found = Candidates(*best, query.vectors, _read(self._whole).table)
        item_ids, scores = self._head.reordered(histories, found, is_open)
        is_popular = (histories.lengths == 0) & (query.is_answered is None)
        return self._lists(item_ids[:, : _largest(k)], scores[:, : _largest(k)], k) | {
            "is_popular": is_popular
        }

    def _lists(self, item_ids: tf.Tensor, scores: tf.Tensor, k: tf.Tensor) -> Reply:
        width = tf.shape(item_ids)[1]
        is_listed = (tf.range(width) < k[:, None]) & (item_ids != PADDING_ID)
        padding = [(0, 0), (0, _largest(k) - width)]
        return {
            "items": self._ids.decode(tf.pad(tf.where(is_listed, item_ids, PADDING_ID), padding)),
            "scores": tf.pad(tf.where(is_listed, scores, 0.0), padding),
            "count": tf.reduce_sum(tf.cast(is_listed, tf.int32), axis=1),
        }


def predicted_types(ranker: Ranker) -> Indices | None:
    """Return the stored values of the event types that count as seen; None if all do."""
    names = ranker.record and ranker.record.read_options.get("predict")
    return next((c.encode(names) for c in ranker.schema if names and c.name == TYPE), None)


def _add_endpoint(
    archive: keras.export.ExportArchive,
    name: str,
    answer: Callable[..., Reply],
    fields: Sequence[str],
) -> None:
    def serve(*values: tf.Tensor) -> Reply:
        return answer(**within_limits(dict(zip(fields, values, strict=True))))

    # Saving traces an endpoint twice. Wrapped like this, the body is traced only once.
    traced = tf.function(serve, specs := [*map(spec_of, fields)], autograph=False)
    archive.add_endpoint(name, lambda *values: traced(*values), input_signature=specs)


def _items_but(histories: Histories, is_spared: tf.Tensor | bool) -> ItemLists:
    return ItemLists(tf.where(is_spared, PADDING_ID, histories.item_ids), histories.lengths)


def _largest(k: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.reduce_max(k), 0)


def _read(pool: Pool) -> Pool:
    """Return a pool's tensors. After one gather from a variable, every read of it would copy it."""
    return pool._replace(table=tf.convert_to_tensor(pool.table))


def _as_variables(pool: Pool) -> Pool:
    """Hold a pool in variables: constants are copied per signature, and a graph's limit is 2 GB."""
    return Pool._make(None if part is None else tf.Variable(part, False) for part in pool)
