"""Rows of unequal length, held as one flat array and the offsets at which rows start."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Offsets = NDArray[np.int64]


def offsets_of(lengths: ArrayLike) -> Offsets:
    """Return where each row starts, then where the last one ends.

    >>> offsets_of([2, 0, 1]).tolist()
    [0, 2, 2, 3]
    """
    return np.pad(np.cumsum(lengths, dtype=np.int64), (1, 0))


def rows_and_positions(lengths: NDArray[np.integer]) -> tuple[Offsets, Offsets]:
    """Return each element's row, and its place in that row.

    >>> [part.tolist() for part in rows_and_positions(np.array([2, 0, 1]))]
    [[0, 0, 2], [0, 1, 0]]
    """
    row_ids = np.repeat(np.arange(len(lengths)), lengths)
    return row_ids, np.arange(len(row_ids)) - offsets_of(lengths)[row_ids]


def ranges(starts: Offsets, stops: Offsets) -> Offsets:
    """Return the numbers from each start up to its stop, concatenated.

    >>> ranges(np.array([7, 2]), np.array([9, 3])).tolist()
    [7, 8, 2]
    """
    row_ids, places = rows_and_positions(stops - starts)
    return starts[row_ids] + places
