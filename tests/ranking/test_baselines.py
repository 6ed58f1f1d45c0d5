import pandas as pd

from kseqrec import evaluate, read_events, recommend
from kseqrec.data import EventLog
from kseqrec.ranking import OwnItems, Popularity, RecentPopularity, SequentialRules, Successors

TRAIN = EventLog.from_histories({1: [*"abab"], 2: [*"acd"], 3: [*"ddddd"], 4: [*"e"]})


def lists(model, *histories, **options):
    table = recommend(model, map(list, histories), k=4, exclude_seen=False, **options)
    return table.groupby("user")["item"].sum().tolist()


def test_successors_come_first_and_popularity_fills_up():
    assert lists(Successors(TRAIN), "da", "e", "b") == ["bcda", "dabc", "adbc"]
    assert lists(Successors(TRAIN), "a", allowed=[*"cde"]) == ["cde"]


def test_own_items_rank_by_recency_and_frequency():
    assert lists(OwnItems(TRAIN), "ce", "eeec", "c" + "e" * 999) == ["ecda", "ecda", "ecda"]
    assert lists(OwnItems(TRAIN), "ec") == ["ceda"]


def test_own_counts_decay_by_visit_and_not_by_line():
    train = EventLog.from_histories({1: [["a", "b"], ["c", "d"], ["e"]]})
    history = [["e"], ["e"], ["a", "b", "c"]]
    assert lists(OwnItems(train, decay=1), history) == lists(OwnItems(train, 0.7), history)
    assert lists(OwnItems(train, 0.7), history) == ["eabc"]
    assert lists(OwnItems(train, 0.5), history) == ["abce"]


def test_recent_popularity_forgets_at_its_half_life():
    days = ["2024-01-01"] * 3 + ["2024-01-15"]
    log = read_events(pd.DataFrame({"user": range(4), "item": [*"aaab"], "time": days}))
    assert [lists(RecentPopularity(log, days), "a") for days in (7, 14)] == [["ba"], ["ab"]]


def test_sequential_rules_go_by_earlier_items_too_and_most_by_the_last():
    train = EventLog.from_histories({1: [*"ab"], 2: [*"cd"], 3: [*"eee"], 4: [*"f"]})
    assert [own[:2] for own in lists(SequentialRules(train), "ac", "ca", "af")] == [
        "db",
        "bd",
        "be",
    ]


def test_an_open_basket_is_never_given_its_own_items_whatever_their_type():
    table = pd.DataFrame({"user": "u", "item": [*"cdab"], "time": [1, 1, 2, 2]})
    log = read_events(table.assign(event=["buy", "buy", "cart", "cart"]), predict="buy")
    best = recommend(OwnItems(log), log, open_basket=True, exclude_seen=False)
    assert best["item"].tolist() == ["c", "d"]


def test_the_seen_filter_bars_what_was_bought_but_not_what_was_viewed():
    table = pd.DataFrame({"user": "u", "item": [*"daa"], "event": ["buy", "view", "buy"]})
    log = read_events(table.assign(time=range(3)), predict="buy")
    assert evaluate(Popularity(TRAIN), log.leave_one_out().test, k=1)["hr@1"] == 1
    assert recommend(Popularity(TRAIN), log, k=1)["item"].tolist() == ["b"]
