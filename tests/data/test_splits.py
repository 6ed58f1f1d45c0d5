import numpy as np
import pandas as pd
import pytest

from kseqrec import Catalog, read_events, read_split
from kseqrec.data import EventLog, choose_split
from kseqrec.data.split_choice import spare_validation
from kseqrec.layers import WholeHistories
from tests.helpers import array


def cases(holdout):
    log = holdout.histories
    histories = np.split(log.catalog.decode(log.item_ids), log.offsets[1:-1])
    return sorted(f"{''.join(h)}>{t}" for h, t in zip(histories, holdout.targets, strict=False))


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
    split = EventLog.from_histories({"u": [*"abcde"]}).leave_one_out()
    assert what_models_see(split.train) == "abc"
    assert split.train.item_counts.tolist() == [1, 1, 1, 0, 0]
    assert cases(split.validation) == ["abc>d"]
    assert cases(split.test) == ["abcd>e"]


def test_short_histories_keep_their_first_event_for_training():
    split = EventLog.from_histories({1: [*"a"], 2: [*"bc"], 3: [*"def"], 0: [*""]}).leave_one_out()
    assert [split.train.history(user) for user in (1, 2, 3)] == [["a"], ["b"], ["d"]]
    assert cases(split.validation) == ["d>e"]
    assert cases(split.test) == ["b>c", "de>f"]


@pytest.mark.parametrize("unit", [None, "s", "ms", "us", "ns"])
def test_ev1_a_time_split_trains_on_nothing_later(unit):
    log = timed(DAYS if unit is None else DAYS.as_unit(unit).astype("int64"))
    split = log.split_at("2024-01-05", validation_from="2024-01-03")
    assert what_models_see(split.train) == "abhi"
    assert cases(split.validation) == ["ab>c"]
    assert cases(split.test) == ["abc>d", "abcd>e", "f>g"]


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
        (EventLog.from_histories({"u": [*"abc"]}), [1], "no times"),
    ],
)
def test_cut_offs_that_cannot_work_are_refused(log, cut_offs, message):
    with pytest.raises(ValueError, match=message):
        log.split_at(*cut_offs)


def test_another_catalogue_is_mapped_by_id_and_times_follow():
    log = timed(range(9)).with_catalog(Catalog([*"0bdz"]))
    assert (log.history("u"), log.history("late")) == (["b", "d"], [])
    assert log.times.tolist() == [1, 3]


def test_repeat_rate_counts_within_a_user():
    assert EventLog.from_histories({1: [*"abab"], 2: [*"abcd"]}).repeat_rate == 0.25


def test_several_last_events_are_targets_each_with_all_that_came_before():
    log = EventLog.from_histories({"long": range(40), "fair": range(25), "short": range(3)})
    split = log.leave_last(3)
    assert split.train.lengths.tolist() == [34, 21, 1]
    assert split.validation.targets == ["34", "35", "36", "21", "22", "1"]
    assert split.test.targets == ["37", "38", "39", "23", "24", "2"]
    assert split.test.histories.lengths.tolist() == [37, 38, 39, 23, 24, 2]


def test_targets_in_a_domain_that_is_new_to_their_user():
    catalog = Catalog([*"abx"], domains={"a": "books", "b": "books", "x": "films"})
    test = (
        EventLog.from_histories({1: [*"axb"], 2: [*"abx"], 3: [*"xxa"]}, catalog)
        .leave_one_out()
        .test
    )
    assert test.is_new_domain.tolist() == [False, True, True]
    newcomers = test.keep_targets(test.is_new_domain)
    assert (newcomers.targets, newcomers.histories.history(3)) == (["x", "a"], ["x", "x"])


def shop(*events):
    """One user's events; a capital letter is a purchase."""
    kinds = ["Purchase" if event.isupper() else "view" for event in events]
    table = pd.DataFrame({"user": "u", "item": [*map(str.lower, events)], "event": kinds})
    return read_events(table.assign(time=range(len(table))), predict="purchase")


def test_only_the_types_to_predict_are_targets_and_all_are_history():
    split = shop(*"abBcCdeEf").leave_one_out()
    assert cases(split.validation) == ["abbc>c"]
    assert cases(split.test) == ["abbccde>e"]
    (batch,) = split.train.to_dataset(1, max_length=3)
    decoded = {
        name: [*split.log.catalog.decode(array(ids)[0])]
        for name, ids in batch.items()
        if "_ids" in name
    }
    assert (decoded["item_ids"], decoded["target_ids"]) == (["a", "b", "b"], ["", "b", ""])


def test_repeats_and_counts_follow_the_types_to_predict():
    log = shop(*"aAabBaAcC")
    assert log.repeat_rate == 0.25
    assert log.item_counts.tolist() == [2, 1, 1]


def part(*rows):
    return pd.DataFrame(rows, columns=["user", "item", "time"])


def test_in5_no_row_of_a_ready_split_changes_part():
    train = part(("u", "a", 1), ("u", "b", 5), ("v", "a", 1))
    validation, test = part(("u", "c", 6)), part(("u", "e", 8), ("u", "d", 7), ("v", "x", 2))
    split = read_split(train, test, validation)
    assert [split.train.history(user) for user in "uv"] == [["a", "b"], ["a"]]
    assert cases(split.validation) == ["ab>c"]
    assert cases(split.test) == ["a>x", "abc>d", "abcd>e"]
    assert (len(read_split(train, test).train), len(read_split(train, test).validation)) == (3, 0)
    with pytest.warns(UserWarning, match="1 held-out events are older"):
        assert cases(read_split(train, part(("u", "z", 2), ("u", "y", 6))).test) == ["abz>y"]
    with pytest.raises(ValueError, match="3 of 4 held-out events are also in an earlier part"):
        read_split(train, pd.concat([train, validation]))


def test_the_default_split_is_by_time_only_with_real_times_and_enough_events(simulated):
    split = choose_split(simulated)
    assert split.kind == "time"
    assert split.train.times.max() < simulated.times[split.validation.events].min()
    assert simulated.times[split.validation.events].max() < simulated.times[split.test.events].min()
    for log, reason in [
        (simulated.with_columns(times=simulated.times.astype(int)), "no real times"),
        (simulated.with_columns(times=simulated.times.astype("datetime64[Y]")), "too few events"),
        (timed(DAYS), "too few events"),
    ]:
        assert choose_split(log).kind == "last"
        assert reason in choose_split(log).description
    assert choose_split(simulated, "last").kind == "last"


@pytest.mark.parametrize(
    ("history", "sizes"), [("abcd", (2, 1, 1)), ("abc", (2, 0, 1)), ("ab", (2, 0, 0))]
)
def test_short_histories_give_up_held_out_events_until_there_is_something_to_learn(history, sizes):
    split = choose_split(EventLog.from_histories({"u": [*history]}))
    assert (len(split.train), len(split.validation), len(split.test)) == sizes


def test_a_ready_split_spares_validation_targets_that_are_like_its_test():
    table = pd.DataFrame({"n": np.arange(10_000)}).eval("user = n // 10").eval("item = n % 37")
    new_users = spare_validation(read_split(table[:8000], table[8000:], order="n")).validation
    assert (len(new_users), set(new_users.lengths)) == (288, {*range(1, 10)})
    is_last, start = table["n"] % 10 == 9, pd.Timestamp("2024")
    for hours in (24 * is_last, table["n"] % 10 * 24):  # Too coarse to cut off 4% by time.
        dated = table.assign(time=start + pd.to_timedelta(hours, "h"))
        last = spare_validation(read_split(dated[~is_last], dated[is_last], ties="file")).validation
        assert (round(len(last), -1), set(last.lengths)) == (360, {8})
    dated["time"] += pd.to_timedelta(table["user"], "min")
    later = spare_validation(read_split(dated[~is_last], dated[is_last]))
    assert later.train.times.max() < later.log.times[later.validation.events].min()
