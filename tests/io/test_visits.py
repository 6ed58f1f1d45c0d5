import numpy as np
import pandas as pd
import pytest

from kseqrec import read_events, read_split
from tests.helpers import cli, visits

SHOP = pd.DataFrame(
    {
        "user": "u",
        "item": [*"cabeda"],
        "time": [1, 2, 3, 3, 7, 8],
        "trip": [10, 10, 9, 9, 11, 11],
    }
)


def test_events_of_one_time_are_a_visit_unless_an_order_or_an_option_parts_them():
    assert visits(read_events(SHOP)) == {"u": ["c", "a", "be", "d", "a"]}
    assert visits(read_events(SHOP.assign(n=[1, 1, 2, 1, 1, 1]), order="n"))["u"] == [*"caebda"]
    assert visits(read_events(SHOP, ties="file"))["u"] == [*"cabeda"]


@pytest.mark.parametrize("name", ["basket_id", "Order ID", "InvoiceNo", "transactionid"])
def test_a_basket_is_a_visit_even_if_its_lines_have_different_times(name):
    expected = {"u": ["ac", "be", "ad"]}
    assert visits(read_events(SHOP, basket="trip")) == expected
    assert visits(read_events(SHOP.rename(columns={"trip": name}))) == expected


def test_baskets_of_one_day_follow_their_numbers_and_users_do_not_share_one():
    table = pd.concat([SHOP, SHOP[:2].assign(user="v")]).assign(time=1)
    assert visits(read_events(table, basket="trip")) == {"u": ["be", "ac", "ad"], "v": ["ac"]}


def test_events_without_a_basket_id_go_by_their_time():
    table = SHOP.assign(trip=["x", "x", None, None, None, None])
    assert visits(read_events(table, basket="trip"))["u"] == ["ac", "be", "d", "a"]


@pytest.mark.parametrize(("none", "step"), [(0, "h"), ("pending", "D")])
def test_a_placeholder_for_no_basket_moves_no_event_into_the_past(none, step):
    times = pd.date_range("2024-01-01", periods=6, freq=step)
    table = SHOP.assign(time=times, order_id=[none, none, 11, none, none, 12], invoice=1)
    assert visits(read_events(table))["u"] == [*"cabeda"]


def test_a_column_that_only_numbers_the_rows_invents_no_order():
    assert visits(read_events(SHOP.assign(order_id=range(6)))) == visits(read_events(SHOP))


def test_a_basket_and_a_real_order_contradict_each_other():
    with pytest.raises(ValueError, match="leave out `basket=`"):
        read_events(SHOP, basket="trip", ties="file")
    with pytest.raises(ValueError, match="cart"):
        read_events(SHOP, basket="cart")


def test_d4_dated_sessions_are_a_question_that_names_the_flags(tmp_path):
    rows = [(s, f"p{step}", f"2024-03-{1 + s % 28:02}") for s in range(60) for step in (3, 2, 1)]
    table = pd.DataFrame(rows, columns=["user", "item", "date"])
    table.to_csv(tmp_path / "clicks.csv", index=False)
    told = cli("train clicks.csv --out model", status=1, cwd=tmp_path).err
    assert all(words in told for words in ("almost nothing", "--ties file", "--ties reverse"))
    assert "--ties reverse" in cli("inspect clicks.csv", cwd=tmp_path).out
    assert read_events(table, ties="reverse").history(0) == ["p1", "p2", "p3"]


def test_ready_split_files_that_cut_a_visit_do_not_test_its_rest():
    with pytest.warns(UserWarning, match="1 held-out events share their visit"):
        test = read_split(SHOP[:3], SHOP[3:]).test
    assert (test.targets, test.lengths.tolist()) == (["d", "a"], [4, 5])
    with pytest.raises(ValueError, match=r"nothing to test.*ties='file'"):
        read_split(SHOP[:3], SHOP[3:4])
    assert read_split(SHOP[:3], SHOP[3:4], ties="file").test.targets == ["e"]


def test_d9_the_same_item_within_minutes_is_history_but_no_target():
    minutes = np.array([0, 1, 2, 3, 500, 501], "timedelta64[m]")
    table = pd.DataFrame({"user": "u", "item": [*"aabaac"]})
    log = read_events(table.assign(time=np.datetime64("2024-03-01") + minutes)).skipping_reloads()
    assert (len(log), np.flatnonzero(log.is_predictable).tolist()) == (6, [2, 4, 5])
    undated = read_events(table.assign(n=range(6)), order="n").skipping_reloads()
    assert np.flatnonzero(undated.is_predictable).tolist() == [2, 3, 5]
