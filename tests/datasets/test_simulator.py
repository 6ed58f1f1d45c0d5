import numpy as np
import pytest

from kseqrec.datasets import simulate, simulate_domains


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


def test_domains_have_their_shares_and_only_real_ones_follow_a_users_topic():
    log = simulate_domains({"books": 3, "films": 1, "ads": 4}, "ads", num_users=200)
    shares = [len(log.in_domain(domain)) / len(log) for domain in ("books", "films", "ads")]
    assert shares == pytest.approx([3 / 8, 1 / 8, 1 / 2], abs=0.02)

    def keeps_to_topic(domain):
        topics = [
            log.catalog.path_of(i)[1] for i in log.catalog.decode(log.item_ids) if domain in i
        ]
        return np.mean(np.array(topics[1:]) == topics[:-1])

    assert keeps_to_topic("ads") < 0.15 < 0.6 < keeps_to_topic("books")
