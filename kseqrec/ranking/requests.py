"""What callers pass to the ranking functions, in their own ids, as a catalogue's indices."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from kseqrec.catalog import PADDING_ID, Catalog, Indices
from kseqrec.data import EventLog

Ids = Iterable[object]
Histories = EventLog | Mapping[Any, Ids] | Iterable[Ids]


def log_of(histories: Histories, catalog: Catalog) -> EventLog:
    """Return the histories' known items, and warn of the others."""
    if isinstance(histories, EventLog):
        log = histories.with_catalog(catalog)
        named = list(histories.catalog.decode(np.flatnonzero(np.bincount(histories.item_ids))))
    else:
        lists = _as_lists(histories)
        log = EventLog.from_histories(lists, catalog)
        named = list({item for items in lists.values() for item in items})
    warn_of("Skipped item ids that the model does not know", _unknown(named, catalog))
    return log


def as_list(ids: Ids, argument: str) -> list[object]:
    """Refuse what would be read letter by letter, or as the names of its columns."""
    if isinstance(ids, str | pd.DataFrame) or not isinstance(ids, Iterable):
        raise TypeError(
            f"`{argument}` must be a list of ids, such as ['sku-1'], not a {type(ids).__name__}. "
            "`kseqrec.data.read_ids` reads one from a file or a table."
        )
    return list(ids)


def encode_known(ids: Ids, catalog: Catalog, argument: str) -> Indices:
    """Return the ids' indices, and warn of those that can be in no answer."""
    listed = as_list(ids, argument)
    warn_of(f"The model does not know some {argument} ids", _unknown(listed, catalog))
    return catalog.encode(listed)


def stock_of(available: Ids | None, catalog: Catalog) -> Indices | None:
    """Return the indices of the available items that the model knows; None for no limit."""
    if available is None:
        return None
    item_ids = encode_known(available, catalog, "available")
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


def _unknown(ids: Ids, catalog: Catalog) -> list[object]:
    return [item for item in ids if item not in catalog]


def _as_lists(histories: Any) -> dict[Any, list[object]]:
    if isinstance(histories, pd.DataFrame):
        raise TypeError("Read a table of events with `read_events` first.")
    by_user = dict(histories.items() if hasattr(histories, "items") else enumerate(histories))
    for history in by_user.values():
        if isinstance(history, str) or not isinstance(history, Iterable):
            raise TypeError(
                f"Each history must be a list of ids, but one is {history!r}. "
                "For a single user, pass [history]."
            )
    return {user: list(history) for user, history in by_user.items()}
