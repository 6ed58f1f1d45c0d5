"""Histories as columns: the one form that events have from the log to the export."""

from typing import Any, NamedTuple

import numpy as np

Values = Any  # A NumPy array, or a tensor of any backend.

# Ranking scores from this many of a history's newest events, so its cost stops growing there.
HORIZON = 2048


class Histories(NamedTuple):
    """Several histories that lie end to end, each with its oldest event first.

    An event is a row across the columns, so whatever picks or moves events does so with `take`.

    Attributes:
        columns: One value for each event, by column name. "item_ids" is always among them.
            Neighbours with equal "visit_ids" are one visit. Without that column, each event is.
        lengths: How many events each history has.

    Examples:
        >>> columns = {"item_ids": np.array([5, 6, 7]), "device": np.array([1, 2, 1])}
        >>> last = Histories(columns, np.array([2, 1])).take(np.array([1, 2]), np.array([1, 1]))
        >>> last.item_ids.tolist(), last.columns["device"].tolist()
        ([6, 7], [2, 1])
    """

    columns: dict[str, Values]
    lengths: Values

    @property
    def item_ids(self) -> Values:
        """Each event's item, as an index of the catalogue."""
        return self.columns["item_ids"]

    def take(self, indices: Values, lengths: Values) -> "Histories":
        """Return the events at these indices, as histories of the given lengths."""
        if isinstance(indices, np.ndarray):
            return Histories({name: own[indices] for name, own in self.columns.items()}, lengths)
        from keras import ops  # Whoever holds a tensor has loaded Keras already.

        columns = {name: ops.take(own, indices, axis=0) for name, own in self.columns.items()}
        return Histories(columns, lengths)
