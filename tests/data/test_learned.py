import pandas as pd
import pytest

from kseqrec import read_events
from kseqrec.data.learned import LearnedEvents

DAY = 86_400
EVENTS = pd.DataFrame(
    {"user": [*"uuuuuv"], "item": [*"abaabb"], "time": [0, 1, 2, 2, 3, 3]}
).assign(time=lambda table: 1_700_000_000 + DAY * table["time"])


@pytest.fixture
def learned():
    return LearnedEvents.of(read_events(EVENTS[:3]))


@pytest.mark.parametrize(
    "respell",
    [
        lambda times: times,
        lambda times: times * 1000,
        lambda times: times + 0.0,
        lambda times: pd.to_datetime(times, unit="s").astype(str),
        lambda times: pd.to_datetime(times, unit="s").dt.date.astype(str),
        lambda times: times + 7200,
    ],
)
def test_events_are_known_again_however_their_times_are_spelled(learned, respell):
    log = read_events(EVENTS.assign(time=respell(EVENTS["time"]))[::-1])
    assert learned.among(log).tolist() == [True, True, True, False, False, False]


def test_a_later_repeat_is_new_also_in_a_log_that_starts_later(learned):
    assert learned.among(read_events(EVENTS[4:])).tolist() == [False, False]


def test_without_times_an_item_is_known_as_often_as_it_was_learned():
    learned = LearnedEvents.of(read_events(EVENTS[:3], order="time"))
    assert learned.among(read_events(EVENTS)).tolist() == [True, True, True, False, False, False]


def test_a_change_of_clocks_in_the_middle_of_a_log_hides_no_event():
    shifted = EVENTS.assign(time=EVENTS["time"] + 3600 * (EVENTS.index > 3))
    assert LearnedEvents.of(read_events(EVENTS)).among(read_events(shifted)).all()


def test_a_union_counts_shared_events_once(learned):
    both = learned.union(LearnedEvents.of(read_events(EVENTS[1:5])))
    assert both.among(read_events(EVENTS)).tolist() == [True] * 5 + [False]
    assert len(both.keys) == 5
