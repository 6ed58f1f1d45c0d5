"""Who took which item when, as one history for each user."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from kseqrec.batches import MAX_LENGTH
from kseqrec.catalog import FIRST_ITEM_ID, PADDING_ID, Catalog, Indices
from kseqrec.data.packing import pack
from kseqrec.data.ragged import Offsets, offsets_of, owners_and_places

if TYPE_CHECKING:
    import tensorflow as tf

    from kseqrec.data.splits import Split
    from kseqrec.data.times import Moment
    from kseqrec.layers import SequenceAugmenter


@dataclass(frozen=True, eq=False, repr=False)
class EventLog:
    """Users' histories, oldest event first. `read_events` makes one.

    Attributes:
        catalog: The items, and the meaning of `item_ids`.
        users: The users' ids.
        offsets: User `u` owns the events from `offsets[u]` up to `offsets[u + 1]`.
        item_ids: Each event's item, as an index of the catalogue.
        times: Each event's time, as a number or a datetime; None where only the order is known.

    Example:
        >>> log = EventLog.from_histories({"u1": ["a", "b", "c", "d", "e"]})
        >>> log.leave_one_out().train.history("u1")
        ['a', 'b', 'c']
    """

    catalog: Catalog
    users: NDArray[np.object_]
    offsets: Offsets
    item_ids: Indices
    times: NDArray[Any] | None = None

    @classmethod
    def from_histories(
        cls, histories: Mapping[Any, Iterable[object]], catalog: Catalog | None = None
    ) -> Self:
        """Make a log from each user's items, oldest first. Items outside `catalog` are skipped."""
        lists = [list(history) for history in histories.values()]
        items = [item for history in lists for item in history]
        catalog = catalog or Catalog(items)
        users = np.fromiter(histories, object, len(lists))
        log = cls(catalog, users, offsets_of([*map(len, lists)]), catalog.encode(items))
        return log.keep_events(log.item_ids != PADDING_ID)

    def __len__(self) -> int:
        return len(self.item_ids)

    def __repr__(self) -> str:
        return f"EventLog({len(self):,} events, {len(self.users):,} users, {self.catalog})"

    @property
    def lengths(self) -> Offsets:
        """How many events each user has."""
        return np.diff(self.offsets)

    @property
    def item_counts(self) -> Offsets:
        """How many events each of `catalog.items` has."""
        return np.bincount(self.item_ids, minlength=self.catalog.num_tokens)[FIRST_ITEM_ID:]

    @property
    def repeat_rate(self) -> float:
        """The share of events whose user had taken that item before."""
        owners, _ = owners_and_places(self.lengths)
        return 1 - len(np.unique(owners * self.catalog.num_tokens + self.item_ids)) / len(self)

    def history(self, user: object) -> list[str]:
        """Return one user's items, oldest first."""
        found = np.flatnonzero(self.users.astype(str) == str(user))
        if not len(found):
            raise KeyError(f"The log has no user {user!r}.")
        start, end = self.offsets[found[0] : found[0] + 2]
        return list(self.catalog.decode(self.item_ids[start:end]))

    def leave_one_out(self) -> "Split":
        """Hold out each user's last event for testing, and the one before for validation.

        A target needs a history, so a user's first event always stays in training.
        """
        return self.leave_last(1)

    def leave_last(self, count: int) -> "Split":
        """Hold out each user's last `count` events for testing, and as many for validation.

        Each is a target, ranked from all events before it, so a log of few users still gives
        steady figures. Neither part takes more than a tenth of a history, or else one event.
        Memory grows with `count`, as each target has its own copy of the history.
        """
        from kseqrec.data.splits import leave_last

        return leave_last(self, count)

    def split_at(self, test_from: "Moment", validation_from: "Moment | None" = None) -> "Split":
        """Split all users at the same times, and train only on what came before both.

        A target is a user's first event from a cut-off on. Users with no event before the
        cut-off have no history to rank from, and get none.

        Args:
            test_from: A date such as "2024-06-01", or a number in the log's own unit.
            validation_from: By default, where the last tenth of the earlier events starts.
        """
        from kseqrec.data.splits import split_at

        return split_at(self, test_from, validation_from)

    def with_catalog(self, catalog: Catalog) -> Self:
        """Index the log by another catalogue, by id. Events of items that it lacks are skipped."""
        if catalog.fingerprint == self.catalog.fingerprint:
            return replace(self, catalog=catalog)
        item_ids = catalog.translate(self.item_ids, self.catalog)
        return replace(self, catalog=catalog, item_ids=item_ids).keep_events(item_ids != PADDING_ID)

    def in_domain(self, domain: str) -> Self:
        """Return one domain's events, with a catalogue of its items alone."""
        return self.with_catalog(self.catalog.select(self.catalog.items_in(domain)))

    def keep_events(self, keep: NDArray[np.bool_]) -> Self:
        """Return the log with only the marked events. All users stay."""
        return replace(self._take(keep), offsets=offsets_of(keep)[self.offsets])

    def heads(self, users: Offsets, lengths: Offsets) -> Self:
        """Return the log of the users at the given positions, each with their first events."""
        owners, places = owners_and_places(lengths)
        events = self._take(self.offsets[users][owners] + places)
        return replace(events, users=self.users[users], offsets=offsets_of(lengths))

    def to_dataset(
        self,
        batch_size: int = 32,
        max_length: int = MAX_LENGTH,
        shuffle: bool = True,
        seed: int | None = None,
        augment: "SequenceAugmenter | None" = None,
        packed: bool = True,
    ) -> "tf.data.Dataset":
        """Return batches of packed rows for `model.fit`, in the format of `kseqrec.batches`.

        Args:
            batch_size: Rows in a batch. A row holds up to `max_length` events of several users.
            max_length: The width of a row; the same as the model's `max_length`.
            shuffle: Whether each epoch takes the rows in a new order.
            seed: Fixes those orders. `keras.utils.set_random_seed` does too.
            augment: Replaces each history by a new view in every epoch, on the CPU.
            packed: False gives each history a row of its own, padded on the right, for an
                encoder that cannot keep segments apart, such as a GRU.
        """
        from kseqrec.data.pipeline import batch_rows  # Loads TensorFlow.

        if batch_size < 1 or max_length < 1:
            raise ValueError(f"{batch_size=} and {max_length=} must both be at least 1.")
        if self.lengths.max(initial=0) < 2:
            raise ValueError("No user has two training events, so there is no next item to learn.")
        rows = pack(self.item_ids, self.offsets, max_length, packed)
        dataset = batch_rows(rows, self.catalog, batch_size, shuffle, seed)
        return dataset if augment is None else dataset.map(augment.augment)

    def _take(self, events: NDArray[Any]) -> Self:
        times = None if self.times is None else self.times[events]
        return replace(self, item_ids=self.item_ids[events], times=times)
