"""Users with so many events that they alone would decide a metric or a default, as crawlers do."""

import numpy as np
from numpy.typing import NDArray

from kseqrec.ragged import Offsets

_SHARE, _TIMES_MEDIAN = 0.02, 50


def fair_counts(counts: Offsets) -> Offsets:
    """Return the users' counts, with the median in place of each that outweighs the others.

    That is a count of over 2% of the total and over 50 times the median.

    >>> fair_counts(np.array([3, 0, 2, 4, 900])).tolist()
    [3, 0, 2, 4, 3]
    """
    median = int(np.median(counts[counts > 0])) if counts.any() else 0
    while (is_outlier := counts > max(_SHARE * counts.sum(), _TIMES_MEDIAN * median)).any():
        counts = np.where(is_outlier, median, counts)
    return counts


def is_ordinary(lengths: Offsets) -> NDArray[np.bool_]:
    """Given the lengths of all histories, mark the events of the users who are no outliers."""
    return np.repeat(fair_counts(lengths) == lengths, lengths)
