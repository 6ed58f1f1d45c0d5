import pandas as pd
import pytest

from kseqrec import read_events
from kseqrec.data import summarize

ROWS = [
    ("u", "a", "2024-01-01", "view"),
    ("u", "b", "2024-02-01", "Buy"),
    ("v", "a", "2024-02-02", "buy"),
    ("v", "b", "2024-03-01", "buy"),
    (None, None, None, None),
    ("w", "b", "2024-03-02", "buy"),
    ("w", "c", "2024-04-01", "buy"),
]
EVENTS = pd.DataFrame(ROWS, columns=["user", "item", "date", "action"])


@pytest.mark.parametrize(
    ("options", "left", "removed"),
    [
        ({}, "u:ab v:ab w:bc", [1]),
        ({"since": "2024-02-01", "until": "2024-04-01"}, "u:b v:ab w:b", [1, 1, 1]),
        ({"since": 1709251200}, "v:b w:bc", [1, 3]),
        ({"keep_types": "BUY"}, "u:b v:ab w:bc", [1, 1]),
        ({"drop_users": ["v", "nobody"], "drop_items": "c"}, "u:ab w:b", [1, 2, 1]),
        ({"min_item_events": 2, "min_user_events": 2}, "u:ab v:ab", [1, 1, 1]),  # c goes, then w.
    ],
)
def test_each_filter_counts_what_it_removes(options, left, removed):
    log = read_events(EVENTS, **options)
    assert " ".join(f"{user}:{''.join(log.history(user))}" for user in log.users) == left
    assert list(log.origin.removed.values()) == removed
    assert log.origin.num_rows == len(ROWS) == len(log) + sum(removed)
    assert log.item_counts.all()


def test_rows_of_other_types_may_lack_an_item():
    events = EVENTS.assign(item=EVENTS["item"].mask(EVENTS["action"] == "view"))
    assert len(read_events(events, keep_types="buy")) == 5
    assert len(read_events(events, drop_incomplete=True)) == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predict": ["buy", "crat"]}, r"type 'crat'.*\['Buy', 'buy', 'view'\]"),
        ({"keep_types": "cart"}, "No event is left of 7 rows.*6 event types other than"),
        ({"since": "01/02/2024"}, "not an ISO date"),
        ({"ties": "sorted"}, "use one of auto, visit, file"),
        ({"encoding": "ansi-ish"}, "try utf-8"),
    ],
)
def test_an_option_that_cannot_work_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        read_events(EVENTS, **options)


def crowd(name, count):
    users = [name] * count + [str(number) for number in range(1, 11)] * 5
    return pd.DataFrame({"user": users, "item": range(len(users)), "time": range(len(users))})


@pytest.mark.parametrize("name", ["NA", "guest", "Anonymous", "null", "-1", "0", "(not set)"])
def test_a_placeholder_user_with_an_outsized_share_stops_the_run(name):
    with pytest.raises(ValueError, match=r"Row 1, column 'user'.*holds 30 of 80.*`drop_users="):
        read_events(crowd(name, 30))
    assert len(read_events(crowd(name, 30), drop_users=name)) == 50
    assert len(read_events(crowd(name, 6))) == 56  # Someone who just has that name.


def test_empty_users_stop_the_run_and_a_busy_real_one_does_not():
    with pytest.raises(ValueError, match=r"empty, in 30 of 80 rows.*`user=`.*drop_incomplete"):
        read_events(crowd(" ", 30))
    assert len(read_events(crowd("ann", 300))) == 350
    assert len(read_events(crowd("0", 20))) == 70


def test_a_dropped_user_is_not_named_in_the_summary_that_reaches_the_report():
    events = pd.DataFrame({"user": ["ann@example.org", "u"], "item": "a", "time": [1, 2]})
    summary = summarize(read_events(events, drop_users="ann@example.org"))
    assert list(summary["removed"].values()) == [1]
    assert "ann" not in str(summary)
