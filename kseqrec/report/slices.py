"""Groups of test targets, which show where a model is strong and where it is weak."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kseqrec.catalog import FIRST_ITEM_ID
from kseqrec.data import EventLog, Holdout

Groups = dict[str, NDArray[np.bool_]]

_LENGTH_BOUNDS = (1, 2, 5, 10, 20, 50, 200)


def slices_of(test: Holdout, train: EventLog) -> dict[str, Groups]:
    """Return each way to group the targets, with a mask of each group's events."""
    log = test.log
    is_repeat = log.is_repeat[test.events]
    slices = {
        "history_length": _by_length(test),
        "item_popularity": _by_popularity(test, train),
        "repeats": {"New to the user": ~is_repeat, "Taken before": is_repeat},
    }
    if log.times is not None:
        is_tie = log.times[test.events] == log.times[test.ends - 1][test.rows]
        slices["equal_times"] = {"Later than the event before": ~is_tie, "At the same time": is_tie}
    return slices


def _by_length(test: Holdout) -> Groups:
    lengths, last = test.lengths[test.rows], _LENGTH_BOUNDS[-1]
    groups = {
        "1 event" if high == 2 else f"{low} to {high - 1}": (low <= lengths) & (lengths < high)
        for low, high in pairwise(_LENGTH_BOUNDS)
    }
    return {**groups, f"{last} or more": lengths >= last}


def _by_popularity(test: Holdout, train: EventLog) -> Groups:
    """Rare, middling and popular items each hold about a third of the training events."""
    ordered = np.sort(train.item_counts)
    shares = np.cumsum(ordered) / ordered.sum()
    low, high = (int(ordered[np.searchsorted(shares, third / 3)]) for third in (1, 2))
    counts = train.item_counts[test.target_ids - FIRST_ITEM_ID]
    return {
        "No training event": counts == 0,
        f"Rare: up to {low:,}": (counts > 0) & (counts <= low),
        f"Middling: up to {high:,}": (low < counts) & (counts <= high),
        f"Popular: over {high:,}": counts > high,
    }
