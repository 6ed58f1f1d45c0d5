from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kseqrec import Catalog
from kseqrec.data import EventLog, links


def by_name(log, found):
    return {
        item: {
            name: value for name, value in zip(log.catalog.decode(ids), values, strict=True) if name
        }
        for item, ids, values in zip(log.catalog.items, *(part[2:] for part in found), strict=True)
    }


def test_followers_by_hand():
    log = EventLog.from_histories({1: [*"abc"], 2: [*"ab"], 3: [*"c"]})
    # Each item has 2 events, 4 with the shrinkage. b follows a twice; c does once, at distance 2.
    found = by_name(log, links.followers(log, 2))
    assert found == {
        "a": pytest.approx({"b": (2 / 4) ** 0.5, "c": (0.5 / 4) ** 0.5}),
        "b": {"c": 0.5},
        "c": {},
    }
    assert list(by_name(log, links.followers(log, 1, backwards=True))["c"]) == ["b"]


@given(st.lists(st.text("abcdef", min_size=1, max_size=14), min_size=1, max_size=5))
def test_blocks_change_nothing_and_links_stay_within_a_history_and_its_reach(histories):
    log = EventLog.from_histories(dict(enumerate(map(list, histories))))
    met = Counter(
        (one, other)
        for history in histories
        for place, one in enumerate(history)
        for other in history[place + 1 : place + 11]
        if one != other
    )
    whole = links.followers(log, 6)
    assert {(a, b) for a, found in by_name(log, whole).items() for b in found} == set(met)
    assert (np.diff(whole[1]) <= 0).all()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(links, "_BLOCK_PAIRS", 15)
        np.testing.assert_array_equal(links.followers(log, 6), whole)


def test_only_the_types_to_predict_are_linked_to():
    log = EventLog.from_histories({1: [*"abc"]}).with_columns(
        is_positive=np.array([False, False, True])
    )
    assert {a: list(b) for a, b in by_name(log, links.followers(log, 3)).items()} == {
        "a": ["c"],
        "b": ["c"],
        "c": [],
    }


def test_a_rarer_label_links_more_strongly_and_a_common_one_not_at_all():
    crowd = {f"x{number}": ["common"] for number in range(250)}
    attributes = {"a": ["rare", "common"], "b": ["rare"], **crowd}
    shelves = dict.fromkeys("acd", ("shelf",))
    log = EventLog.from_histories(
        {1: [*"dd"]}, Catalog([*"abcd", *crowd], attributes, categories=shelves)
    )
    found = by_name(
        log, links.relatives(log.catalog.label_matrix(), np.pad(log.item_counts, (2, 0)), 5)
    )
    assert (list(found["a"]), found["x1"]) == (["b", "d", "c"], {})
