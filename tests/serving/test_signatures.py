"""The export of a rule whose answers can be told by eye: a is the most popular, and h the least."""

import pytest

import kseqrec
from kseqrec.data import EventLog
from kseqrec.ranking import Successors
from tests.helpers import ask_without_keras

ITEMS = [*"abcdefg", "é h"]
CATALOG = kseqrec.Catalog(
    ITEMS,
    domains={item: "books" if item in "abcd" else "films" for item in ITEMS},
    categories={"b": ["old", "sale"], "c": ["new", "sale"], "e": ["old", "sale"], "f": ["new"]},
)
# Each user takes one item, but for the one who shows that f follows g.
EVENTS = [[item] for place, item in enumerate(ITEMS) for _ in range(40 - 4 * place)] + [["g", "f"]]
NO_FILTER = {
    "history": "a",
    "k": 3,
    "exclude_seen": True,
    **dict.fromkeys(("excluded", "allowed", "domain", "category"), ""),
}
FILTERS = [
    ({}, "bce"),
    ({"exclude_seen": False, "k": 2}, "ab"),
    ({"excluded": "c\tunknown\tb"}, "efg"),
    ({"allowed": "g\tunknown\tc\ta\tg\td"}, "cg"),
    ({"allowed": "\t"}, ""),
    ({"allowed": "unknown"}, ""),
    ({"domain": "films", "k": 9}, "efgé h"),
    ({"domain": "games"}, ""),
    ({"category": "sale"}, "bce"),
    ({"category": "old\tsale", "domain": "films"}, "e"),
    ({"history": "", "category": "new"}, "cf"),
]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def replies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    model = Successors(EventLog.from_histories(dict(enumerate(EVENTS)), CATALOG))
    version = kseqrec.export(model, folder, available=[item for item in ITEMS if item != "d"])
    rows = [NO_FILTER | changes for changes, _ in FILTERS]
    histories = ["a\tnever-seen\tg\t", "", "x\ty", "d", "\t".join("abc" + "e" * 99)]
    requests = {
        "awkward": ("serving_default", {"history": histories, "k": [2, 2, 1, 1, 9]}),
        "no k": ("serving_default", {"history": ["a", "b"], "k": [0, -1]}),
        "filters": ("recommend", {field: [row[field] for row in rows] for field in NO_FILTER}),
        "score": ("score", {"history": ["g", "a", "a"], "candidates": ["g\td\tx\tf\ta", "", "d"]}),
        "similar": ("similar", {"item": ["d", "a", "x"], "k": [9, 1, 9]}),
        "items": ("item_vectors", {"item": ["b", "d", "x"]}),
        "users": ("user_vectors", {"history": ["a\tx", ""]}),
        "at most 10000": ("serving_default", {"history": ["a"], "k": [2**31 - 1]}),
        "at most 256 rows": ("user_vectors", {"history": ["a"] * 257}),
        "at most 4194304 bytes": ("user_vectors", {"history": ["a\t" * (2**21 + 1)]}),
        "at most 10000 candidates": ("score", {"history": ["a"], "candidates": ["b\t" * 10_001]}),
        "one value for each row": ("serving_default", {"history": ["a", "b"], "k": [1]}),
    }
    return ask_without_keras({key: (version, *rest) for key, rest in requests.items()}, folder)


def lists_in(reply):
    assert [sum(map(bool, items)) for items in reply["items"]] == reply["count"]
    return ["".join(items) for items in reply["items"]]


def test_awkward_requests_get_a_sound_answer(replies):
    reply = replies["awkward"]
    assert lists_in(reply) == ["fb", "ab", "a", "a", "fgé h"]
    assert reply["unknown"] == [1, 0, 2, 0, 0]
    assert reply["is_popular"] == [False, True, True, False, False]
    assert reply["scores"][1] == pytest.approx([40 / 210, 36 / 210, *[0] * 7])
    assert (replies["no k"]["items"], replies["no k"]["count"]) == ([[], []], [0, 0])


def test_each_row_has_its_own_filters(replies):
    assert lists_in(replies["filters"]) == [expected for _, expected in FILTERS]


def test_candidates_come_back_best_first_if_known_and_in_stock(replies):
    assert lists_in(replies["score"]) == ["fag", "", ""]
    assert replies["score"]["scores"][0] == [41 + 21, 40, 17, 0]


def test_an_item_out_of_stock_has_similar_items_but_is_none(replies):
    assert lists_in(replies["similar"]) == ["abcefgé h", "b", ""]
    assert replies["similar"]["unknown"] == [0, 0, 1]


def test_vectors_say_where_there_is_none(replies):
    items = {
        "vectors": [[36], [0], [0]],
        "is_available": [True, False, False],
        "unknown": [0, 0, 1],
    }
    assert replies["items"] == items
    assert replies["users"] == {"vectors": [[1], [0]], "is_empty": [False, True], "unknown": [1, 0]}


def test_a_request_past_a_limit_is_refused_by_name(replies):
    refusals = {label: reply["error"] for label, reply in replies.items() if "error" in reply}
    assert [label in error for label, error in refusals.items()] == [True] * 5
