import numpy as np
import pytest

import kseqrec
from kseqrec import Catalog, evaluate
from kseqrec.data import EventLog
from kseqrec.ranking import Popularity
from kseqrec.ranking.evaluation import sample_candidates
from tests.helpers import fixed_scores, holdout

# Item "1" ranks first and item "20" last. Histories hold "seen", which is out of the way.
RANKED = fixed_scores({"seen": 1, **{str(rank): 30 - rank for rank in range(1, 21)}})


def test_ev2_metrics_by_hand():
    metrics = evaluate(RANKED, holdout(["seen", "1"], ["seen", "3"], ["seen", "12"]), k=(2, 10))
    at_10 = {"hr@10": 0.667, "recall@10": 0.667, "ndcg@10": 0.5, "mrr@10": 0.444}
    at_2 = {"hr@2": 0.333, "recall@2": 0.333, "ndcg@2": 0.333, "mrr@2": 0.333}
    assert metrics == pytest.approx(at_10 | at_2, abs=1e-3)


@pytest.mark.parametrize("negatives", [None, 5])
def test_ev2_an_empty_list_or_an_unknown_target_is_a_miss(negatives):
    has_all = [*RANKED.catalog.items, "1"]
    cases = holdout(["seen", "1"], has_all, ["seen", "unknown"], ["unknown", "other"])
    metrics = evaluate(RANKED, cases, k=50, negatives=negatives)
    assert (metrics["hr@50"], metrics.num_targets) == (0.25, 4)


@pytest.mark.parametrize("negatives", [None, 99])
def test_ev3_a_target_does_not_win_ties(negatives):
    flat = fixed_scores(dict.fromkeys(map(str, range(100)), 1))
    cases = holdout(*([(target + 1) % 100, target] for target in range(100)))
    assert evaluate(flat, cases, negatives=negatives, exclude_seen=False)["hr@10"] <= 0.1


@pytest.mark.parametrize("negatives", [None, 20])
def test_ev4_batch_size_changes_nothing(simulated_model, negatives):
    seven = kseqrec.datasets.simulate(num_users=7, num_items=100, seed=5).leave_one_out().test
    results = [
        evaluate(simulated_model, seven, negatives=negatives, batch_size=size)
        for size in (1, 3, 64)
    ]
    assert results[0] == results[1] == results[2]
    assert results[0]["hr@20"] > 0
    assert results[0].ranking == ("sampled, 20 negatives" if negatives else "full")


def test_ev4_sampled_negatives_are_fixed_distinct_and_unseen(simulated):
    test = simulated.leave_one_out().test
    candidates = sample_candidates(test, 30)
    np.random.seed(1)
    assert np.array_equal(candidates, sample_candidates(test, 30))
    assert np.array_equal(candidates[:, 0], test.target_ids)
    for user, row in zip(test.histories.users, simulated.catalog.decode(candidates), strict=True):
        assert len(set(row[1:]) - {"", *simulated.history(user)}) == 30


def test_sampled_ranking_is_among_the_candidates_alone():
    worst = holdout(["seen", "20"], catalog=RANKED.catalog)
    assert evaluate(RANKED, worst, k=10, negatives=3)["mrr@10"] == 1 / 4
    assert evaluate(RANKED, worst, k=50, negatives=99)["mrr@50"] == 1 / 20


def test_given_negatives_are_the_only_rivals_and_must_be_complete():
    cases = holdout(["seen", "5"], ["seen", "5"], catalog=RANKED.catalog)
    metrics = evaluate(RANKED, cases, k=10, negatives={0: [1, 9], "1": ["2", "3", "4"], 7: []})
    assert (metrics.ranks.tolist(), metrics.ranking) == ([2, 4], "sampled, given negatives")
    with pytest.raises(ValueError, match="no list for the user '1'"):
        evaluate(RANKED, cases, negatives={0: [1]})
    with pytest.raises(ValueError, match="does not know all `negatives=` of the user '0'"):
        evaluate(RANKED, cases, negatives={0: [1, "typo"], 1: [1]})


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_ev6_the_hit_rate_is_what_recommend_delivers(simulated, simulated_model, exclude_seen):
    histories = {user: simulated.history(user) for user in simulated.users}
    earlier = {user: history[:-1] for user, history in histories.items()}
    lists = kseqrec.recommend(simulated_model, earlier, exclude_seen=exclude_seen)
    hits = sum(histories[row.user][-1] == row.item for row in lists.itertuples())
    metrics = evaluate(simulated_model, simulated.leave_one_out().test, exclude_seen=exclude_seen)
    assert metrics["hr@10"] == hits / len(histories)


def test_a_trained_model_finds_the_planted_successors(simulated, simulated_model):
    split = simulated.leave_one_out()
    model, baseline = (
        evaluate(m, split.test, k=1, exclude_seen=False)["hr@1"]
        for m in (simulated_model, Popularity(split.train))
    )
    assert model > 0.4 > 0.1 > baseline


def test_re2_evaluation_has_the_seen_switch():
    repeat = holdout(["1", "1"])
    assert evaluate(RANKED, repeat)["hr@10"] == 0
    assert evaluate(RANKED, repeat, exclude_seen=False)["hr@10"] == 1


def test_data_of_another_catalogue_is_mapped_by_id(simulated, simulated_model):
    shifted = Catalog(["a new first item", *simulated.catalog.items])
    histories = {user: simulated.history(user) for user in simulated.users}
    other = EventLog.from_histories(histories, shifted)
    assert not np.array_equal(other.item_ids, simulated.item_ids)
    ours, theirs = (evaluate(simulated_model, d.leave_one_out().test) for d in (simulated, other))
    assert ours == theirs


def test_popularity_on_beauty_matches_the_reference(paper_data):
    split = kseqrec.read_events(paper_data / "Beauty.txt").leave_one_out()
    metrics = evaluate(Popularity(split.train), split.test)
    assert (metrics["hr@10"], metrics["ndcg@10"]) == pytest.approx((0.0115, 0.0055), abs=1e-4)
