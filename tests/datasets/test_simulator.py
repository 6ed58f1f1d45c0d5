import numpy as np
import pytest

from kseqrec.datasets import simulate


def test_the_seed_fixes_the_log():
    assert np.array_equal(simulate(seed=1).item_ids, simulate(seed=1).item_ids)
    assert not np.array_equal(simulate(seed=1).item_ids[:99], simulate(seed=2).item_ids[:99])


def test_planted_successors():
    log = simulate(num_users=20, num_items=25, follow=1, noise=0)
    for user in log.users:
        numbers = np.array([int(item[5:]) for item in log.history(user)])
        assert set(np.diff(numbers)) <= {10, -10, -20}


def test_users_keep_to_a_topic_and_times_rise():
    log = simulate(num_users=500, mean_length=12, noise=0)
    assert log.lengths.mean() == pytest.approx(12, abs=1)
    for user, times in zip(log.users, np.split(log.times, log.offsets[1:-1]), strict=True):
        assert len({log.catalog.attributes_of(item)[0] for item in log.history(user)}) == 1
        assert (times[:-1] <= times[1:]).all()
