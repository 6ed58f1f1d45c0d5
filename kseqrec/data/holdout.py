"""The held-out targets that a model is evaluated on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kseqrec.catalog import Indices
from kseqrec.data.outliers import fair_counts
from kseqrec.data.sorting import count_earlier, stable_order
from kseqrec.ragged import Offsets, offsets_of, ranges, rows_and_positions

if TYPE_CHECKING:
    from kseqrec.data.event_log import EventLog


@dataclass(frozen=True, eq=False)
class Holdout:
    """A set of held-out targets, each a visit that is predicted from its user's earlier visits.

    Its length is the number of those visits. In a log without visits, each is one event.

    Args:
        log: The whole log, which holds both the targets and their histories.
        events: The positions in the log of the events to predict, in ascending order.
        is_open: Whether each history ends with a part of the target's own visit, as a basket that
            is still open. `open_baskets` makes such targets.

    Examples:
        >>> from kseqrec.data import EventLog
        >>> holdout = EventLog.from_histories({"u1": ["a", "b", "c"]}).leave_one_out().test
        >>> holdout.targets, holdout.histories.history("u1")
        (['c'], ['a', 'b'])
    """

    log: EventLog
    events: Offsets
    is_open: bool = False

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def target_ids(self) -> Indices:
        """The items of all `events`, as indices of the log's catalogue."""
        return self.log.item_ids[self.events]

    @property
    def targets(self) -> list[str]:
        """The items of all `events`, as ids."""
        return list(self.log.catalog.decode(self.target_ids))

    @cached_property
    def rows(self) -> Offsets:
        """Which target each of the `events` belongs to."""
        is_first = np.diff(self.log.visit_starts(self.events), prepend=-1) != 0
        return offsets_of(is_first)[1:] - 1

    @cached_property
    def ends(self) -> Offsets:
        """The position in the log at which each target's history ends."""
        firsts = self.events[np.diff(self.rows, prepend=-1) != 0]
        return firsts if self.is_open else self.log.visit_starts(firsts)

    @cached_property
    def user_indices(self) -> Offsets:
        """Each target's user, as a position in the log's `users`."""
        return np.searchsorted(self.log.offsets, self.ends, side="right") - 1

    @property
    def lengths(self) -> Offsets:
        """The number of events in each target's history."""
        return self.ends - self.log.offsets[self.user_indices]

    @property
    def seconds(self) -> Indices:
        """The time at which each target is asked for, as in `EventLog.seconds`."""
        return self.log.seconds[self.ends]

    def without_columns(self) -> Holdout:
        """Return the targets with histories of bare ids: without times, types or other columns."""
        log = self.log.with_columns(times=None)
        bare = log.with_catalog(log.catalog.with_schema((), log.catalog.has_visits))
        return replace(self, log=bare)

    @property
    def histories(self) -> EventLog:
        """A log with a copy of each target's history."""
        return self.log.heads(self.user_indices, self.lengths)

    @cached_property
    def trimmed(self) -> Holdout:
        """The same targets in a log of only their users, which is far smaller for a sample."""
        users, places = np.unique(self.user_indices, return_inverse=True)
        if 2 * len(users) > len(self.log.users):
            return self
        log = self.log.heads(users, self.log.lengths[users])
        shifts = log.offsets[places] - self.log.offsets[self.user_indices]
        return replace(self, log=log, events=self.events + shifts[self.rows])

    @property
    def balanced(self) -> Holdout:
        """The targets, with only a typical number of them for a user who outweighs the others."""
        counts = np.bincount(self.user_indices)
        if np.array_equal(allowed := fair_counts(counts), counts):
            return self
        places = np.arange(len(self)) - offsets_of(counts)[self.user_indices]
        steps = (counts // allowed.clip(min=1))[self.user_indices]
        keep = (places % steps == 0) & (places // steps < allowed[self.user_indices])
        return self.keep_targets(keep[self.rows])

    @property
    def is_new_domain(self) -> NDArray[np.bool_]:
        """Whether each of the `events` is in a domain in which its history has no event."""
        log, domain_ids = self.log, self.log.catalog.domain_ids[self.log.item_ids]
        in_visit = count_earlier(log.visit_starts(np.arange(len(log))), domain_ids)
        return np.asarray((count_earlier(log.user_indices, domain_ids) == in_visit)[self.events])

    def keep_targets(self, keep: NDArray[np.bool_]) -> Holdout:
        """Return only the marked ones of the `events`."""
        return replace(self, events=self.events[keep])

    def skipping_reloads(self) -> Holdout:
        """Return the targets without the events that are reloads."""
        log = self.log.skipping_reloads()
        return replace(self, log=log, events=self.events[log.is_wanted[self.events]])

    def sample(self, limit: int) -> Holdout:
        """Return at most `limit` of the `balanced` targets, the same ones on every call."""
        fair = self.balanced
        return fair.keep_targets(
            (np.random.default_rng(0).permutation(len(fair)) < limit)[fair.rows]
        )

    def open_baskets(self) -> Holdout:
        """Return the job of completing each visit of several items, given a random half of them."""
        sizes = np.bincount(self.rows)
        rows, places = rows_and_positions(sizes)
        # A visit's events are rearranged: those that are given, the targets, and then all others.
        keys = np.full(len(self.log), len(rows))
        keys[self.events] = np.random.default_rng(0).permutation(len(rows))
        spans = ranges(self.ends, self.log.visit_stops(self.ends))
        order = np.arange(len(self.log))
        order[spans] = spans[stable_order(self.log.visit_starts(spans), keys[spans])]
        log = replace(self.log, histories=self.log.histories.take(order, self.log.lengths))
        return Holdout(log, (self.ends[rows] + places)[2 * places >= sizes[rows]], is_open=True)
