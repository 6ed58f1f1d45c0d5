import gzip
import warnings

import numpy as np
import pandas as pd
import pytest

from kseqrec import read_events

CLEAN = "user,item,timestamp\nu1,b,20\nu2,007,5\nu1,007,10\n"
HISTORIES = {"u1": ["007", "b"], "u2": ["007"]}


@pytest.fixture
def write(tmp_path):
    def write(text, name="events.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def histories(log):
    return {user: log.history(user) for user in log.users}


def with_times(times):
    return "user,item,timestamp\n" + "".join(
        f'u,{item},"{time}"\n' for item, time in zip("cba", times, strict=True)
    )


@pytest.mark.parametrize(
    "times",
    [
        (1700000003, 1700000002, 1700000001),
        (1700000000003, 1700000000002, 1700000000001),
        (1700000000000000003, 1700000000000000002, 1700000000000000001),
        ("1700000000.003", "1700000000.002", "1700000000.001"),
        (100, 20, 3),
        ("2024-01-01 00:00:00.003", "2024-01-01 00:00:00.002", "2024-01-01"),
        ("2024-01-01T08:00:00-05:00", "2024-01-01T12:00:00Z", "2024-01-01T13:00:00+02:00"),
        ("01/03/2024", "13/02/2024", "14/01/2024"),
        ("03/01/2024", "02/13/2024", "01/14/2024"),
        ("1.3.2024 09:00", "13.2.2024 10:00", "14.1.2024 11:00"),
        ("1/13/2024 1:00 PM", "1/13/2024 11:00 AM", "1/13/2024 12:30 AM"),
        ("Jun 1, 2024", "May 2, 2024", "Apr 3, 2024"),
    ],
)
def test_in1_events_are_ordered_by_exact_time(write, times):
    assert read_events(write(with_times(times))).history("u") == ["a", "b", "c"]


def test_dates_that_could_be_read_two_ways_need_a_format(write):
    path = write(with_times(("01/03/2024", "02/02/2024", "03/01/2024")))
    with pytest.raises(ValueError, match=r"'01/03/2024' could be day-first.*time_format"):
        read_events(path)
    assert read_events(path, time_format="%d/%m/%Y").history("u") == ["a", "b", "c"]
    assert read_events(path, time_format="%m/%d/%Y").history("u") == ["c", "b", "a"]


@pytest.mark.parametrize("items", [["z", "a", "m"], ["z", "m", "a"], ["a", "z", "m"]])
def test_in2_ties_keep_file_order(items):
    table = pd.DataFrame({"user": "u", "item": items, "timestamp": 1})
    with warnings.catch_warnings(action="error"):
        assert [read_events(table, seed=seed).history("u") for seed in range(3)] == [items] * 3


@pytest.mark.parametrize("basket", [list("abcdef"), [8, 9, 10, 11, 100, 200], list("fedcba")])
def test_in2_ties_sorted_by_id_are_shuffled_with_the_seed_and_the_user_is_told(basket):
    rows = [(user, item, 5) for user in range(40) for item in basket]
    rows += [(user, 7, 9) for user in range(40)]
    table = pd.DataFrame(rows, columns=["user", "item", "timestamp"])
    with pytest.warns(UserWarning, match="sorted by item id"):
        first, again, other = (histories(read_events(table, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert len({tuple(history) for history in first.values()}) > 30
    assert all(sorted(h[:-1]) == sorted(map(str, basket)) and h[-1] == "7" for h in first.values())


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("user,item,timestamp", "User ID,productId,TIME"),
        CLEAN.replace("user,item,timestamp", "user_id:token,item_id:token,timestamp:float"),
        CLEAN.replace("u2", "\n,,\nu2") + "\n\n",
        CLEAN.replace("\n", "\r\n  \n", 2),
        "Sales export\n\n" + CLEAN,
        "Sales export,,\n,,\n" + CLEAN,
    ],
)
def test_files_as_people_save_them_read_like_the_clean_one(write, text):
    assert histories(read_events(write(text))) == HISTORIES


def test_every_kind_of_source_gives_the_same_log(write, tmp_path):
    table = pd.read_csv(write(CLEAN), dtype={"item": str})
    table.to_parquet(tmp_path / "e.parquet")
    table.to_json(tmp_path / "e.jsonl", orient="records", lines=True)
    compressed = write(gzip.compress(CLEAN.encode()), "e.csv.gz")
    odd_name = write(CLEAN, "it's [1].txt")
    for source in (table, tmp_path / "e.parquet", tmp_path / "e.jsonl", compressed, odd_name):
        assert histories(read_events(source)) == HISTORIES


def test_ids_that_look_like_something_else_stay_text(write):
    ids = ["NA", "null", "0", "00", "1e3", "#1", "2024-01-01", "é"]
    rows = "".join(f"{item},{item},{time}\n" for time, item in enumerate(ids))
    log = read_events(write("user,item,timestamp\n" + rows))
    assert histories(log) == {item: [item] for item in ids}


def test_whole_numbers_held_as_floats_lose_their_point():
    table = pd.DataFrame({"user": [1.0, np.nan], "item": [7.0, np.nan], "time": [1.0, np.nan]})
    assert histories(read_events(table)) == {"1": ["7"]}


def test_columns_can_be_named(write):
    path = write(CLEAN.replace("user,item,timestamp", "who,what,step"))
    assert histories(read_events(path, user="who", item="what", time="step")) == HISTORIES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item\nu,a\n", "no time column.*`time=`"),
        ("user,item,date,time\nu,a,2024-01-01,1200\n", "Any of.*pick one with `time=`"),
        ("u1,a,1\nu1,b,2\n", "No header names the item column"),
        ("user,item,timestamp\n", "no events"),
        ("", "No header"),
        (CLEAN.encode("utf-16"), "Save it as CSV in UTF-8"),
        (CLEAN + "u3,,7\n", "'item' is empty in 1 of 4 rows, first in data row 4"),
        (CLEAN + "u3,a,soon\n", "Data row 4, column 'timestamp': 'soon'"),
        (CLEAN + "u3,a,1.7E+12\n", "rounded by a spreadsheet"),
        (CLEAN + "u3,a,7,8\nu3,b,9\n", "in line 5"),
        (CLEAN + "u3,a\nu3,b,9\n", "'timestamp' is empty in 1 of 5 rows, first in data row 4"),
        (CLEAN + 'u3,a,"7\nu3,b,9\n', "EOF inside string"),
        (with_times(("2024-01-01", "2024-02-30", "2024-03-01")), "Data row 2.*'2024-02-30'"),
        (with_times(("12:00", "11:00", "10:00")), "is not a time"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(write, text, message):
    with pytest.raises(ValueError, match=rf"(?s)events\.csv: .*({message})"):
        read_events(write(text))


def test_attributes_come_from_the_items_table(write):
    items = write("item,title,brand,tags\n007,Tea,acme,hot|drink\nb,Jam,,\nc,Oil,zeta,\n", "i.csv")
    catalog = read_events(write(CLEAN), items, ["Brand", "tags"]).catalog
    assert catalog.items == ("007", "b")
    assert catalog.attributes_of("007") == ["brand=acme", "tags=drink", "tags=hot"]
    assert catalog.attributes_of("b") == []
    assert catalog.name_of("b") == "Jam"


def test_by_default_attributes_are_the_columns_whose_values_recur(write):
    items = pd.DataFrame(
        {"sku": ["007", "b", "b"], "url": [*"xyy"], "tags": [["p", "q"], ["p"], []]}
    )
    log = read_events(write(CLEAN), items)
    assert log.catalog.attributes == ("tags=p", "tags=q")
    assert len(log) == 3


def test_an_items_table_that_does_not_fit_is_refused(write):
    with pytest.raises(ValueError, match="None of its items has an event"):
        read_events(write(CLEAN), pd.DataFrame({"item": [7], "brand": ["x"]}))
    with pytest.raises(ValueError, match="no column 'colour'"):
        read_events(write(CLEAN), pd.DataFrame({"item": ["b"], "brand": ["x"]}), ["colour"])


def test_the_papers_format(write):
    log = read_events(write("1 3 1 2\n\n2 10 3\n", "a.txt"), write('{"3": [5, 5, 6]}', "a.json"))
    assert histories(log) == {"1": ["3", "1", "2"], "2": ["10", "3"]}
    assert log.catalog.attributes_of("3") == ["5", "6"]


def test_a_table_without_a_header_is_not_taken_for_the_papers_format(write):
    with pytest.raises(ValueError, match="User 1 has several lines"):
        read_events(write("1 5 1700000001\n1 6 1700000002\n", "a.txt"))


def test_beauty_has_its_published_size(paper_data):
    log = read_events(paper_data / "Beauty.txt", paper_data / "Beauty_item2attributes.json")
    sizes = len(log.users), len(log.catalog), len(log), len(log.catalog.attributes)
    assert sizes == (22_363, 12_101, 198_502, 637)
