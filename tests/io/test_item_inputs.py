import numpy as np
import pandas as pd
import pytest

from kseqrec import Catalog, read_events
from kseqrec.data.words import bags_of, word_matrix
from kseqrec.schema import as_seconds

EVENTS = pd.DataFrame({"user": "u", "item": range(50), "time": range(50)})
ITEMS = pd.DataFrame(
    {"item": range(50), "title": "Tea", "blurb": "A fine leaf", "price": range(50)}
)


def test_text_columns_join_the_title_and_are_kept_with_the_catalogue():
    assert read_events(EVENTS, ITEMS).catalog.text_of("3") == "Tea"
    catalog = Catalog.from_json(read_events(EVENTS, ITEMS, text="Blurb").catalog.to_json())
    assert (catalog.text_of("3"), catalog.name_of("3")) == ("Tea A fine leaf", "Tea")
    with pytest.raises(ValueError, match="story"):
        read_events(EVENTS, ITEMS, text="story")
    with pytest.raises(ValueError, match="add `items=`"):
        read_events(EVENTS, text="blurb")


def test_a_number_of_the_items_table_becomes_its_decile_when_it_is_named():
    catalog = read_events(EVENTS, ITEMS, attributes=[], features="price").catalog
    deciles = [catalog.attributes_of(item) for item in ("0", "4", "5", "49")]
    assert deciles == [[f"price=decile {number}"] for number in (1, 1, 2, 10)]
    with pytest.raises(ValueError, match="weight"):
        read_events(EVENTS, ITEMS, features="weight")


def test_types_and_dates_join_the_schema_unasked():
    table = EVENTS[:4].assign(event=["Buy", "view", "VIEW", "\uff56iew"])
    assert read_events(table).columns_for(read_events(table).catalog.schema)[
        "event_type"
    ].tolist() == [2, 1, 1, 1]
    dated = read_events(table.assign(time=pd.date_range("2024-01-01", periods=4)))
    assert [column.name for column in dated.catalog.schema] == ["event_type", "time"]
    assert np.diff(dated.seconds).tolist() == [86_400] * 3


def test_a_time_is_missing_only_if_it_is_absent_or_out_of_reach():
    times = np.array(["NaT", "1900-01-01", "2100-01-01", "2001-01-01", "1970-01-01"], "M8[s]")
    assert (as_seconds(times) == 0).tolist() == [True, True, True, False, False]


@pytest.mark.parametrize(
    ("title", "alike", "other"),
    [
        ("Rock &amp; Roll", "ROLL-on", "camp lamp"),
        ("Straße", "STRASSE 2", "Strass"),
        ("ｉＰｈｏｎｅ", "iphone case", "phone"),  # noqa: RUF001
        ("किताब लाल", "नीली किताब", "कातिब"),
        ("東京タワー", "東京の地図", "京都の東"),
        ("ข้าวผัด", "ผัดไทย", "ต้มยำ"),
    ],
)
def test_titles_share_words_in_any_script(title, alike, other):
    words = word_matrix(Catalog([*"abc"], names={"a": title, "b": alike, "c": other})).toarray()
    assert (words[2] @ words[3] > 0, words[2] @ words[4]) == (True, 0)


def test_a_bag_keeps_the_rarest_shared_words_with_the_most_weight():
    names = {"a": "tea jade only", "b": "tea jade", "c": "tea", "d": ""}
    term_ids, weights = bags_of([word_matrix(Catalog([*"abcd"], names=names))], width=3, size=8)
    assert term_ids[2].tolist() == term_ids[3].tolist()
    assert weights[2, 0, 0] > weights[2, 0, 1] > weights[2, 0, 2] == 0
    np.testing.assert_allclose(np.linalg.norm(weights[2:, 0], axis=1), [1, 1, 1, 0], atol=1e-6)
