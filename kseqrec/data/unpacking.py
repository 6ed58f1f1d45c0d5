"""Conversion of batches back to events, so that a model can count what `fit` was given."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from kseqrec.batches import VISIT_GOES_ON, check_catalog
from kseqrec.catalog import FIRST_ITEM_ID, Catalog
from kseqrec.data.event_log import EventLog
from kseqrec.histories import Histories
from kseqrec.ragged import offsets_of, ranges

Batch = Mapping[str, Any]

_NEEDED = {"item_ids", "segment_ids", "target_ids"}


def batches_in(data: Any, limit: int | None) -> Iterator[Batch]:
    """Yield up to `limit` batches of `fit`'s data, unless reading would consume them."""
    if hasattr(data, "as_numpy_iterator"):
        is_endless = data.cardinality() == -1
        for batch in islice(data.as_numpy_iterator(), limit or (0 if is_endless else None)):
            yield batch[0] if isinstance(batch, tuple) else batch
    elif isinstance(data, Mapping):
        yield data


def log_of_batches(data: Any, catalog: Catalog, limit: int | None) -> EventLog | None:
    """Return the events of the batches, with each window as a history of its own.

    A row that comes again, as after `repeat()`, counts once. The result is None if the batches
    cannot be read or lack the usual entries.
    """
    seen: set[int] = set()
    parts, users = [], []
    for batch in batches_in(data, limit):
        if not (isinstance(batch, Mapping) and batch.keys() >= _NEEDED):
            return None
        check_catalog(batch, catalog)
        names = batch.keys() & {*_NEEDED, "user_ids", "target_times"}
        tables = {name: np.asarray(batch[name]) for name in sorted(names)}
        keys = [hash(row.tobytes()) for row in np.hstack(list(tables.values()))]
        if limit and seen.issuperset(keys):
            break
        rows = {name: table[[key not in seen for key in keys]] for name, table in tables.items()}
        parts.append(_events_of(rows))
        users += [rows["user_ids"][rows["user_ids"] > 0]] if "user_ids" in rows else []
        seen.update(keys)
    if not parts:
        return None
    columns = {name: np.concatenate([p.columns[name] for p in parts]) for name in parts[0].columns}
    lengths = np.concatenate([part.lengths for part in parts])
    visit_ids = np.cumsum(is_new := columns.pop("opens_visit"), dtype=np.int32)
    columns |= {} if is_new.all() else {"visit_ids": visit_ids}
    log = EventLog(catalog, np.arange(len(lengths)).astype(object), Histories(columns, lengths))
    starts, ends = log.offsets[:-1], log.offsets[1:] - 1
    if log.visit_ids is not None:  # A window's first visit has no targets to go by.
        columns["is_positive"][ranges(starts, log.visit_stops(starts))] = True
    if users and len(user_ids := np.concatenate(users).astype(np.int64)) == len(lengths):
        # A long history's window starts with the last visit of the one before, which counts there.
        squares = offsets_of(columns["item_ids"].astype(np.int64) ** 2)  # They tell visits apart.
        firsts, lasts = (
            user_ids << 32 ^ (squares[log.visit_stops(own)] - squares[log.visit_starts(own)])
            for own in (starts, ends)
        )
        starts = starts[(np.bincount(user_ids)[user_ids] > 1) & np.isin(firsts, lasts)]
        columns["is_positive"][ranges(starts, log.visit_stops(starts))] = False
    if columns["is_positive"].all():
        del columns["is_positive"]
    return log.keep_events(log.item_ids >= FIRST_ITEM_ID)


def _events_of(rows: Batch) -> Histories:
    """Return the rows' events. A window's first is no target, so it copies the second's columns."""
    goes_on, segment_ids = np.divmod(rows["segment_ids"], VISIT_GOES_ON)
    target_ids = rows["target_ids"]
    is_real, padded = segment_ids > 0, np.pad(segment_ids, [(0, 0), (1, 1)])
    is_first = (segment_ids != padded[:, :-2])[is_real]
    is_last = (segment_ids != padded[:, 2:])[is_real]
    starts, targets = np.flatnonzero(is_first), target_ids[is_real]
    later_ids = np.where(is_last, targets, np.roll(rows["item_ids"][is_real], -1))
    is_positive = (targets > 0) | (later_ids < FIRST_ITEM_ID)
    columns = {
        "item_ids": np.insert(later_ids, starts, rows["item_ids"][is_real][starts]),
        "is_positive": np.insert(is_positive, starts, is_positive[starts]),
        "opens_visit": np.insert(goes_on[is_real] == 0, starts, True),
    }
    if "target_times" in rows:
        times = rows["target_times"][is_real].astype("datetime64[us]")
        columns["times"] = np.insert(times, starts, times[starts])
    return Histories(columns, np.diff(starts, append=len(targets)) + 1)
