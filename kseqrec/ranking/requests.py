"""Conversion of the ranking functions' arguments from the caller's ids to catalogue indices."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from kseqrec.catalog import PADDING_ID, Catalog, Indices
from kseqrec.data import EventLog
from kseqrec.data.times import Moment, as_log_time
from kseqrec.ids import as_id, as_ids, as_visits, elements, is_collection, refuse_near_misses
from kseqrec.io import read_again
from kseqrec.io.id_lists import ids_in, is_table, lists_in_tables
from kseqrec.options import ReadOptions
from kseqrec.record.training_record import TRAINING_FILTERS, record_of
from kseqrec.schema import as_seconds

Ids = Iterable[object] | str | os.PathLike[str]  # A container of ids, or a file or table of them.
GivenHistories = (
    EventLog | pd.DataFrame | Mapping[Any, Iterable[object]] | Iterable[Iterable[object]]
)
Filter = Ids | Mapping[Any, Ids]
ByUser = dict[str | None, list[str]]


def request_times(at: Moment | Mapping[Any, Moment] | None, log: EventLog) -> Indices | None:
    """Return each user's request time as the column "time" holds it, or 0 for none."""
    if at is None:
        return None
    if not isinstance(at, Mapping | pd.Series):
        return np.full(len(log.users), _seconds(at))
    by_user = {as_id(user): _seconds(moment) for user, moment in at.items()}
    return np.array([by_user.get(as_id(user), 0) for user in log.users], np.int32)


def _seconds(moment: Any) -> np.int32:
    dates = np.zeros(0, "datetime64[s]")
    return np.int32(as_seconds(np.array([as_log_time(moment, dates)]))[0])


def log_of(histories: GivenHistories, model: Any, open_basket: bool = False) -> EventLog:
    """Return the histories' known items, and warn of the others."""
    catalog, record = model.backbone.catalog, record_of(model)
    if is_table(histories):
        earlier = record.options_for_newer_log(*TRAINING_FILTERS) if record else {}
        if named := [c.name for c in getattr(model.backbone, "schema", ()) if not c.is_automatic]:
            earlier.setdefault("features", named)
        histories = read_again(histories, earlier)
    if isinstance(histories, EventLog):
        log = histories.with_catalog(catalog)
        named = list(histories.catalog.decode(np.flatnonzero(np.bincount(histories.item_ids))))
    else:
        pairs = _pairs(histories, "`histories`")
        for _, history in pairs:
            if not is_collection(history):
                raise TypeError(
                    f"Each history must be a list of ids, but one is {history!r}. For a single "
                    "user, pass [history]."
                )
        given = [list(elements(history, "A history")) for _, history in pairs]
        are_baskets = [open_basket and not any(map(is_collection, one)) for one in given]
        lists = [
            as_visits([one] if is_basket else one)
            for one, is_basket in zip(given, are_baskets, strict=True)
        ]
        log = EventLog.from_lists([user for user, _ in pairs], lists, catalog)
        named = list({item for visits in lists for visit in visits for item in visit})
    warn_of("Skipped item ids that the model does not know", _unknown(named, catalog))
    return log


def filter_of(
    value: Filter, name: str, catalog: Catalog, options: ReadOptions | None = None
) -> list[str] | ByUser:
    """Return a filter as one list of ids for all users, or as a list for each user.

    Lists of lists belong to users by their numbers, as lists of histories do.
    """
    options = options or ReadOptions()
    if is_table(value):
        lists = lists_in_tables(value, options, name)
        if (ids := all_ids(lists)) and not catalog.encode(ids).any():
            raise ValueError(
                f"The model knows none of the ids in `{name}=`, such as {ids[:3]}, so the filter "
                f"cannot apply. Its ids are spelled like {list(catalog.items[:3])}."
            )
        return lists
    value = list(value) if isinstance(value, Iterator) else value
    pairs = _pairs(value, f"`{name}=`")
    if not isinstance(value, Mapping) and not any(is_collection(own) for _, own in pairs):
        return ids_in(value, name, options)
    are_rows = not isinstance(value, Mapping | pd.Series) and len(pairs) > 1
    if are_rows and all(isinstance(own, tuple | np.ndarray) and len(own) == 1 for _, own in pairs):
        raise ValueError(
            f"`{name}=` could be a column of ids for all users, or one id for each. Give a flat "
            "list, or a mapping from users to their lists."
        )
    by_user: ByUser = defaultdict(list)
    for user, own in pairs:
        by_user[as_id(user)] += as_ids(own if is_collection(own) else [own], f"`{name}=`")
    return dict(by_user)


def all_ids(lists: list[str] | ByUser) -> list[str]:
    """Return the distinct ids of a filter."""
    parts = lists.values() if isinstance(lists, dict) else [lists]
    return list(dict.fromkeys(item for part in parts for item in part))


def encode_by_user(lists: ByUser, log: EventLog, name: str) -> list[Indices]:
    """Return each user's list. Each also holds padding, so that an empty one still sets a limit."""
    users = [as_id(user) for user in log.users]
    if name != "excluded" and (lacking := set(users) - lists.keys()):
        raise ValueError(f"`{name}=` has no list for the user {min(map(str, lacking))!r}. Add one.")
    if lists and users and lists.keys().isdisjoint(users):
        raise ValueError(
            f"`{name}=` has lists for users such as {list(lists)[:3]}, but the histories are of "
            f"{users[:3]}, so it cannot apply. Name the users alike, or leave it out."
        )
    warn_of(f"`{name}=` has lists for users without a history", lists.keys() - set(users))
    return [np.pad(log.catalog.encode(lists.get(user, ())), (1, 0)) for user in users]


def encode_known(ids: list[str], catalog: Catalog, name: str) -> Indices:
    """Return the ids' indices. Unknown ones get a warning, or an error if they are misspelled."""
    if unknown := _unknown(ids, catalog):
        # Only an exclusion is strict: elsewhere a misspelled id can only shorten the result.
        refuse_near_misses(
            unknown, ids, catalog.loose_spellings if name == "excluded" else {}, name
        )
        warn_of(f"The model does not know some {name} ids", unknown)
    return catalog.encode(ids)


def stock_of(available: Ids | None, catalog: Catalog) -> Indices | None:
    """Return the indices of the available items that the model knows; None for no limit."""
    if available is None:
        return None
    item_ids = encode_known(ids_in(available, "available", ReadOptions()), catalog, "available")
    if not item_ids.any():
        raise ValueError(
            "The model knows none of the available items, so every list would be empty. Its ids "
            f"are spelled like {list(catalog.items[:3])}."
        )
    return np.unique(item_ids[item_ids != PADDING_ID])


def warn_of(problem: str, names: Iterable[object]) -> None:
    """Warn with the first few names, if there are any."""
    if shown := sorted(set(map(str, names))):
        more = f" and {len(shown) - 5:,} more" if len(shown) > 5 else ""
        warnings.warn(f"{problem}: {', '.join(map(repr, shown[:5]))}{more}.", stacklevel=4)


def _unknown(ids: list[str], catalog: Catalog) -> list[str]:
    return [item for item in ids if item not in catalog]


def _pairs(values: Any, argument: str) -> list[tuple[Any, Any]]:
    """Return a container's values with their keys, or else with their numbers from 0."""
    if isinstance(values, Mapping | pd.Series):
        return list(values.items())
    return list(enumerate(elements(values, argument)))
