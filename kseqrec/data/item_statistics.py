"""What a log says about each item, whoever asks: its age, its trend, and how it is taken again."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from kseqrec.data.event_log import EventLog
from kseqrec.data.reloads import repeats_in

NUM_STATISTICS = 11

_ITERATIONS, _USERS = 8, 2**18
_HALF_LIVES = (0.002, 0.05)  # As shares of the log's events.
# Logs are often cut to items of 5 events, so a lower count would betray held-out ones.
_LEAST_COUNT = 5


def item_terms(log: EventLog) -> NDArray[np.float64]:
    """Return each index's popularity, and its trend with a half-life of 1% of the events."""
    wanted_ids, size = log.item_ids * log.is_wanted, log.catalog.num_tokens
    trend = np.bincount(wanted_ids, 0.5 ** (_later_shares(log) / 0.01) * log.has_dates, size)
    return np.log1p(np.stack([np.bincount(wanted_ids, minlength=size), trend], axis=1))


def item_statistics(log: EventLog) -> NDArray[np.float64]:
    """Return (indices, `NUM_STATISTICS`) values. An item without events has only zeros."""
    size, is_wanted = log.catalog.num_tokens, log.is_wanted

    def total(weights: NDArray[np.generic]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(log.item_ids, weights.astype(float), size), float)

    events, wanted = np.bincount(log.item_ids, minlength=size), total(is_wanted)
    later = _later_shares(log)
    np.maximum.at(oldest := np.zeros(size), log.item_ids, later)
    np.minimum.at(newest := np.ones(size), log.item_ids, later)
    before, again = (events[is_wanted[pairs[1]]] for pairs in [repeats_in(log)] for events in pairs)
    repeats = np.bincount(log.item_ids[again], minlength=size)

    def usual(gaps: NDArray[np.number]) -> NDArray[np.float64]:
        sizes = np.log1p(gaps)
        prior = sizes.sum() / max(len(sizes), 1)
        return np.asarray((np.bincount(log.item_ids[again], sizes, size) + prior) / (repeats + 1))

    visits = np.repeat(np.arange(len(log.visit_offsets) - 1), np.diff(log.visit_offsets))
    seconds = log.seconds.astype(np.int64)
    table = [
        np.ones(size),
        np.log(events.clip(min=_LEAST_COUNT)),
        np.log((wanted + 3 * is_wanted.mean() + 1e-3) / (events + 3)),
        *(np.log1p(total(0.5 ** (later / life)) * log.has_dates) for life in _HALF_LIVES),
        np.log(oldest + 1e-3),
        np.log(newest + 1e-3),
        (repeats + 3 * len(again) / max(is_wanted.sum(), 1)) / (wanted + 3),
        np.log1p(repeats),
        usual(visits[again] - visits[before]),
        usual(np.abs(seconds[again] - seconds[before])),
    ]
    return np.asarray(np.stack(table, axis=1) * (events > 0)[:, None])


def audience_vectors(log: EventLog, dim: int) -> NDArray[np.float32]:
    """Return (indices, dim) vectors whose products say how much two items' users have in common.

    They are the leading singular vectors of who took what, scaled to a mean squared length of 1.
    """
    size, counts = log.catalog.num_tokens, np.bincount(log.item_ids)
    weights = (
        np.repeat(log.lengths.clip(min=1) ** -0.25, log.lengths)
        * (counts + 2.0)[log.item_ids] ** -0.5
    )
    taken = sparse.csr_array(
        (weights.astype(np.float32), log.item_ids, log.offsets), (len(log.users), size)
    )
    blocks = [taken[start : start + _USERS] for start in range(0, len(log.users), _USERS)]
    products = np.random.default_rng(0).standard_normal((size, dim), np.float32)
    for _ in range(_ITERATIONS):
        basis = linalg.qr(products, mode="economic", overwrite_a=True, check_finite=False)[0]
        products = sum((block.T @ (block @ basis) for block in blocks), 0 * basis)
    squares, rotation = np.linalg.eigh(basis.T @ products)
    vectors = products @ (rotation * (squares.clip(min=0) + 1e-3) ** -0.5)
    return np.asarray(vectors / np.sqrt(np.sum(vectors**2) / size + 1e-9), np.float32)


def _later_shares(log: EventLog) -> NDArray[np.float64]:
    """Return the share of all events that came later than each; zeros for a log without dates."""
    if log.times is None or not log.has_dates:
        return np.zeros(len(log))
    _, moments, sizes = np.unique(log.times, return_inverse=True, return_counts=True)
    return np.asarray((1 - np.cumsum(sizes) / len(log))[moments])
