import io
import warnings

import pandas as pd
import pytest

from kseqrec import read_events

EVENTS = pd.DataFrame({"user": "u", "item": [*"abcab"], "time": range(5)})
PATHS = [("Books", "Crime", "Noir"), ("Books", "Art"), ("Films", "Crime")]


def paths(log):
    return [log.catalog.path_of(item) for item in "abc"]


def table(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("where", ["items", "events", "one in each"])
def test_columns_of_either_table_give_the_same_paths(where):
    items = table("item,Shop,kind,sort\na,Books,Crime,Noir\nb,Books,Art,\nc,Films,Crime,")
    sources = {
        "items": (EVENTS, items),
        "events": (EVENTS.merge(items), None),
        "one in each": (EVENTS.merge(items[["item", "Shop"]]), items.drop(columns="Shop")),
    }
    assert paths(read_events(*sources[where], domain="shop", hierarchy=["kind", "sort"])) == PATHS


@pytest.mark.parametrize(
    "cells",
    [
        ["Books > Crime > Noir", "Books>Art", "Films > Crime >"],
        ["Books|Crime|Noir", "Books|Art", "Films|crime"],
        [list(path) for path in PATHS],
    ],
)
def test_one_column_may_hold_whole_paths(cells):
    items = pd.DataFrame({"item": [*"abc"], "category": cells})
    assert paths(read_events(EVENTS, items, hierarchy="category")) == PATHS


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_label_takes_its_commonest_spelling_and_gaps_are_filled_from_other_rows():
    events = EVENTS.assign(shop=["Café Bar", None, "café  bar ", "CAFE\u0301 BAR", "Café Bar"])
    assert read_events(events, domain="shop").catalog.domains == ("Café Bar",)
    items = pd.DataFrame({"item": [*"abc"], "brand": ["Acme", "acme", "Acme"]})
    assert read_events(EVENTS, items).catalog.attributes == ("brand=Acme",)


def test_numbers_are_labels_too():
    with warnings.catch_warnings(action="ignore"):
        log = read_events(EVENTS.assign(shop=[1, 2, None, 1, 2]), domain="shop")
    assert log.catalog.domains == ("(no domain)", "1", "2")


def test_an_item_in_two_domains_is_refused():
    with pytest.raises(ValueError, match=r"puts 1 in several: 'a' is in \['x', 'y'\]"):
        read_events(EVENTS.assign(shop=[*"xxxyx"]), domain="shop")


def test_an_item_without_a_domain_keeps_its_events():
    with pytest.warns(UserWarning, match="no domain for 1 items, such as 'c'"):
        log = read_events(EVENTS, table("item,shop\na,x\nb,y"), domain="shop")
    assert log.in_domain("(no domain)").history("u") == ["c"]
    assert log.in_domain("x").catalog.items == ("a",)


def test_an_item_that_was_moved_takes_its_commonest_category():
    events = pd.DataFrame({"user": "u", "item": "a", "time": range(3), "kind": [*"xyy"]})
    with pytest.warns(UserWarning, match="differs between the rows of 1 items"):
        assert read_events(events, hierarchy="kind").catalog.path_of("a") == ("y",)


@pytest.mark.parametrize("role", ["domain", "hierarchy"])
def test_a_missing_or_empty_column_is_named(role):
    with pytest.raises(ValueError, match=f"no column 'shop' for `{role}=`.*'time'"):
        read_events(EVENTS, **{role: "shop"})
    with pytest.raises(ValueError, match="Column 'shop' is empty"):
        read_events(EVENTS.assign(shop=None), **{role: "shop"})
