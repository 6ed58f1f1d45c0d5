import pandas as pd
import pytest

from kseqrec import Catalog, read_events
from kseqrec.data import EventLog
from kseqrec.layers import WholeHistories
from tests.helpers import array


def cases(holdout):
    log = holdout.histories
    pairs = zip(log.users, holdout.targets, strict=True)
    return {user: ("".join(log.history(user)), target) for user, target in pairs}


def what_models_see(log):
    """Every item that next-item training or pre-training gets from the dataset."""
    seen = set()
    for batch in log.to_dataset():
        whole, _ = WholeHistories()(batch["item_ids"], batch["segment_ids"], batch["target_ids"])
        for ids in (batch["item_ids"], batch["target_ids"], whole):
            seen.update(log.catalog.decode(array(ids)).ravel())
    return "".join(sorted(seen))


def timed(times):
    users = ["u", "u", "u", "u", "u", "late", "late", "early", "early"]
    return read_events(pd.DataFrame({"user": users, "item": [*"abcdefghi"], "timestamp": times}))


DAYS = pd.to_datetime([f"2024-01-0{day}" for day in (1, 2, 4, 5, 6, 5, 7, 1, 2)])


def test_ev1_leave_one_out():
    split = EventLog.from_histories({"u": "abcde"}).leave_one_out()
    assert what_models_see(split.train) == "abc"
    assert split.train.item_counts.tolist() == [1, 1, 1, 0, 0]
    assert cases(split.validation) == {"u": ("abc", "d")}
    assert cases(split.test) == {"u": ("abcd", "e")}


def test_short_histories_keep_their_first_event_for_training():
    split = EventLog.from_histories({1: "a", 2: "bc", 3: "def", 0: ""}).leave_one_out()
    assert [split.train.history(user) for user in (1, 2, 3)] == [["a"], ["b"], ["d"]]
    assert cases(split.validation) == {3: ("d", "e")}
    assert cases(split.test) == {2: ("b", "c"), 3: ("de", "f")}


@pytest.mark.parametrize("unit", [None, "s", "ms", "us", "ns"])
def test_ev1_a_time_split_trains_on_nothing_later(unit):
    log = timed(DAYS if unit is None else DAYS.as_unit(unit).astype("int64"))
    split = log.split_at("2024-01-05", validation_from="2024-01-03")
    assert what_models_see(split.train) == "abhi"
    assert cases(split.validation) == {"u": ("ab", "c")}
    assert cases(split.test) == {"u": ("abc", "d")}


def test_validation_defaults_to_the_last_tenth_before_the_cut_off():
    table = pd.DataFrame({"user": [*range(10)] * 11, "item": range(110), "time": range(110)})
    split = read_events(table).split_at(100)
    assert split.train.times.max() == 89
    assert split.validation.targets == [str(time) for time in range(90, 100)]


@pytest.mark.parametrize(
    ("log", "cut_offs", "message"),
    [
        (timed(DAYS), ["2030-01-01"], "runs from 2024-01-01"),
        (timed(DAYS), ["2024-01-03", "2024-01-06"], "validation cut-off"),
        (timed(DAYS), ["01/05/2024"], "ISO"),
        (timed(DAYS), [5], "give a date"),
        (timed(range(9)), ["2024-01-03"], "not Unix times"),
        (EventLog.from_histories({"u": "abc"}), [1], "no times"),
    ],
)
def test_cut_offs_that_cannot_work_are_refused(log, cut_offs, message):
    with pytest.raises(ValueError, match=message):
        log.split_at(*cut_offs)


def test_another_catalogue_is_mapped_by_id_and_times_follow():
    log = timed(range(9)).with_catalog(Catalog("0bdz"))
    assert (log.history("u"), log.history("late")) == (["b", "d"], [])
    assert log.times.tolist() == [1, 3]


def test_repeat_rate_counts_within_a_user():
    assert EventLog.from_histories({1: "abab", 2: "abcd"}).repeat_rate == 0.25


def test_several_last_events_are_targets_each_with_all_that_came_before():
    log = EventLog.from_histories({"long": range(40), "fair": range(25), "short": range(3)})
    split = log.leave_last(3)
    assert split.train.lengths.tolist() == [34, 21, 1]
    assert split.validation.targets == ["34", "35", "36", "21", "22", "1"]
    assert split.test.targets == ["37", "38", "39", "23", "24", "2"]
    assert split.test.histories.lengths.tolist() == [37, 38, 39, 23, 24, 2]


def test_targets_in_a_domain_that_is_new_to_their_user():
    catalog = Catalog("abx", domains={"a": "books", "b": "books", "x": "films"})
    test = EventLog.from_histories({1: "axb", 2: "abx", 3: "xxa"}, catalog).leave_one_out().test
    assert test.is_new_domain.tolist() == [False, True, True]
    newcomers = test.keep_targets(test.is_new_domain)
    assert (newcomers.targets, newcomers.histories.history(3)) == (["x", "a"], ["x", "x"])
