"""A record of the events that a model has learned from, by which it knows them again."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kseqrec.data.event_log import EventLog
from kseqrec.data.sorting import count_earlier

Keys = NDArray[np.integer]  # Unsigned, of 64 bits.

_TIME_BITS = 20
_BLOCK = 2**20
_ZONES = 14 * 3_600_000  # No time zone is further ahead of UTC, in milliseconds.


@dataclass(frozen=True, eq=False)
class LearnedEvents:
    """Eight bytes for each event: a hash of its user and item, then one of its time.

    Attributes:
        keys: Those hashes, sorted.
        latest: The last event's time, as `_numbers` gives it; None for a log without times.
    """

    keys: Keys
    latest: float | None

    @classmethod
    def of(cls, log: EventLog) -> Self:
        """Record all of a log's events."""
        (keys := _keys_of(log)).sort()
        return cls(keys, None if log.times is None else float(_numbers(log.times.max())))

    def union(self, other: Self) -> Self:
        """Record the events of both. One that both have counts once."""
        keys = np.concatenate([self.keys, other.keys[~_matches(other.keys, self.keys)]])
        if self.latest is None or other.latest is None:
            return type(self)(np.sort(keys), None)
        return type(self)(np.sort(keys), max(self.latest, other.latest))

    def among(self, log: EventLog) -> NDArray[np.bool_]:
        """Mark the log's events that are on record, whatever its format, order or extent."""
        keys, times = _keys_of(log), _times_of(log)
        same_pair = _matches(keys >> _TIME_BITS, self.keys >> _TIME_BITS)
        if times is None or self.latest is None:
            return same_pair
        same_event = _matches(keys, self.keys)
        # If pairs from the learned period match where times do not, the times are spelled
        # otherwise: in another zone, say, or cut to days. Then only the pairs can tell.
        is_respelled = same_pair & ~same_event & (times <= self.latest + _ZONES * log.has_dates)
        return same_event | (same_pair if is_respelled.sum() > same_event.sum() else is_respelled)

    def in_period(self, log: EventLog) -> NDArray[np.bool_]:
        """Mark the log's events that are dated no later than the last on record."""
        if self.latest is None or (times := _times_of(log)) is None or not log.has_dates:
            return np.zeros(len(log), bool)
        return times <= self.latest


def _matches(keys: Keys, recorded: Keys) -> NDArray[np.bool_]:
    """A key that was recorded n times matches its first n occurrences."""
    distinct, places = np.unique(keys, return_inverse=True)
    counts = np.searchsorted(recorded, distinct, "right") - np.searchsorted(recorded, distinct)
    return np.asarray(count_earlier(places) < counts[places])


def _times_of(log: EventLog) -> NDArray[np.float64] | None:
    return None if log.times is None else _numbers(log.times)


def _numbers(times: Any) -> Any:
    """Return numbers that do not depend on a date's unit: its milliseconds."""
    if times.dtype.kind == "M":
        # Rounded, since seconds held as floats are a hair off.
        return np.round(times.astype("datetime64[us]").astype(np.int64) / 1000)
    return times.astype(np.float64)


def _keys_of(log: EventLog) -> Keys:
    keys = np.repeat(_hashes(log.users, b"user"), log.lengths)
    items = _hashes(log.catalog.decode(np.arange(log.catalog.num_tokens, dtype=np.int32)), b"item")
    for block in (slice(start, start + _BLOCK) for start in range(0, len(log), _BLOCK)):
        keys[block] = (keys[block] ^ items[log.item_ids[block]]) << _TIME_BITS
        if log.times is not None:
            bits = _numbers(log.times[block]).view(np.uint64)
            keys[block] |= (bits * 0x9E3779B97F4A7C15) >> (64 - _TIME_BITS)
    return keys


def _hashes(ids: Iterable[object], role: bytes) -> Keys:
    digests = (hashlib.blake2b(str(one).encode(), digest_size=8, person=role) for one in ids)
    return np.frombuffer(b"".join(digest.digest() for digest in digests), "<u8")
