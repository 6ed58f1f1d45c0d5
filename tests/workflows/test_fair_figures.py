"""Logs on which a careless metric flatters the model. On noise, an honest NDCG@10 is about .009."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kseqrec
from kseqrec.ranking import OwnItems, Popularity
from kseqrec.record.training_record import digest_of_weights
from tests.helpers import SMALL, cli, fitting_in_full, shoppers

pytestmark = pytest.mark.slow

START = np.datetime64("2024-01-01T00:00:00")
SHOPPERS = shoppers(220, 8)


def train(table, **settings):
    return kseqrec.train(kseqrec.read_events(table), epochs=2, refit=False, **SMALL, **settings)


def noise():
    random = np.random.default_rng(0)
    items = np.concatenate([random.choice(500, 20, replace=False) for _ in range(400)])
    times = START + random.integers(0, 100 * 86_400, len(items)).astype("timedelta64[s]")
    return pd.DataFrame({"user": np.repeat(range(400), 20), "item": items, "time": times})


def assert_noise(model):
    assert model.record.report["test"]["ndcg@10"] < 0.02
    assert model.record.report["verdict"]["outcome"] != "better"
    assert model.record.exclude_seen is True


@pytest.fixture(scope="module")
def grocer():
    with fitting_in_full():
        return train(SHOPPERS, split="last")


def test_d1_d3_baskets_that_are_sorted_by_name_or_hold_pairs_give_nothing_away():
    table = noise().assign(time=lambda own: own["time"].dt.floor("20D"))
    twins = table.assign(item=table["item"] + 500)
    assert_noise(train(pd.concat([table, twins]).sort_values(["user", "time", "item"])))


@settings(max_examples=2)
@given(st.integers(1, 2**16))
def test_d3_no_order_of_rows_within_visits_changes_a_weight_a_list_or_a_figure(grocer, seed):
    mixed = SHOPPERS.sample(frac=1, random_state=seed).sort_values(["user", "time"], kind="stable")
    with fitting_in_full():
        other = train(mixed, split="last")
    assert other.rescore is not None
    assert digest_of_weights(other) == digest_of_weights(grocer)
    assert other.record.report == grocer.record.report
    pd.testing.assert_frame_equal(
        kseqrec.recommend(other, mixed), kseqrec.recommend(grocer, SHOPPERS)
    )


def test_d2_the_report_is_what_live_requests_get_and_stands_beside_the_own_count(grocer):
    is_last = SHOPPERS["time"] == SHOPPERS.groupby("user")["time"].transform("max")
    report, earlier = grocer.record.report, SHOPPERS[~is_last]
    decay = report["baseline_settings"]["The user's own items"]["decay"]
    rule = OwnItems(kseqrec.read_events(SHOPPERS).leave_one_out().train, decay)
    at = SHOPPERS.groupby("user")["time"].max()
    rows = {row["name"]: row for row in report["comparison"]}
    for name, model in [("KSeqRec", grocer), ("The user's own items", rule)]:
        hits = kseqrec.recommend(model, earlier, exclude_seen=False, at=at).merge(SHOPPERS[is_last])
        assert rows[name]["recall@10"] == pytest.approx(len(hits) / is_last.sum())
    text = report["verdict"]["text"]
    assert all(words in text for words in ("own items", "On repeats", "new to the user"))


def test_an_open_basket_is_a_job_of_its_own_in_the_report_and_in_requests(grocer):
    report = grocer.record.report
    assert report["open_basket"]["comparison"][0]["recall@10"] > report["test"]["recall@10"] + 0.2
    asked = [["i44", "i3"], [["i44", "i45"], ["i3", "i60"]]]
    lists = kseqrec.recommend(grocer, asked, k=80, open_basket=True).groupby("user")["item"]
    assert lists.first().tolist() == ["i45", "i61"]
    assert ["i44" in own.tolist() for _, own in lists] == [False, True]


def test_d5_copied_rows_are_no_repeats():
    assert_noise(train(pd.concat([table := noise(), table[::4]])))


def test_d6_one_crawler_carries_no_figure_and_no_default():
    times = START + np.arange(4000) * np.timedelta64(36, "m")
    crawler = pd.DataFrame({"user": 777, "item": np.arange(4000) % 5, "time": times})
    assert_noise(model := train(pd.concat([noise(), crawler])))
    assert model.record.report["split"]["outlier_targets"] > 100


def test_d8_targets_that_the_model_could_not_know_are_told(tmp_path):
    table = noise().sort_values(["user", "time"], ignore_index=True)
    table.loc[19::40, "item"] += 1000
    table.to_csv(tmp_path / "events.csv", index=False)
    out = cli("train events.csv --split last --epochs 1 --no-refit --out m", cwd=tmp_path).out
    assert "50.0% of the items to predict have no training event" in out
    assert "50.0% of their items" in cli("evaluate m events.csv", cwd=tmp_path).err
    older = Popularity(kseqrec.read_events(table[table["item"] < 1000]))
    with pytest.warns(UserWarning, match="does not know the ids of 200 of 400"):
        kseqrec.evaluate(older, kseqrec.read_events(table).leave_one_out().test)


def test_d9_reloads_are_no_targets_and_no_recommendations_unless_seen_items_are_asked_for():
    table = noise()
    table = pd.concat([table, table.assign(time=table["time"] + np.timedelta64(20, "s"))])
    assert_noise(model := train(table))
    assert "7" not in kseqrec.recommend(model, [["3", "7"]], k=500)["item"].tolist()
    papers = train(table, exclude_seen=False)
    assert papers.record.report["test"]["ndcg@10"] > 0.4
    assert kseqrec.recommend(papers, [["3", "7"]])["item"][0] == "7"


def test_d9_where_users_come_back_to_items_only_the_open_page_is_left_out():
    table = noise().assign(item=lambda own: own["user"] + own["item"] % 12)
    table = pd.concat([table, table.assign(time=table["time"] + np.timedelta64(20, "s"))])
    model = train(table)
    listed = kseqrec.recommend(model, [["3", "7"]], k=500)["item"].tolist()
    assert (model.record.exclude_seen, "3" in listed, "7" in listed) == ("last", True, False)
