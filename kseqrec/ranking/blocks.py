"""Run the ranking path over any number of rows, in level memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from kseqrec.catalog import PADDING_ID, Catalog, Indices
from kseqrec.data import EventLog, Holdout
from kseqrec.data.ragged import Offsets, offsets_of
from kseqrec.layers.lists import Lists
from kseqrec.progress import job
from kseqrec.ranking.pool import Pool
from kseqrec.ranking.scorer import Recommender, queries_of
from kseqrec.ranking.top_k import most_similar, top_k
from kseqrec.ranking.tracing import run_traced

# A block of scores this size (8 MB) is reused by the allocator, rather than paged in each time.
_BLOCK_SCORES = 2**21
_MIN_BLOCK, _MAX_BLOCK = 16, 512

Best = tuple[Indices, NDArray[np.float32]]
ByRow = Sequence[Indices] | Indices


def rank(
    model: Recommender,
    histories: EventLog | Holdout,
    k: int,
    exclude_seen: bool,
    *,
    pool_ids: Indices | None = None,
    barred: ByRow | None = None,
    allowed: ByRow | None = None,
    batch_size: int | None = None,
) -> Best:
    """Return `top_k` for each user or target. All indices are those of the model's catalogue."""
    num_rows = len(histories.users if isinstance(histories, EventLog) else histories)
    best = _room_for(num_rows, k, catalog := model.backbone.catalog)
    pool, width = Pool.of(model).limited_to(pool_ids), np.array(best[0].shape[1], np.int32)
    size = batch_size or block_size(pool.vectors.shape[0])
    for rows, lists, taken in history_blocks(histories, catalog, size):
        seen = (taken,) if exclude_seen else ()
        queries = run_traced(queries_of, model, lists)
        filters = seen + _lists_of(barred, rows), _lists_of(allowed, rows)
        _fill(best, rows, run_traced(top_k, model, pool, queries, lists, width, *filters))
    return best


def rank_similar(model: Recommender, item_ids: Indices, k: int, pool_ids: Indices | None) -> Best:
    """Return `most_similar` for each item."""
    best = _room_for(len(item_ids), k, model.backbone.catalog)
    pool = (whole := Pool.of(model)).limited_to(pool_ids)
    for rows in _blocks(item_ids, block_size(pool.vectors.shape[0])):
        _fill(best, rows, most_similar(whole, pool, item_ids[rows], best[0].shape[1]))
    return best


def encode_histories(model: Recommender, log: EventLog) -> NDArray[np.float32]:
    """Return `queries_of` each user of a log in the model's catalogue."""
    queries = np.zeros((len(log.users), model.backbone.item_vectors().shape[1]), np.float32)
    for rows, lists, _ in history_blocks(log, log.catalog, _MAX_BLOCK):
        queries[rows] = ops.convert_to_numpy(run_traced(queries_of, model, lists))
    return queries


def block_size(num_items: int) -> int:
    """Return how many rows of that many scores to hold at a time."""
    return int(np.clip(_BLOCK_SCORES // num_items, _MIN_BLOCK, _MAX_BLOCK))


def history_blocks(
    histories: EventLog | Holdout, catalog: Catalog, size: int
) -> Iterator[tuple[Offsets, Lists, Lists]]:
    """Yield some users' or targets' numbers, their histories, and what they took in those."""
    log, owners, lengths = _known_histories(histories, catalog)
    for rows in _blocks(lengths, size):
        block, sizes = log.heads(owners[rows], lengths[rows]), lengths[rows].astype(np.int32)
        yield rows, Lists(block.item_ids, sizes), Lists(block.taken_ids, sizes)


def _blocks(keys: NDArray[Any], size: int) -> Iterator[Offsets]:
    """Histories of like length share a block, so that hardly any padding is encoded."""
    order = np.argsort(keys, kind="stable")
    with job("Ranking", len(order)) as report:
        for start in range(0, len(order), size):
            yield (rows := order[start : start + size])
            report(start + len(rows))


def _room_for(num_rows: int, k: int, catalog: Catalog) -> Best:
    if k < 1:
        raise ValueError(f"k={k} must be at least 1.")
    shape = (num_rows, min(k, len(catalog)))
    return np.zeros(shape, np.int32), np.zeros(shape, np.float32)


def _fill(best: Best, rows: Offsets, found: Sequence[Any]) -> None:
    for table, part in zip(best, found, strict=True):
        table[rows, : part.shape[1]] = ops.convert_to_numpy(part)


def _lists_of(by_row: ByRow | None, rows: Offsets) -> tuple[Lists, ...]:
    if by_row is None:
        return ()
    lists = [by_row[row] for row in rows]
    return (Lists(np.concatenate(lists), np.array([*map(len, lists)], np.int32)),)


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
