"""Put events in order: by user, then by time, then as the file has them."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kseqrec.catalog import FIRST_ITEM_ID, Catalog, Indices

# In a true order about half of the neighbouring ties rise by id. A file that was sorted within
# groups, such as shops, has fewer than all of them rising.
_SORTED_SHARE = 0.8
_FEW_TIES = 20


def order_events(
    users: NDArray[np.intp], times: NDArray[Any], item_ids: Indices, catalog: Catalog, seed: int
) -> NDArray[np.intp]:
    """Return the order of the events. Ties that stand sorted by item id are shuffled."""
    order = np.lexsort((times, users))
    earlier, later = order[:-1], order[1:]
    is_tie = (users[earlier] == users[later]) & (times[earlier] == times[later])
    is_tie &= item_ids[earlier] != item_ids[later]
    if not _sorted_by_id(item_ids[earlier[is_tie]], item_ids[later[is_tie]], catalog):
        return order
    warnings.warn(
        f"{is_tie.sum():,} events share a user and a time with the one before, and the file has "
        "them sorted by item id. A model would learn that invented order and score too well, "
        f"so they were shuffled (seed={seed}).",
        stacklevel=3,
    )
    return np.lexsort((np.random.default_rng(seed).random(len(times)), times, users))


def _sorted_by_id(firsts: Indices, seconds: Indices, catalog: Catalog) -> bool:
    """Tell whether pairs follow the ids' order, as text or as numbers."""
    if len(firsts) < 2:
        return False
    numbers = pd.to_numeric(pd.Series(catalog.items), errors="coerce").to_numpy(float)
    for keys in (np.arange(len(catalog)), numbers):
        steps = keys[seconds - FIRST_ITEM_ID] - keys[firsts - FIRST_ITEM_ID]
        if len(steps) < _FEW_TIES:
            if (steps > 0).all():  # A handful of ties can lean either way by chance.
                return True
        elif max(np.mean(steps > 0), np.mean(steps < 0)) >= _SORTED_SHARE:
            return True
    return False
