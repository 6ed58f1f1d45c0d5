import numpy as np
import pytest

from kseqrec.ranking.intervals import difference_interval, mean_interval
from kseqrec.report.verdict import findings, judge


def test_intervals_hold_the_truth_95_times_in_100_though_users_differ_and_have_many_targets():
    random, user_indices = np.random.default_rng(0), np.repeat(np.arange(60), 20)
    covered = []
    for _ in range(400):
        first, second = (
            random.random(1200) < random.beta(1, 3, 60)[user_indices] for _ in range(2)
        )
        low, high = mean_interval(first * 1.0, user_indices)
        least, most = difference_interval(first * 1.0 - second, user_indices)
        covered.append((low < 0.25 < high, least < 0 < most))
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.03)


def test_no_hit_at_all_still_leaves_room_for_some():
    low, high = mean_interval(np.zeros(100), np.arange(100))
    assert (low, high) == pytest.approx((0, 0.038), abs=0.001)


def test_findings_tell_repeats_from_new_items_each_against_its_best_rule():
    groups = [
        {"group": "New to the user", "items": 30, "ndcg@10": {"M": 0.02, "Own": 0, "Top": 0.03}},
        {"group": "Taken before", "items": 10, "ndcg@10": {"M": 0.5, "Own": 0.4, "Top": 0.1}},
    ]
    report = {"model": "M", "slices": {"repeats": groups}, "unknown_share": 0.25}
    new, repeats, unknown = findings(report | {"exclude_seen": False})
    assert "75% of the items to predict, it has 0.0200 against 0.0300 for top" in new
    assert "0.5000 against 0.4000 for own" in repeats
    assert unknown.startswith("25.0%")
    assert (
        "25.0% of the items to predict are repeats" in findings(report | {"exclude_seen": True})[0]
    )


@pytest.mark.parametrize(
    ("leads", "targets", "outcome", "rival"),
    [
        ([(0.1, 0.2), (0.01, 0.1)], 500, "better", "second"),
        ([(-0.01, 0.3), (0.01, 0.1)], 500, "unclear", "first"),
        ([(-0.01, 0.3), (-0.2, -0.1)], 500, "worse", "second"),
        ([(0.1, 0.2), (0.01, 0.1)], 12, "unclear", "12 test targets"),
    ],
)
def test_the_verdict_follows_the_hardest_baseline(leads, targets, outcome, rival):
    baselines = [
        {"name": name, "ndcg@10": 0.5 - np.mean(lead), "model_lead": lead}
        for name, lead in zip(("first", "second"), leads, strict=True)
    ]
    verdict = judge([{"name": "model", "ndcg@10": 0.5}, *baselines], targets)
    assert verdict["outcome"] == outcome
    assert rival in verdict["text"]
