"""Splits and training rows of logs with visits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kseqrec import read_events
from kseqrec.batches import VISIT_GOES_ON
from kseqrec.data import EventLog, choose_split
from kseqrec.data.rows import rows_of
from kseqrec.data.unpacking import log_of_batches
from tests.helpers import shoppers

SIZES = st.lists(st.lists(st.integers(1, 4), min_size=2, max_size=9), min_size=1, max_size=6)


def named(sizes):
    """Each item occurs once, and its id says where: user, visit and line."""
    return EventLog.from_histories(
        {
            user: [[f"{user}-{visit}-{n}" for n in range(size)] for visit, size in enumerate(own)]
            for user, own in enumerate([*sizes, [2, 2]])
        }
    )


def place(log, item_id):
    return tuple(map(int, log.catalog.decode([item_id])[0].split("-")))[:2]


@given(SIZES, st.integers(1, 3))
def test_d1_a_target_is_a_whole_visit_and_its_history_is_all_earlier_ones(sizes, count):
    split = (log := named(sizes)).leave_last(count)
    assert np.array_equal(split.parts, split.parts[log.visit_starts(np.arange(len(log)))])
    for part in (split.validation, split.test):
        for row, length in enumerate(part.lengths):
            [(user, visit)] = {place(log, item) for item in part.target_ids[part.rows == row]}
            own = [*sizes, [2, 2]][user]
            assert (length, np.sum(part.rows == row)) == (sum(own[:visit]), own[visit])


def test_d1_a_cut_off_in_time_does_not_part_a_basket_whose_lines_took_a_while():
    table = shoppers(200, 20)
    lines = table.groupby(["user", "time"]).cumcount() * np.timedelta64(7, "h")
    log = read_events(table.assign(basket=table["time"].astype(str), time=table["time"] + lines))
    test = choose_split(log, "time").test
    assert set(np.bincount(test.rows)) == {4}
    assert not (test.lengths % 4).any()


@given(SIZES, st.integers(8, 12))
def test_rows_hold_each_later_event_once_as_a_target_after_its_visit_before(sizes, max_length):
    rows, found = rows_of(log := named(sizes), max_length, packed=True), []
    for items, segments, targets in zip(*(rows[n] for n in [*rows][:3]), strict=True):
        assert np.sum((segments > 0) & (segments < VISIT_GOES_ON)) <= max_length
        for column in np.flatnonzero(targets):
            user, visit = place(log, targets[column])
            ended = np.flatnonzero(segments[: column + 1] < VISIT_GOES_ON)[-1]
            assert place(log, items[ended]) == (user, visit - 1)
            found.append(targets[column])
    assert sorted(found) == sorted(log.item_ids[log.is_predictable])


@given(SIZES)
def test_rows_of_one_event_a_position_predict_only_the_next_visit(sizes):
    rows = rows_of(log := named(sizes), 6, packed=False)
    is_target = rows["target_ids"] > 0
    for item, target in zip(
        rows["item_ids"][is_target], rows["target_ids"][is_target], strict=True
    ):
        user, visit = place(log, item)
        assert place(log, target) == (user, visit + 1)
    assert is_target.any()


def test_long_baskets_do_not_crowd_earlier_visits_out_of_the_window():
    rows = rows_of(log := named([[40] * 10] * 30), max_length=12, packed=True)
    first = rows["item_ids"][rows["user_ids"][:, 0] == 1][0]
    assert {place(log, item) for item in first[first > 0]} >= {(0, visit) for visit in range(9)}


def test_batches_give_back_the_visits_that_they_were_made_from():
    log = read_events(shoppers(20))
    back = log_of_batches(log.to_dataset(4, max_length=3), log.catalog, None)
    assert np.array_equal(back.item_counts, log.item_counts)
    assert set(np.diff(back.visit_offsets)) == {4}


def test_an_open_basket_is_given_half_and_asked_the_rest():
    baskets = (log := named([[2, 5], [3, 1]])).leave_one_out().test.open_baskets()
    assert (baskets.lengths.tolist(), np.bincount(baskets.rows).tolist()) == ([5, 3], [2, 1])
    assert sorted(baskets.histories.history(0) + baskets.targets[:2]) == log.history(0)


def test_a_log_of_single_visits_names_the_options_for_a_real_order():
    with pytest.raises(ValueError, match=r"two training visits.*ties='file'"):
        EventLog.from_histories({"u": [[*"abc"]]}).to_dataset()
