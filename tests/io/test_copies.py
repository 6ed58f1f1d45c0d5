import pandas as pd
import pytest

from kseqrec import read_events, read_split

EVENTS = pd.DataFrame({"user": [*"uuuuvvvv"], "item": [*"abcdbcda"], "time": [1, 2, 3, 4] * 2})
PAST, LAST = EVENTS[EVENTS["time"] < 4], EVENTS[EVENTS["time"] == 4]


def test_overlapping_exports_are_refused_until_their_copies_are_dropped():
    with pytest.raises(ValueError, match=r"overlap: 2 rows.*drop_duplicates"):
        read_events([EVENTS[:5], EVENTS[3:]])
    log = read_events([EVENTS[:5], EVENTS[3:]], drop_duplicates=True)
    assert (log.history("v"), sum(log.origin.removed.values())) == ([*"bcda"], 2)


def test_copies_within_a_table_stay_but_are_no_targets_and_types_tell_rows_apart():
    log = read_events(pd.concat([EVENTS, LAST]))
    assert (len(log), log.origin.copies, log.repeat_rate) == (10, 2, 0)
    assert log.leave_one_out().test.lengths.tolist() == [3, 3]
    typed = [EVENTS.assign(event="view"), LAST.assign(event="buy")]
    assert not read_events(typed, ties="file").origin.copies
    assert not read_events(typed, predict="buy").origin.copies
    assert read_events(typed).leave_one_out().test.targets == ["d", "a"]


def test_a_test_row_that_was_trained_on_is_no_target():
    with pytest.warns(UserWarning, match="2 of 4 held-out events are also in an earlier part"):
        split = read_split(PAST, EVENTS[EVENTS["time"] > 2])
    assert (split.test.targets, len(split.log.origin.notes)) == (["d", "a"], 1)


@pytest.mark.parametrize("validation", [None, LAST])
def test_test_files_of_whole_histories_are_refused_without_times_too(validation):
    whole = pd.concat([EVENTS, LAST.assign(time=5, item="z")])
    with pytest.raises(ValueError, match="also in an earlier part"):
        read_split(PAST, whole, validation, order="time")
    assert read_split(PAST, LAST, order="time").test.targets == ["d", "a"]
