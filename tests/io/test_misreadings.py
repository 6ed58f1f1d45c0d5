"""Files that a careless reader would take for something else, without an error."""

import numpy as np
import pandas as pd
import pytest

from kseqrec import read_events
from kseqrec.data import read_again
from tests.helpers import cli, histories

START, DAY = 1_700_000_000, 86_400
RATED = pd.DataFrame(
    {
        "user": "u",
        "item": [*"abcde"],
        "time": range(5),
        "Rating": [5, -1, 4, None, 3.5],
        "country": ["DE", "de", "FR", "New Zealand", None],
        "code": ["007", "7", "7.0", "8", "x"],
        "shipped": ["2024-01-05", "2024-02-01", "2024-03-01", "2024-03-02", None],
    }
)


@pytest.mark.parametrize("separator", ["\t", ","])
def test_two_stray_quotes_do_not_swallow_the_rows_between_them(write, separator):
    rows = ["user item time review", 'u a 1 "Great', "u b 2 ok", 'u c 3 12"', "u d 4 x"]
    with pytest.raises(ValueError, match="Line 2 opens a quote"):
        read_events(write("\n".join(rows).replace(" ", separator)))
    real = 'user,item,time,review\nu,a,1,"Fine.\nBig, red, cheap, good"\nu,b,2,x\n'
    assert read_events(write(real)).history("u") == [*"ab"]


@pytest.mark.parametrize(
    "users",
    [
        np.array([1234567890123456789, 1234567890123456790], float),
        np.array([20_000_001, 20_000_002], np.float32),
        ["1.2345678901234568e+18", "7"],
        ["1.2345678901234568E18", "7"],
    ],
)
def test_ids_that_a_float_has_rounded_are_refused(users):
    with pytest.raises(ValueError, match=r"Row 1, column 'user'.*may stand for several ids"):
        read_events(pd.DataFrame({"user": users, "item": "a", "time": [1, 2]}))


def test_a_whole_number_has_one_spelling_whatever_its_source(write):
    events = pd.DataFrame({"user": 1.0, "item": [101.0, 102.0], "time": [1, 2]})
    items = write("item,brand\n101,x\n102.00,x\n", "items.csv")
    json_lines = write(events.to_json(orient="records", lines=True), "e.jsonl")
    for source in (events, write(events.to_csv()), json_lines, write(events.to_parquet(), "e.pq")):
        log = read_events(source, items)
        assert histories(log) == {"1": ["101", "102"]}
        assert log.catalog.attributes_of(102) == ["brand=x"]


@pytest.mark.parametrize(
    ("name", "dates"), [("watched_at", [START, START + DAY]), ("Datum", ["1.3.2024", "13.3.2024"])]
)
def test_a_column_of_dates_beside_a_time_of_mere_numbers_is_a_question(name, dates):
    events = pd.DataFrame({"user": "u", "item": [*"ab"], "time": [300, 20], name: dates})
    with pytest.raises(ValueError, match=f"Either 'time' or '{name}'.*`time=`"):
        read_events(events)
    assert read_events(events, time=name).history("u") == [*"ab"]
    assert read_events(events.drop(columns=name).assign(serial=START)).history("u") == [*"ba"]


def test_inspect_says_which_columns_it_uses_and_which_it_leaves(write, tmp_path):
    write("Customer,sku,date,price,note\nu,a,2024-01-01,3,x\nu,b,2024-01-02,4,y\n")
    write("sku,title,brand,sold\na,Tea,x,1\nb,Jam,x,1\n", "items.csv")
    out = cli("inspect events.csv --items items.csv", cwd=tmp_path).out
    rows = {line[:22].strip(): line[22:].strip() for line in out.splitlines()}
    assert rows["Columns used"] == "Customer (user), sku (item), date (time)"
    assert rows["Columns not used"] == "price, note"
    assert rows["Item columns used"] == "title (name), brand (attributes)"
    assert rows["Item columns not used"] == "sold"


@pytest.mark.parametrize(
    "odd", [170_000, 170_000_000, -1, 0, START * 1000, START + 400 * DAY, 2_000_000_000, 10**18]
)
def test_one_time_far_from_the_others_names_its_line_and_can_be_dropped(write, odd):
    times = [*range(START, START + 30 * DAY, DAY), odd]
    path = write(
        "user,item,time\n" + "".join(f"u{n % 10},i{n},{time}\n" for n, time in enumerate(times))
    )
    with pytest.raises(ValueError, match=rf"Line 32, column 'time': '{odd}' is far.*drop_incompl"):
        read_events(path)
    log = read_events(path, drop_incomplete=True)
    assert (len(log), log.has_dates) == (30, True)


@pytest.mark.parametrize("odd", ["2033-01-01", "1970-01-01", "1900-01-01", "9999-12-31"])
def test_so_does_a_date_unless_a_cut_off_confirms_it(odd):
    dates = [*pd.date_range("2005-01-01", "2024-01-01", 500).astype(str).str[:10], odd]
    events = pd.DataFrame({"user": "u", "item": range(501), "date": dates})
    with pytest.raises(ValueError, match=r"Row 501.*is far from the other times"):
        read_events(events)
    assert len(read_events(events, since="1800-01-01", until="9999-01-01")) == 501 - (odd > "9")


def test_excels_serial_dates_are_real_times():
    log = read_events(pd.DataFrame({"user": "u", "item": [*"ab"], "date": [45292, 45292.5]}))
    assert log.times.tolist() == list(pd.to_datetime(["2024-01-01 00:00", "2024-01-01 12:00"]))


def test_a_stated_format_holds_with_and_without_a_clock():
    times = ["01/02/2024 1:00 pm", "01/02/2024", "02/01/2024 9:00 am"]
    events = pd.DataFrame({"user": "u", "item": [*"cba"], "time": times})
    for form in ("%d/%m/%Y", "%d/%m/%Y %I:%M %p"):
        assert read_events(events, time_format=form).history("u") == [*"abc"]


def test_a_word_for_a_gap_is_no_attribute_and_a_number_has_one_spelling(write):
    items = write("item,price,brand\na,9.50,NULL\nb,10.00,\\N\nc,10.0,N/A\nd,9.5,Acme\n", "i.csv")
    catalog = read_events(
        RATED.drop(columns=["Rating", "shipped"]), items, ["price", "brand"]
    ).catalog
    assert catalog.attributes == ("brand=Acme", "price=10", "price=9.5")


def test_numbers_dates_and_flags_are_attributes_only_when_named():
    twice = {
        "units_sold": [12, 7],
        "price": ["$1,200.50", "9,99 €"],
        "last_sold": ["2024-03-01", "Mar 3, 2024"],
        "bestseller": [True, False],
        "hot": ["yes", "No"],
        "on_sale": ["x", None],
        "brand": ["Acme", "3M"],
        "category_id": [1, 2],
        "tags": ["1|2", "2|3"],
    }
    items = pd.DataFrame({"item": [*"abcd"], **{name: own * 2 for name, own in twice.items()}})
    events = RATED[["user", "item", "time"]]
    used = {name.partition("=")[0] for name in read_events(events, items).catalog.attributes}
    assert used == {"brand", "category_id", "tags"}
    assert read_events(events, items, "units_sold").catalog.attributes_of("a") == ["units_sold=12"]


@pytest.mark.parametrize(
    ("where", "left"),
    [
        ("rating >= 4", "ac"),
        ("rating>0 and country = DE", "a"),
        (["Rating <= 4", "country != fr"], "be"),
        ("rating == 4.0", "c"),
        ("(rating > -5) & (country != null)", "abc"),
        ("rating > -5 and country not in {DE, FR}", "e"),
        ("rating > -5 and country in (FR, 'New Zealand')", "c"),
        ("rating > -5 and country not in DE, FR", "e"),
        ("rating > -5 and code = 7", "bc"),
        ("rating > -5 and code = '007'", "a"),
        ("rating > -5 and shipped >= 2024-02-01", "bc"),
    ],
)
def test_where_keeps_the_rows_that_meet_it(where, left, write):
    semicolons = write(RATED.to_csv(sep=";", decimal=","))
    for source in (RATED, semicolons):
        log = read_events(source, time="time", where=where)
        assert "".join(log.history("u")) == left
        assert sum(log.origin.removed.values()) == 5 - len(left)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("stars > 3", "no column 'stars' for `where=`"),
        ("rating > 3 or rating < 1", "cannot be read"),
        ("rating", "cannot be read"),
        ("country != DE, FR", "use 'in' or 'not in'"),
        ("rating != 0", "negative in 1 rows"),
        ("__import__('os').getcwd() > 1", "no column"),
        ("rating > high", "needs a number"),
        ("code > 3", "Row 5, column 'code': 'x' is not a number"),
        ("user != ann", "must not name users"),
    ],
)
def test_a_condition_that_cannot_apply_is_an_error(where, message):
    with pytest.raises(ValueError, match=message):
        read_events(RATED, time="time", where=where)


@pytest.mark.parametrize("name", ["Rating", "qty"])
def test_a_negative_rating_or_quantity_has_to_be_explained(name, write):
    events = RATED[["user", "item", "time"]].assign(**{name: [5, -1, 4, 0, 3]})
    for source in (events, write(events.to_csv())):
        with pytest.raises(ValueError, match=f"negative in 1 rows.*'{name} > 0'.*'{name} >= -1'"):
            read_events(source)
    assert len(read_events(events, where=f"{name} > 0")) == 3
    assert len(read_events(events, where=f"{name} >= -1")) == 5


def test_a_remembered_condition_is_never_dropped_for_a_log_that_lacks_its_column():
    events, earlier = RATED[["user", "item", "time"]], {"where": ["rating >= 4"]}
    with pytest.raises(ValueError, match="no column 'rating'"):
        read_again(events, earlier)
    assert len(read_again(events, earlier, where="")) == 5


def test_items_whose_events_lie_beyond_a_cut_off_stay_among_all_items():
    events, items = RATED[["user", "item", "time"]], pd.DataFrame({"item": [*"abcdef"]})
    for cut in ({"until": 2}, {"since": 3}, {"where": "time = 1"}):
        assert read_events(events, items, all_items=True, **cut).catalog.items == (*"abcdef",)


def test_ids_to_drop_come_in_any_container_or_file_and_a_near_miss_is_an_error(write):
    events = pd.DataFrame({"user": ["7", "8", "Ann"], "item": "a", "time": [1, 2, 3]})
    listed = write("Customer ID\r\n7\r\n8.0\r\n", "leavers.txt")
    table = write("name;user_id\nx;7\ny;8\n", "leavers.csv")
    for ids in ([7, 8], pd.Series([7, None, 8]), {b"7", "8"}, listed, str(table), [listed, 7]):
        assert read_events(events, drop_users=ids).users.tolist() == ["Ann"]
    for ids in (["ann"], ["007"], write("7,8", "line.txt"), ["leavers.txt"]):
        with pytest.raises(ValueError, match="`drop_users=` holds"):
            read_events(events, drop_users=ids)
    with pytest.raises(FileNotFoundError):
        read_events(events, drop_users="missing.txt")


def test_stray_quotes_are_found_among_ids_of_any_shape(write):
    rows = [f"{'7f'[n % 2]}{n}\tB{n}\t{START + n}\tok" for n in range(9)]
    rows[2], rows[4], rows[6] = rows[2][:-2] + '"Great', rows[4][:-3], rows[6] + ' 12"'
    with pytest.raises(ValueError, match="Line 4 opens a quote"):
        read_events(write("\n".join(["user\titem\ttime\treview", *rows])))


def test_one_users_return_after_a_long_break_is_no_stray_time():
    times = [*range(START, START + 29 * 3600, 3600), START + 45 * DAY]
    events = pd.DataFrame({"user": "u", "item": range(30), "time": times})
    assert len(read_events(events, drop_incomplete=True)) == 30


def test_a_condition_knows_flags_and_days_and_reports_a_value_that_no_row_has(caplog):
    days = pd.to_datetime(["2024-06-01 10:00", "2024-06-02 10:00"])
    events = pd.DataFrame({"user": "u", "item": [*"ab"], "time": days, "gift": [False, True]})
    for where in ("gift != 1", "gift = false", "time != 2024-06-02"):
        assert read_events(events, where=where).history("u") == ["a"]
    read_events(events, where="item != typo")
    assert "No row has the value 'typo'" in caplog.text


def test_the_lines_of_a_basket_keep_their_fields_where_some_lack_one():
    lines = [[{"sku": "a", "qty": 1}, {"sku": "b", "qty": -1}], [{"sku": "c"}]]
    events = pd.DataFrame({"user": "u", "items": lines, "time": [1, 2]})
    assert read_events(events, where="items.qty != -1").history("u") == [*"ac"]


def test_baskets_in_one_cell_are_never_items(write):
    assert read_events(write("user,item,time\nu,[7 3],1\n"), ties="file").history("u") == [*"73"]
    with pytest.raises(ValueError, match="holds several items"):
        read_events(write("user,item,time\nu,7|3,1\nu,3|5,2\nu,5|7,3\n"))


def test_a_clock_joins_its_date_and_a_finer_time_is_a_question():
    events = pd.DataFrame({"user": "u", "item": [*"ba"], "order_date": "2024-01-01"})
    assert read_events(events.assign(order_time=["11:00", "9:00"])).history("u") == [*"ab"]
    with pytest.raises(ValueError, match="Either 'order_date' or 'viewed_at'"):
        read_events(events.assign(viewed_at=["2024-01-01 11:00", "2024-01-01 09:00"]))


@pytest.mark.parametrize("known", [20240101, 45292])
def test_many_zeros_among_dates_do_not_turn_the_log_undated(known):
    events = pd.DataFrame({"user": "u", "item": range(6), "date": [0, 0, *range(known, known + 4)]})
    with pytest.raises(ValueError, match=r"Row 1.*far from the other times"):
        read_events(events)


def test_a_list_of_users_is_not_read_from_its_row_numbers(write):
    events = pd.DataFrame({"user": [1, 17], "item": "a", "time": [1, 2]})
    with pytest.raises(ValueError, match="no user column"):
        read_events(events, drop_users=write("id,customer_no\n1,17\n"))


def test_a_dropped_user_stays_dropped_in_another_letter_case():
    events = pd.DataFrame({"user": ["ANN", "ben"], "item": "a", "time": [1, 2]})
    assert read_again(events, {"drop_users": ["ann"]}).users.tolist() == ["ben"]
