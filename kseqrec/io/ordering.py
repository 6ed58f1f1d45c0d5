"""Put events in order, by user and then by time, and find those that form one visit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kseqrec.data.sorting import stable_order
from kseqrec.io.filters import Selection
from kseqrec.options import ReadOptions
from kseqrec.ragged import Offsets

Values = NDArray[Any]

# To join the events that have no real basket would move later ones into the past.
_NO_BASKET = ("0", "-1", "-")
_LONGEST = pd.Timedelta(days=1)


def join_baskets(kept: Selection, is_named: bool) -> bool:
    """Give each basket's events the time and order of its first. Return whether there are any.

    Baskets of one time then follow their ids. A column that was only found by its name is dropped
    if it joins no events, since it numbers the rows and would invent an order for ties.
    """
    if (baskets := kept.values.pop("basket", None)) is None:
        return False
    clocks = [role for role in ("time", "order") if role in kept.values]
    keys = kept.values["user"].astype(np.int64) * len(kept.texts["basket"]) + baskets
    is_real = np.append(~kept.texts["basket"].isin(_NO_BASKET), False)[baskets]
    if (times := kept.values.get("time")) is not None and times.dtype.kind == "M":
        of_basket = pd.Series(times).groupby(np.where(is_real, keys, -1))
        is_real &= (of_basket.transform("max") - of_basket.transform("min") <= _LONGEST).to_numpy()
    keys, baskets = keys[rows := np.flatnonzero(is_real)], np.where(is_real, baskets, -1)
    order = stable_order(keys, *(kept.values[role][rows] for role in clocks))
    rows, is_first = rows[order], np.diff(keys[order], prepend=-1) != 0
    if is_first.all() and not is_named:
        return False
    for role in clocks:
        kept.values[role] = values = kept.values[role].copy()
        values[rows] = values[rows[is_first]][np.cumsum(is_first) - 1]
    # By length first, so that basket 10 comes after basket 9.
    ranks = pd.Series(kept.texts["basket"].str.len()).rank(method="first").to_numpy(np.int32)
    kept.values["basket"] = np.append(ranks, 0)[baskets]
    return True


def order_events(
    users: Values,
    parts: Values | None,
    moments: Sequence[Values],
    contents: Sequence[Values],
    options: ReadOptions,
) -> tuple[Offsets, Offsets, NDArray[np.bool_]]:
    """Sort events by user, by part of a split, and by moment.

    The events of a visit are sorted by their `contents`, so the rows' order leaves no trace.

    Returns:
        The events' order; the tied events, in that order; and for each place in the order, whether
        its event has the user and moment of the one before.
    """
    by_part = [] if parts is None else [parts]
    order, keys = stable_order(users, *by_part, *moments), [users, *moments]
    last = keys[-1][order]
    tied = np.flatnonzero(last[:-1] == last[1:])  # Each is equal to the event after it.
    for key in keys[:-1] + by_part * (not options.finds_visits):
        tied = tied[key[order[tied]] == key[order[tied + 1]]]
    is_tied, follows = np.zeros((2, len(order)), bool)
    is_tied[tied] = is_tied[tied + 1] = follows[tied + 1] = True
    places = np.flatnonzero(is_tied)

    lots = [places if options.ties == "file" else -places]
    if options.ties == "shuffle":
        lots = [np.random.default_rng(options.seed).permutation(places)]
    elif options.finds_visits:
        lots = [values[order[places]] for values in (*by_part, *contents)]
    order[places] = order[places[stable_order(np.cumsum(~follows[places]), *lots)]]
    return order, order[places], follows
