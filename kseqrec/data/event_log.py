"""The event log: users' interactions with items, as one history for each user."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from kseqrec import limits
from kseqrec.batches import BATCH_POSITIONS, MAX_LENGTH
from kseqrec.catalog import FIRST_ITEM_ID, PADDING_ID, Catalog, Indices
from kseqrec.data.outliers import is_ordinary
from kseqrec.data.reloads import find_reloads
from kseqrec.data.rows import row_width, rows_of
from kseqrec.data.sorting import count_earlier
from kseqrec.data.splits import Split, leave_last, split_at
from kseqrec.data.times import Moment
from kseqrec.histories import Histories
from kseqrec.ids import as_id, as_visits
from kseqrec.options import ReadOptions
from kseqrec.ragged import Offsets, offsets_of, ranges
from kseqrec.schema import Schema, as_seconds

if TYPE_CHECKING:
    import tensorflow as tf

    from kseqrec.layers import SequenceAugmenter

_OPTIONAL_COLUMNS = ("times", "visit_ids", "is_positive", "is_reload")


@dataclass(frozen=True)
class Origin:
    """How a log was read.

    Attributes:
        options: The options that it was read with.
        attributes: The columns of the items table that were asked for, if any.
        num_rows: How many rows there were, apart from headers.
        removed: How many of them each reason removed. All others became events.
        type_counts: How many events each event type has.
        columns: For "events" and "items", what each column is used for; "" if for nothing.
        copies: How many events repeat another's user, item, time and type.
        notes: What the reader warned of.
        lacks_order: Whether ties leave almost nothing to predict, and no option explains them.
        has_whole_table: Whether there is an items table, and the catalogue has all its items.
    """

    options: ReadOptions
    attributes: list[str] | None
    num_rows: int
    removed: dict[str, int]
    type_counts: dict[str, int]
    columns: dict[str, dict[str, str]]
    copies: int
    notes: list[str]
    lacks_order: bool = False
    has_whole_table: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class EventLog:
    """A log of interactions, held as one history for each user, oldest event first.

    Events that have no order among themselves, such as the lines of a basket, form a visit. They
    are held sorted by item, and are predicted together from the visits before.

    `read_events` and `EventLog.from_histories` create one.

    Args:
        catalog: The catalogue that `item_ids` index into.
        users: The users' ids.
        histories: The users' histories. Their columns are `item_ids`; `times`, `visit_ids`,
            `is_positive` and `is_reload` where the log has them; and one for each other column of
            `catalog.schema`.
        origin: The options and row counts from `read_events`, if it created the log.

    Examples:
        >>> log = EventLog.from_histories({"u1": ["a", "b", "c", "d", "e"]})
        >>> log.leave_one_out().train.history("u1")
        ['a', 'b', 'c']
    """

    catalog: Catalog
    users: NDArray[np.object_]
    histories: Histories
    origin: Origin | None = None

    @classmethod
    def from_histories(
        cls, histories: Mapping[Any, Iterable[object]], catalog: Catalog | None = None
    ) -> Self:
        """Make a log from each user's items, oldest first. Items outside `catalog` are skipped.

        A list within a history is a visit, as in `[["tea", "jam"], ["oil"]]`.
        """
        lists = [as_visits(history) for _, history in histories.items()]
        return cls.from_lists(list(histories.keys()), lists, catalog)

    @classmethod
    def from_lists(
        cls, users: list[Any], lists: list[list[list[str]]], catalog: Catalog | None
    ) -> Self:
        """Make a log from parallel lists of users and of their visits. A user may repeat."""
        visits = [sorted(visit) for history in lists for visit in history]
        items = [item for visit in visits for item in visit]
        visit_ids = np.repeat(np.arange(len(visits), dtype=np.int32), [*map(len, visits)])
        num_joined = len(items) - sum(map(bool, visits))
        catalog = catalog or Catalog(items, has_visits=are_visits_common(num_joined, len(items)))
        columns = {c.name: np.full(len(items), c.missing, c.dtype) for c in _stored(catalog)}
        columns |= {"visit_ids": visit_ids} if num_joined else {}
        lengths = np.array([sum(map(len, history)) for history in lists], np.int64)
        histories = Histories({"item_ids": catalog.encode(items), **columns}, lengths)
        log = cls(catalog, np.fromiter(users, object, len(users)), histories)
        log.check_lengths()
        return log.keep_events(log.item_ids != PADDING_ID)

    def __len__(self) -> int:
        return len(self.item_ids)

    def __repr__(self) -> str:
        return f"EventLog({len(self):,} events, {len(self.users):,} users, {self.catalog})"

    @property
    def lengths(self) -> Offsets:
        """The number of events of each user."""
        lengths: Offsets = self.histories.lengths
        return lengths

    @cached_property
    def offsets(self) -> Offsets:
        """The histories' bounds: user `u` has the events from `offsets[u]` to `offsets[u + 1]`."""
        return offsets_of(self.lengths)

    @property
    def item_ids(self) -> Indices:
        """Each event's item, as an index of the catalogue."""
        item_ids: Indices = self.histories.item_ids
        return item_ids

    @property
    def times(self) -> NDArray[Any] | None:
        """Each event's time, as a datetime or a number; None where only the order is known."""
        return self.histories.columns.get("times")

    @property
    def seconds(self) -> Indices:
        """Each event's time as a model reads it; zeros for a log without dates."""
        if self.times is None or not self.has_dates:
            return np.zeros(len(self), np.int32)
        return as_seconds(self.times)

    def columns_for(self, schema: Schema) -> dict[str, NDArray[Any]]:
        """Return the events' values in these columns of the catalogue's schema."""
        return {
            c.name: self.seconds if c.is_time else self.histories.columns[c.name] for c in schema
        }

    @property
    def visit_ids(self) -> Indices | None:
        """A number that the events of one visit share; None if each event is a visit."""
        return self.histories.columns.get("visit_ids")

    @cached_property
    def visit_offsets(self) -> Offsets:
        """Where each visit starts, then where the last one ends."""
        if self.visit_ids is None:
            return np.arange(len(self) + 1)
        is_start = np.ones(len(self) + 1, bool)
        is_start[1:-1] = self.visit_ids[1:] != self.visit_ids[:-1]
        is_start[self.offsets] = True
        return np.flatnonzero(is_start)

    def visit_starts(self, events: Offsets) -> Offsets:
        """Return the position of the first event in each of these events' visits."""
        if self.visit_ids is None:
            return events
        return self.visit_offsets[np.searchsorted(self.visit_offsets, events, "right") - 1]

    def visit_stops(self, events: Offsets) -> Offsets:
        """Return the position after the last event in each of these events' visits."""
        if self.visit_ids is None:
            return events + 1
        return self.visit_offsets[np.searchsorted(self.visit_offsets, events, "right")]

    @property
    def is_positive(self) -> NDArray[np.bool_] | None:
        """Whether an event is one to predict; None if all are.

        The others are events of other types, and exact copies of an earlier event. They are history
        only: never a target, and never counted as seen or as a repeat.
        """
        return self.histories.columns.get("is_positive")

    @property
    def predicts_types(self) -> bool:
        """Whether only some event types are targets, as after `predict=`."""
        has_choice = self.origin is None or self.origin.options.predict
        return self.is_positive is not None and bool(has_choice)

    @property
    def user_indices(self) -> Offsets:
        """Each event's user, as a position in `users`."""
        return np.repeat(np.arange(len(self.users)), self.lengths)

    @property
    def has_dates(self) -> bool:
        """Whether the times are dates, and so are comparable between users."""
        return self.times is not None and self.times.dtype.kind == "M"

    @property
    def positive_ids(self) -> Indices:
        """The `item_ids`, with padding in place of the events that are not positive."""
        return self.item_ids if self.is_positive is None else self.item_ids * self.is_positive

    @property
    def is_wanted(self) -> NDArray[np.bool_]:
        """Whether an event is positive, and not a reload that `skipping_reloads` has marked."""
        is_reload = self.histories.columns.get("is_reload", np.False_)
        return np.asarray((self.positive_ids != PADDING_ID) & ~is_reload)

    @property
    def is_predictable(self) -> NDArray[np.bool_]:
        """Whether an event can be a target: it is wanted, and not in its user's first visit."""
        marks, starts = self.is_wanted, self.offsets[:-1][self.lengths > 0]
        marks[ranges(starts, self.visit_stops(starts))] = False
        return marks

    @property
    def item_counts(self) -> Offsets:
        """The number of positive events of each item in `catalog.items`."""
        return np.bincount(self.positive_ids, minlength=self.catalog.num_tokens)[FIRST_ITEM_ID:]

    @cached_property
    def is_repeat(self) -> NDArray[np.bool_]:
        """Whether an event's user had interacted with its item before."""
        taken = self.positive_ids
        repeats = count_earlier(self.user_indices * self.catalog.num_tokens + taken) > 0
        return np.asarray(repeats & (taken != PADDING_ID))

    @property
    def repeat_rate(self) -> float:
        """The share of wanted events that repeat an item. Crawlers and the like do not count."""
        counted = self.is_wanted & is_ordinary(self.lengths)
        return float(np.sum(self.is_repeat & counted) / max(counted.sum(), 1))

    def after_all(self, marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return whether an event's visit comes after all marked events of its user."""
        before = offsets_of(marks)
        totals = np.repeat(before[self.offsets[1:]], self.lengths)
        return np.asarray(before[self.visit_starts(np.arange(len(self)))] == totals)

    def skipping_reloads(self) -> Self:
        """Return the log in which the same item again within minutes is history, but no target."""
        if "is_reload" in self.histories.columns or not (marks := find_reloads(self)).any():
            return self
        return self.with_columns(is_reload=marks)

    def history(self, user: object) -> list[str]:
        """Return one user's items, oldest first."""
        found = np.flatnonzero(self.users == as_id(user))
        if not len(found):  # `from_histories` keeps its users as they were given.
            found = np.flatnonzero([as_id(own) == as_id(user) for own in self.users])
        if not len(found):
            raise KeyError(f"The log has no user {user!r}.")
        start, end = self.offsets[found[0] : found[0] + 2]
        return list(self.catalog.decode(self.item_ids[start:end]))

    def leave_one_out(self) -> Split:
        """Hold out each user's last visit for testing, and the one before for validation.

        A target needs a history, so a user's first visit always stays in training.
        """
        return self.leave_last(1)

    def leave_last(self, count: int) -> Split:
        """Hold out each user's last `count` visits for testing, and as many for validation.

        Each is a target, ranked from all visits before it, so a log of few users still gives
        stable metrics. Each part gets at most a tenth of a history, or one visit of a short one.
        """
        return leave_last(self, count)

    def split_at(self, test_from: Moment, validation_from: Moment | None = None) -> Split:
        """Split all users at the same times, and train only on what came before both.

        Each later visit is a target, ranked from all its user's visits before it. A user's first
        visit has no history to rank from, so it is never a target.

        Args:
            test_from: A date such as "2024-06-01", or a number in the log's own unit.
            validation_from: By default, where the last tenth of the earlier events starts.
        """
        return split_at(self, test_from, validation_from)

    def with_catalog(self, catalog: Catalog) -> Self:
        """Re-index the log by another catalogue, skipping the events of items that it lacks."""
        if catalog is self.catalog:
            return self
        if catalog.fingerprint == self.catalog.fingerprint:
            return replace(self, catalog=catalog)
        columns = {name: self.histories.columns.get(name) for name in _OPTIONAL_COLUMNS}
        columns["item_ids"] = item_ids = catalog.translate(self.item_ids, self.catalog)
        own = {column.name: column for column in self.catalog.schema}
        for column in _stored(catalog):
            name = column.name
            columns[name] = (
                column.translate(self.histories.columns[name], own[name])
                if name in own
                else np.full(len(self), column.missing, column.dtype)
            )
        log = replace(self, catalog=catalog, histories=Histories({}, self.lengths))
        return log.with_columns(**columns).keep_events(item_ids != PADDING_ID)

    def with_columns(self, **columns: NDArray[Any] | None) -> Self:
        """Return the log with some columns replaced. None removes a column."""
        kept = {n: v for n, v in (self.histories.columns | columns).items() if v is not None}
        return replace(self, histories=Histories(kept, self.lengths))

    def in_domain(self, domain: str) -> Self:
        """Return one domain's events, with a catalogue of its items alone."""
        return self.with_catalog(self.catalog.select(self.catalog.items_in(domain)))

    def keep_events(self, keep: NDArray[np.bool_]) -> Self:
        """Return the log with only the marked events. All users stay."""
        lengths = np.diff(offsets_of(keep)[self.offsets])
        return replace(self, histories=self.histories.take(keep, lengths))

    def without_users(self, users: list[str]) -> Self:
        """Return the log without these users, and without the items that only they have used."""
        dropped = set(users)
        kept = np.flatnonzero([as_id(user) not in dropped for user in self.users] if users else [])
        if not users or len(kept) == len(self.users):
            return self
        log = self.heads(kept, self.lengths[kept])
        only_theirs = self.catalog.decode(np.setdiff1d(self.item_ids, log.item_ids))
        return log.with_catalog(self.catalog.select(set(self.catalog.items) - set(only_theirs)))

    def heads(self, users: Offsets, lengths: Offsets) -> Self:
        """Return the log of the users at these positions, with their first `lengths` events."""
        starts = self.offsets[users]
        histories = self.histories.take(ranges(starts, starts + lengths), lengths)
        return replace(self, users=self.users[users], histories=histories)

    def to_dataset(
        self,
        batch_size: int | None = None,
        max_length: int = MAX_LENGTH,
        shuffle: bool = True,
        seed: int | None = None,
        augment: "SequenceAugmenter | None" = None,
        packed: bool = True,
    ) -> "tf.data.Dataset":
        """Return batches of packed rows for `model.fit`, in the format of `kseqrec.batches`.

        Args:
            batch_size: Rows in a batch, for all replicas together. A row holds up to `max_length`
                visits of several users. By default 32, or fewer if rows have over 50 events.
            max_length: The visits in a row; the same as the model's `max_length`.
            shuffle: Whether each epoch yields the rows in a new order.
            seed: The seed for shuffling. `keras.utils.set_random_seed` also sets it.
            augment: Replaces each history by a new augmented view in every epoch, on the CPU.
            packed: False gives each history a row of its own, padded on the right, for an
                encoder that cannot keep segments apart, such as a GRU.
        """
        if batch_size is None:
            width = max(row_width(self, max_length, packed), MAX_LENGTH)
            batch_size = max(BATCH_POSITIONS // width, 1)
        limits.WINDOW.check(max_length, "The window of `max_length=`")
        if batch_size < 1 or max_length < 1:
            raise ValueError(f"{batch_size=} and {max_length=} must both be at least 1.")
        self.require_targets()
        from kseqrec.data.pipeline import batch_rows  # Loads TensorFlow.

        dataset = batch_rows(
            rows_of(self, max_length, packed), self.catalog, batch_size, shuffle, seed
        )
        return dataset if augment is None else dataset.map(augment.augment)

    def check_lengths(self) -> None:
        """Raise an error if a history is longer than the limit."""
        if len(self.users):
            user = self.lengths.argmax()
            limits.HISTORY.check(int(self.lengths[user]), f"The user {self.users[user]!r}")

    def require_targets(self) -> None:
        """Raise an error if the log has no next item to learn from."""
        if self.origin is not None and self.origin.lacks_order:
            raise ValueError(
                "Events of one user and time count as one visit, and almost no user has a second, "
                "so there is almost nothing to predict. If the rows' order is real, as with clicks "
                "that have only a date, say so with `ties='file'`, or with `ties='reverse'` if the "
                "newest comes first. If they are baskets, confirm that with `ties='visit'`."
            )
        if self.is_predictable.any():
            return
        if self.with_columns(is_reload=None).is_predictable.any():
            raise ValueError(
                "Each later event only reloads an item, so there is no next item to learn. To "
                "predict reloads too, pass `exclude_seen=False`."
            )
        if self.predicts_types:
            raise ValueError(
                "No training event of a type to predict follows another event of its user, "
                "so there is no next item to learn. Name more types in `predict=`."
            )
        unit, ties = "events", ""
        if self.visit_ids is not None:
            unit = "visits"
            ties = (
                " If the rows of a visit have a real order, pass `ties='file'` or `ties='reverse'`."
            )
        raise ValueError(
            f"No user has two training {unit}, so there is no next item to learn. Check that "
            f"the user column names people rather than rows.{ties}"
        )


def _stored(catalog: Catalog) -> Schema:
    """Return the schema without the time, which is derived from the log's own `times`."""
    return tuple(column for column in catalog.schema if not column.is_time)


def are_visits_common(num_joined: int, num_events: int) -> bool:
    """Return whether enough events join another in a visit for a model to read visits."""
    return bool(num_joined >= max(0.02 * num_events, 1))
