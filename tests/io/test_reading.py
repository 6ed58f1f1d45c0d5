import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
import tensorflow as tf

from kseqrec import read_events
from kseqrec.data import read_again
from tests.helpers import histories

CLEAN = "user,item,timestamp\nu1,b,20\nu2,007,5\nu1,007,10\n"
HISTORIES = {"u1": ["007", "b"], "u2": ["007"]}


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
        (20240301, 20240229, 20231231),
        ("01032024", "13022024", "14012024"),
        ("2024-01-01 00:00:00.003", "2024-01-01 00:00:00.002", "2024-01-01"),
        ("2024-01-01T08:00:00-05:00", "2024-01-01T12:00:00Z", "2024-01-01T13:00:00+02:00"),
        ("01/03/2024", "13/02/2024", "14/01/2024"),
        ("03/01/2024", "02/13/2024", "01/14/2024"),
        ("1.3.2024 09:00", "13.2.2024 10:00", "14.1.2024 11:00"),
        ("1/13/2024 1:00 PM", "1/13/2024 11:00 AM", "1/13/2024 12:30 AM"),
        ("Jun 1, 2024", "May 2, 2024", "Apr 3, 2024"),
        ("1/29/2024 7:05 pm", "1/29/2024 1:05 pm", "1/29/2024 12:05 pm"),
        ("29.01.2024 1:05 p.m.", "29.01.2024 11:05:30 a.m.", "29.01.2024 12:05 a.m."),
        ("1/31/2024 1:01:00 PM", "1/30/2024", "1/29/2024 7:01:00 AM"),
        ("20240103101010.900", "20240103101010.500", "20240103101010.100"),
        ("20240103T101011", "202401031010", "20240103"),
        (
            "Mon, 29 Jan 2024 11:05:00 GMT",
            "Mon, 29 Jan 2024 11:05:00 GMT+0100",
            "Sun, 28 Jan 2024 11:05:00 GMT",
        ),
        ("45321.75", "45321.5", "45320"),
        ("45321,75", "45321,5", "45320"),
        (
            "Wed Oct 10 20:19:24 +0000 2018",
            "Wed Oct 10 21:19:24 +0200 2018",
            "Tue Oct 09 23:00:00 +0000 2018",
        ),
        ("10/Oct/2000:13:55:36 -0700", "10/Oct/2000:13:55:36 +0000", "09/Oct/2000:13:55:36 -0700"),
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
        "Item, by month\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("0\n", "0,\n"),
        CLEAN.replace(",", "::").rstrip(),
        CLEAN.replace(",b,", ', "b",'),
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
    stream = tf.data.Dataset.from_tensor_slices(table.to_dict("list"))
    frames = (table, table.set_index("user"), pl.from_pandas(table), stream, stream.batch(2))
    for source in (*frames, tmp_path / "e.parquet", tmp_path / "e.jsonl", compressed, odd_name):
        assert histories(read_events(source)) == HISTORIES


def test_several_tables_may_each_have_their_own_format(write):
    january = write("user,item,date\nu,b,02/01/2024\n", "january.csv")
    later = pd.DataFrame({"SKU": ["c", "a"], "Customer": "u", "Time": ["13/01/2024", "01/01/2024"]})
    assert read_events([january, later]).history("u") == ["a", "b", "c"]  # The 13th tells.
    with pytest.raises(ValueError, match=r"b\.csv: Line 3, column 'ts'"):
        read_events([write(CLEAN), write("user,item,ts\nu,a,1\nu,b,x\n", "b.csv")])
    with pytest.raises(ValueError, match="given twice"):
        read_events([january, january])


def test_json_lines_keep_their_numbers_spelling_whatever_the_keys_and_types(write):
    lines = [
        '{"user": 9007199254740993, "item": 1.50, "time": 2}',
        "",
        '{"time": "1", "extra": {"a": []}, "item": "007", "user": "9007199254740993"}',
    ]
    log = read_events(write("\n".join(lines), "e.jsonl"))
    assert histories(log) == {"9007199254740993": ["007", "1.50"]}
    with pytest.raises(ValueError, match="Line 2 is not one JSON object"):
        read_events(write(lines[0] + "\n{oops", "e.jsonl"))


def test_long_integer_ids_beside_a_gap_are_not_rounded():
    frame = pl.DataFrame({"user": [2**53 + 1, None], "item": [7, 8], "time": [1, 2]})
    assert histories(read_events(frame, drop_incomplete=True)) == {str(2**53 + 1): ["7"]}


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "utf-16", "utf-8-sig"])
def test_another_encoding_can_be_named(write, encoding):
    path = write(("Título\r\n" + CLEAN.replace("b", "é")).encode(encoding))
    assert read_events(path, encoding=encoding).history("u1") == ["007", "é"]


@pytest.mark.parametrize("separator", ["::", "\t", ",", ";", "|", " "])
def test_a_file_without_a_header_takes_names(write, separator):
    path = write("u1,b,5,20\nu2,007,5,5\nu1,007,5,10\n".replace(",", separator), "e.dat")
    assert histories(read_events(path, columns=["user", "item", "stars", "time"])) == HISTORIES
    with pytest.raises(ValueError, match="do not have one cell for each"):
        read_events(path, columns=["user", "item", "time"])  # The stars would pass for times.


def test_a_date_and_a_clock_in_two_columns_are_one_time(write):
    text = "user,item,Time,Date\nu,c,08:00,2024-01-02\nu,b,10:30,2024-01-01\nu,a,09:00,2024-01-01"
    assert read_events(write(text)).history("u") == ["a", "b", "c"]


def test_an_order_column_stands_in_for_times_or_breaks_their_ties():
    table = pd.DataFrame({"user": "u", "item": [*"bca"], "step": [10, 1, 9]})
    assert read_events(table, order="step").history("u") == ["c", "a", "b"]
    assert read_events(table, order="step").times is None
    assert read_events(table.assign(time=[1, 2, 1]), order="step").history("u") == ["a", "b", "c"]


@pytest.mark.filterwarnings("error")
def test_in2_an_option_decides_about_ties():
    table = pd.DataFrame({"user": "u", "item": [*"zabcdefgy"], "time": [1] + [2] * 7 + [3]})
    kept, turned, mixed = (
        "".join(read_events(table, ties=ties).history("u"))
        for ties in ("file", "reverse", "shuffle")
    )
    assert (kept, turned) == ("zabcdefgy", "zgfedcbay")
    assert mixed not in (kept, turned)
    assert (mixed[0], sorted(mixed[1:-1]), mixed[-1]) == ("z", [*"abcdefg"], "y")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("e.xlsx", b"PK", "not a whole workbook"),
        (
            "e.csv.gz",
            gzip.compress(CLEAN.encode() * 99, mtime=0)[:-9],
            "cannot be read.*copy it again",
        ),
        ("e.parquet", b"text", "Parquet"),
    ],
)
def test_a_file_of_another_kind_is_named(write, name, content, message):
    with pytest.raises((ValueError, OSError), match=f"{name}.*{message}"):
        read_events(write(content, name))


@pytest.mark.parametrize("odd", ["007", "00", "+7", "0x7", "7.5", "07.0", "\u0667", "7" * 20])
def test_one_odd_spelling_among_plain_numbers_is_an_id_of_its_own(write, odd):
    log = read_events(write(f"user,item,time\n1,7,1\n1,{odd},2\n1,0,3\n1,10,4\n"))
    assert log.history(1) == ["7", odd, "0", "10"]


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
        ("", "The file is empty"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8, or.*utf-16"),
        (CLEAN.encode("utf-16-le"), "Save it as UTF-8"),
        ((CLEAN * 9 + "é,a,1").encode("latin-1"), "encoding='events.csv=cp1252'"),
        (CLEAN + "u3,,7\n", "Line 5, column 'item'.* 1 of 4 rows.*drop_incomplete"),
        (CLEAN + "u3,a,soon\n", "Line 5, column 'timestamp': 'soon'"),
        (CLEAN + "u3,a,1.7E+12\n", "rounded by a spreadsheet"),
        (CLEAN + "u3,a,7,8\nu3,b,9\n", "Line 5 has 4 cells"),
        (CLEAN + "u3,a\nu3,b,9\n", "Line 5, column 'timestamp': The time is empty"),
        (CLEAN + 'u3,a,"7\nu3,b,9\n', "Line 5 opens a quote"),
        ('user,item,time,note\nu,a,1,"5 inch\nu,b,2,\n', "Line 2 opens a quote"),
        ('Title\nuser,item,time,note\n\nu,a,1,"two\nlines"\nu,b,x,\nu,c,3,', "Line 6, col"),
        (CLEAN + "u3,4.00638E+12,7\n", "Line 5, column 'item'.*rounded by a spreadsheet"),
        (with_times((1700000003, 1700000002000, 1700000001)), "Line 3.*another unit"),
        (with_times(("01032024", "02022024", "03012024")), "day-first or month-first"),
        ("u1,a,1\nu1,b,2\n" + CLEAN, "header is on line 3, below rows of data"),
        ("user,item,item,time\nu,a,b,1\n", "2 columns are called 'item'"),
        (with_times(("2024-01-01", "2024-02-30", "2024-03-01")), "Line 3.*'2024-02-30'"),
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


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("id,title,tags\nb,Jam,p|q\n", None),
        ("item,title,tags\nb,Jam,\"['p', 'q']\"\n", None),
        ("item_id:token\ttitle:token_seq\ttags:token_seq\nb\tJam\tp q\n", None),
        ('b::Jam::p|q\n007::Tea: "the movie::\n', ["item", "title", "tags"]),
        ("b,Jam,p|q,1,0\n007,movie,,0,0\n", ["item", "title", "tags", "..."]),
    ],
)
def test_items_as_public_sets_and_shops_write_them(write, text, names):
    catalog = read_events(write(CLEAN), write(text, "i.txt"), "tags", item_columns=names).catalog
    assert [name.partition("=")[2] for name in catalog.attributes_of("b")] == ["p", "q"]
    assert catalog.name_of("b") == "Jam"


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


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (["310124", "010224", "150124"], {}, "Line 3.*looks like a date.*%d%m%y"),
        (["2024-01-01 10:00"] * 3, {"time_format": "%Y-%m-%d %H:%m"}, "one code twice"),
        (["2024-01-01"] * 3, {"time_format": "%d/%m/%Y"}, "does not fit times such as"),
        (["2024-01-01", "NULL", "0000-00-00"], {}, "Line 3.*empty, in 2 of 3.*drop_incomplete"),
    ],
)
def test_times_that_would_be_misread_name_their_fix(write, times, options, message):
    with pytest.raises(ValueError, match=message):
        read_events(write(with_times(times)), **options)


def test_bigquerys_times_are_read_with_and_without_fractions(write):
    times = ["2024-01-01 10:00:01 UTC", "2024-01-01 10:00:00.123456 UTC", "2024-01-01 10:00:00 UTC"]
    assert read_events(write(with_times(times))).history("u") == [*"abc"]


def test_a_nested_id_is_named(write):
    cell = '{"id": 1}'
    lines = f'{{"user": "u", "item": "a", "time": 1}}\n{{"user": "u", "item": {cell}, "time": 2}}'
    with pytest.raises(ValueError, match=r"Line 2, column 'item'.*not one value"):
        read_events(write(lines, "e.jsonl"), item="item")


def test_users_that_one_file_spells_as_floats_are_not_doubled(write):
    first, second = write("user,item,time\n7,a,1\n", "a.csv"), write("user,item,time\n7.0,b,2\n")
    assert histories(read_events([first, second])) == {"7": ["a", "b"]}


def test_a_later_file_in_the_papers_format_carries_the_histories_on(write):
    files = [write("1 5 6\n2 7 8 9\n", "a.txt"), write("2 3 4\n", "b.txt")]
    assert read_events(files).history(2) == [*"78934"]


def test_reading_again_drops_only_what_does_not_fit():
    table = pd.DataFrame(
        {"user": "u", "visit": ["s", "s", "t"], "item": [*"abc"], "time": [1, 2, 3]}
    )
    earlier = {"user": "visit", "time": "when"}
    assert read_again(table, earlier).users.tolist() == ["s", "t"]
    with pytest.raises(ValueError, match="The user is empty"):
        read_again(table.assign(visit=["s", None, "t"]), earlier)


def test_items_without_events_join_on_request_unless_a_filter_removed_them():
    events = pd.DataFrame({"user": "u", "item": [*"aab"], "time": [1, 2, 3]})
    items = pd.DataFrame({"item": [*"abcd"], "colour": "red"})
    assert read_events(events, items).catalog.items == ("a", "b")
    catalog = read_events(events, items, all_items=True, min_item_events=2, drop_items="d").catalog
    assert (catalog.items, catalog.attributes_of("c")) == (("a", "c"), ["colour=red"])
