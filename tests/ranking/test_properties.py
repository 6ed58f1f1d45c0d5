"""Ranking against a plain sort, and its metrics against ranx."""

import os
import tracemalloc
import warnings
from unittest import mock

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kseqrec
from kseqrec.data import EventLog, Holdout
from kseqrec.ranking import Popularity, blocks, pool
from kseqrec.ranking.ranker import Ranker

ITEMS = [f"{number:02}" for number in range(40)]
SOME_ITEMS = st.lists(st.sampled_from(ITEMS), max_size=30)


class WholeNumbers:
    """Scores are small whole numbers, so they are exact, and many are equal."""

    catalog, max_length = kseqrec.Catalog(ITEMS), 3

    def __init__(self):
        self.backbone = self
        self.table = np.random.default_rng(0).integers(-2, 3, (42, 2)).astype("float32")
        self.popularity = np.pad(np.arange(40) % 4, (2, 0)).astype("float32")

    def __call__(self, item_ids):
        return keras.ops.cumsum(
            keras.ops.take(self.table * (np.arange(42) > 0)[:, None], item_ids, 0), 1
        )

    def item_vectors(self):
        return self.table

    def plain_list(self, history, k, barred):
        state = sum(self.table[2 + int(item)] for item in history[-3:])
        scores = (self.table @ state if history else self.popularity)[2:]
        return [
            item for item in sorted(ITEMS, key=lambda i: -scores[int(i)]) if item not in barred
        ][:k]


MODEL = WholeNumbers()


@given(
    st.lists(SOME_ITEMS, min_size=1, max_size=5),
    st.integers(1, 45),
    st.booleans(),
    SOME_ITEMS,
    st.none() | SOME_ITEMS,
    st.sampled_from([5, 16, 2**14]),
)
def test_lists_are_those_of_a_plain_sort(histories, k, exclude_seen, excluded, allowed, part):
    with mock.patch.object(pool, "_PART", part), warnings.catch_warnings(action="ignore"):
        own = None if allowed is None else dict.fromkeys(range(len(histories)), allowed)
        filters = {"exclude_seen": exclude_seen, "excluded": {0: excluded}, "allowed": own}
        table = kseqrec.recommend(MODEL, histories, k, **filters)
    for user, history in enumerate(histories):
        barred = {*history * exclude_seen, *excluded * (user == 0)}
        barred |= set() if allowed is None else set(ITEMS) - set(allowed)
        assert table["item"][table["user"] == user].tolist() == MODEL.plain_list(history, k, barred)


@pytest.mark.parametrize("largest_visit", [1, 25])
def test_metrics_equal_those_of_ranx_on_the_same_lists(largest_visit):
    with mock.patch.dict(os.environ, NUMBA_DISABLE_JIT="1"):  # Compiling would take a minute.
        import ranx

    random = np.random.default_rng(0)
    histories = {
        str(user): np.split(random.choice(ITEMS, 5 + size, replace=False), range(1, 6))
        for user, size in enumerate(random.integers(1, largest_visit + 1, 200))
    }
    test = EventLog.from_histories(histories, MODEL.catalog).leave_one_out().test
    lists = kseqrec.recommend(MODEL, {user: own[:-1] for user, own in histories.items()}, k=20)
    run = {
        user: dict(zip(own["item"], 1 / own["rank"], strict=True))
        for user, own in lists.groupby("user")
    }
    answers = ranx.Qrels(
        {user: dict.fromkeys(own[-1].tolist(), 1) for user, own in histories.items()}
    )
    ours = {
        name.replace("hr", "hit_rate"): value
        for name, value in kseqrec.evaluate(MODEL, test).items()
    }
    assert ours == pytest.approx(ranx.evaluate(answers, ranx.Run(run), list(ours)))
    assert 0 < ours["ndcg@5"] < ours["hit_rate@20"] < 1


@pytest.mark.parametrize("exclude_seen", [True, False, "last"])
def test_g1_twice_the_history_is_twice_the_work_for_all_its_targets(exclude_seen):
    def events_read(length):
        log = EventLog.from_histories({"u": ITEMS * (length // len(ITEMS))}, MODEL.catalog)
        every = Holdout(log, np.arange(1, length))
        found = blocks.history_blocks(every, Ranker(MODEL), 512, exclude_seen)
        return sum(len(part.item_ids) for _, own, seen in found for part in (own, *seen))

    assert events_read(16_000) < 2.2 * events_read(8000)


@pytest.mark.slow
def test_ev5_ten_times_the_users_take_no_more_scores_at_a_time(monkeypatch):
    """On 200,000 items. benchmarks/scale.py measures the process's memory, for ten times these."""
    run, most, peaks = blocks.run_traced, {}, {}

    def watch(function, pool, query, *tensors):
        most[users] = max(most.get(users, 0), pool.table.shape[0] * query.vectors.shape[0])
        return run(function, pool, query, *tensors)

    monkeypatch.setattr(blocks, "run_traced", watch)
    log = kseqrec.datasets.simulate(2000, 200_000)
    model, test = Popularity(log), log.leave_one_out().test
    for users in (200, 2000):
        tracemalloc.start()
        kseqrec.evaluate(model, test.sample(users))
        peaks[users] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert most[200] == most[2000] < 200 * 200_000 / 10
    assert peaks[2000] < 1.5 * peaks[200]
