"""Ranking of any number of rows, in blocks that keep memory bounded."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from kseqrec.arguments import Seen
from kseqrec.catalog import PADDING_ID, Catalog, Indices
from kseqrec.data import EventLog, Holdout
from kseqrec.histories import HORIZON, Histories
from kseqrec.layers.candidates import Candidates
from kseqrec.layers.common import reads_visits
from kseqrec.layers.lists import ItemLists
from kseqrec.progress import job
from kseqrec.ragged import Offsets, offsets_of, ranges
from kseqrec.ranking.head import ScoringHead
from kseqrec.ranking.pool import Pool
from kseqrec.ranking.ranker import Ranker, run_traced
from kseqrec.ranking.scorer import Recommender
from kseqrec.ranking.top_k import Query, similar_items_query, top_k
from kseqrec.schema import REQUEST_DOMAIN, REQUEST_TIME, TIME

# A block of scores this size (8 MB) is reused by the allocator, rather than paged in each time.
_BLOCK_SCORES = 2**21
_MIN_BLOCK, _MAX_BLOCK = 16, 512
_BLOCK_CELLS = 2**22  # Events of histories, and pairs of positions in their windows.
_POOLING_CELLS = 16  # What an event of a visit costs, as all of them are embedded.

Best = tuple[Indices, NDArray[np.float32]]
Block = tuple[Offsets, Histories, tuple[ItemLists, ...]]
ByRow = Sequence[Indices] | Indices


def rank(
    model: Recommender,
    histories: EventLog | Holdout,
    k: int,
    exclude_seen: Seen,
    *,
    is_open: bool = False,
    at: Indices | None = None,
    domain: str | None = None,
    pool_ids: Indices | None = None,
    barred: ByRow | None = None,
    allowed: ByRow | None = None,
    batch_size: int | None = None,
) -> Best:
    """Return `top_k` for each user or target. All indices are those of the model's catalogue.

    With `is_open`, which a holdout says for itself, the items are to complete the last visit.
    `at` has each request's time, as in the column "time". For a holdout it is its target's.
    `domain` is only told to the model, so `pool_ids` must hold its items.
    """
    ranker = Ranker.of(model)
    is_open = histories.is_open if isinstance(histories, Holdout) else is_open
    num_rows = len(histories.users if isinstance(histories, EventLog) else histories)
    best = _room_for(num_rows, k, ranker.backbone.catalog)

    def fill(rows: Offsets, own: Histories, found: Candidates) -> None:
        lists = found[:2]
        if ranker.head.fewest > 1:
            lists = ranker.run(_reordered_basket if is_open else _reordered, own, found)
        _put(best, rows, lists)

    count, limits = max(k, ranker.head.fewest), (domain, pool_ids, barred, allowed, batch_size)
    each_block(fill, ranker, histories, count, exclude_seen, is_open, at, *limits)
    return best


def each_block(
    use: Callable[[Offsets, Histories, Candidates], None],
    ranker: Ranker,
    histories: EventLog | Holdout,
    k: int,
    exclude_seen: Seen,
    is_open: bool,
    at: Indices | None = None,
    domain: str | None = None,
    pool_ids: Indices | None = None,
    barred: ByRow | None = None,
    allowed: ByRow | None = None,
    batch_size: int | None = None,
) -> None:
    """Hand `use` each block's row numbers, histories and best `k` items of the first step."""
    parts, catalog = ranker.pool.limited_to(pool_ids).parts(), ranker.backbone.catalog
    size = min(batch_size or block_size(parts[0].table.shape[0]), 2**31 // catalog.num_tokens - 1)
    asked = None
    if domain is not None and ranker.head.reads_domain:
        asked = catalog.domain_ids[catalog.encode(catalog.items_in(domain)[:1])]

    def find(block: Block) -> None:
        rows, own, seen = block
        if asked is not None:
            own.columns[REQUEST_DOMAIN] = np.repeat(asked, len(own.item_ids))
        if is_open:  # What the basket holds, whatever the events' types.
            ages = ops.convert_to_numpy(ranker.head.visit_ages(own))
            seen += (ItemLists(own.item_ids * (ages == 0), own.lengths),)
        query = ranker.run(
            _basket_query if is_open else _query, own, seen + _lists_of(barred, rows)
        )
        best = _best_of(parts, query, min(k, len(catalog)), _lists_of(allowed, rows))
        use(rows, own, Candidates(*best, query.vectors, ranker.pool.table))

    _side_by_side(find, history_blocks(histories, ranker, size, exclude_seen, at))


def rank_similar(model: Recommender, item_ids: Indices, k: int, pool_ids: Indices | None) -> Best:
    """Return the items with the highest cosine to each item, which may be outside the pool."""
    best, whole = _room_for(len(item_ids), k, model.backbone.catalog), Ranker.of(model).pool
    parts = [part.for_cosines() for part in whole.limited_to(pool_ids).parts()]

    def fill(rows: Offsets) -> None:
        query = run_traced(similar_items_query, whole, item_ids[rows])
        _put(best, rows, _best_of(parts, query, best[0].shape[1]))

    _side_by_side(fill, _blocks(np.ones_like(item_ids), block_size(parts[0].table.shape[0])))
    return best


def encode_histories(model: Recommender, log: EventLog) -> NDArray[np.float32]:
    """Return the vector that items are scored against, for each user of a log."""
    ranker = Ranker.of(model)
    states = np.zeros((len(log.users), ranker.pool.table.shape[1] - 2), np.float32)
    for rows, histories, _ in history_blocks(log, ranker, _MAX_BLOCK):
        states[rows] = ops.convert_to_numpy(ranker.run(ScoringHead.last_queries, histories))
    return states


def block_size(num_items: int) -> int:
    """Return how many rows of that many scores to hold at a time."""
    return int(np.clip(_BLOCK_SCORES // num_items, _MIN_BLOCK, _MAX_BLOCK))


def history_blocks(
    histories: EventLog | Holdout,
    ranker: Ranker,
    size: int,
    exclude_seen: Seen = False,
    at: Indices | None = None,
) -> Iterator[Block]:
    """Yield blocks of row numbers, with their newest events and any seen items to leave out."""
    log, starts, ends = _known_histories(histories, ranker.backbone.catalog)
    columns = {"item_ids": log.item_ids, **log.columns_for(ranker.head.schema)}
    if log.visit_ids is not None and log.catalog.has_visits:
        columns["visit_ids"] = log.visit_ids
    if at is None and TIME in columns:
        at = histories.seconds if isinstance(histories, Holdout) else np.zeros(len(ends), np.int32)
    events = Histories(columns, None)
    lengths = np.minimum(ends - starts, HORIZON).astype(np.int32)
    cells = 1 + lengths * (_POOLING_CELLS if reads_visits(ranker.backbone) else 1)
    cells = cells + np.minimum(lengths, ranker.backbone.max_length) ** 2
    if exclude_seen:
        seen_ids, firsts, stops = _seen(log, starts, ends, exclude_seen)
        cells += stops - firsts
    for rows in _blocks(cells, size):
        seen = []
        if exclude_seen:
            counts = (stops[rows] - firsts[rows]).astype(np.int32)
            seen.append(ItemLists(seen_ids[ranges(firsts[rows], stops[rows])], counts))
        newest = ranges(ends[rows] - lengths[rows], ends[rows])
        own = events.take(newest, lengths[rows])
        if at is not None and TIME in columns:
            own.columns[REQUEST_TIME] = np.repeat(at[rows], own.lengths)
        yield rows, own, tuple(seen)


def _seen(
    log: EventLog, starts: Offsets, ends: Offsets, which: Seen
) -> tuple[Indices, Offsets, Offsets]:
    """Return seen items, and where those of each history start and stop among them."""
    if which == "last":
        firsts = log.visit_starts(np.maximum(ends - 1, 0))
        return log.positive_ids, firsts.clip(starts, ends), ends
    if (ends - starts).max(initial=0) <= HORIZON:
        return log.positive_ids, starts, ends
    # Each item once, or every target of a long history would cost as much as all of it.
    before = offsets_of(is_first := ~log.is_repeat & (log.positive_ids != PADDING_ID))
    return log.item_ids[is_first], before[starts], before[ends]


def _blocks(cells: NDArray[Any], size: int) -> Iterator[Offsets]:
    """Yield blocks of rows of similar length, so that little padding is encoded."""
    order, start = np.argsort(cells, kind="stable"), 0
    with job("Ranking", len(order)) as report:
        while len(rows := order[start : start + size]):
            fits = cells[rows] * np.arange(len(rows)) <= _BLOCK_CELLS
            yield rows[fits]
            report(start := start + int(fits.sum()))


def _side_by_side(work: Callable[[Any], None], blocks: Iterator[Any]) -> None:
    """Work on two blocks at a time, since much of one runs on a single core."""
    for block in islice(blocks, 1):
        work(block)  # The first runs alone, since it traces the graphs.
    with ThreadPoolExecutor(2) as threads:
        waiting: deque[Future[None]] = deque()
        for block in blocks:
            waiting.append(threads.submit(work, block))
            if len(waiting) > 2:
                waiting.popleft().result()
        for one in waiting:
            one.result()


def _query(head: ScoringHead, histories: Histories, barred: tuple[ItemLists, ...]) -> Query:
    return head.next_items(histories, barred, head.last_queries(histories))


def _basket_query(head: ScoringHead, histories: Histories, barred: tuple[ItemLists, ...]) -> Query:
    return head.next_items(histories, barred, head.last_queries(histories), is_open=True)


def _reordered(head: ScoringHead, histories: Histories, found: Candidates) -> Best:
    return head.reordered(histories, found, is_open=False)


def _reordered_basket(head: ScoringHead, histories: Histories, found: Candidates) -> Best:
    return head.reordered(histories, found, is_open=True)


def _room_for(num_rows: int, k: int, catalog: Catalog) -> Best:
    if k < 1:
        raise ValueError(f"k={k} must be at least 1.")
    shape = (num_rows, min(k, len(catalog)))
    return np.zeros(shape, np.int32), np.zeros(shape, np.float32)


def _put(best: Best, rows: Offsets, lists: Sequence[Any]) -> None:
    for table, values in zip(best, lists, strict=True):
        table[rows, : values.shape[1]] = ops.convert_to_numpy(values)[:, : table.shape[1]]


def _best_of(parts: list[Pool], query: Query, k: int, allowed: tuple[ItemLists, ...] = ()) -> Best:
    found = [run_traced(top_k, part, query, np.array(k, np.int32), allowed) for part in parts]
    item_ids, scores = (
        np.hstack([*map(ops.convert_to_numpy, one)]) for one in zip(*found, strict=True)
    )
    if len(parts) > 1:
        keys = np.where(item_ids == PADDING_ID, np.inf, -scores)
        order = np.argsort(keys, axis=1, kind="stable")[:, :k]
        item_ids, scores = (np.take_along_axis(one, order, axis=1) for one in (item_ids, scores))
    return item_ids, scores


def _lists_of(by_row: ByRow | None, rows: Offsets) -> tuple[ItemLists, ...]:
    if by_row is None:
        return ()
    lists = [by_row[row] for row in rows]
    return (ItemLists(np.concatenate(lists), np.array([*map(len, lists)], np.int32)),)


def _known_histories(
    histories: EventLog | Holdout, catalog: Catalog
) -> tuple[EventLog, Offsets, Offsets]:
    """Return the log re-indexed by the catalogue, and each history's start and end in it."""
    if isinstance(histories, EventLog):
        log = histories.with_catalog(catalog)
        return log, log.offsets[:-1], log.offsets[1:]
    histories = histories.trimmed
    whole, log, ends = histories.log, histories.log.with_catalog(catalog), histories.ends
    if len(log) < len(whole):
        ends = offsets_of(catalog.translate(whole.item_ids, whole.catalog) != PADDING_ID)[ends]
    return log, log.offsets[histories.user_indices], ends
