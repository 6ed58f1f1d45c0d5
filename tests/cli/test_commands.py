import io
import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import kseqrec
from tests.helpers import cli

SCRIPT = "<script>alert('x')</script>"
ITEMS = ["0", "1", "2", "007", "=1+1", SCRIPT, "-5", "a,b", *(f"sku-{n}" for n in range(32))]


def table_of(text):
    return pd.read_csv(io.StringIO(text), dtype={"user": str, "item": str}, keep_default_na=False)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Users mostly step through ITEMS. Times are a millisecond apart, and rows run newest first."""
    folder, random = tmp_path_factory.mktemp("shop"), np.random.default_rng(0)
    rows = [
        (f"u{user}", ITEMS[place % len(ITEMS)], 1_700_000_000_000 + step)
        for user in range(300)
        for step, place in enumerate(user + np.cumsum(random.choice([1, 1, 1, 1, 2, 5], 6)))
    ]
    events = pd.DataFrame(rows[::-1], columns=["Customer ID", "SKU", "when"])
    events.to_csv(folder / "events.csv", sep=";", index=False)
    items = {"sku": ITEMS, "title": [f"{SCRIPT} {item}" for item in ITEMS]}
    pd.DataFrame(items).to_csv(folder / "items.csv", index=False)
    flags = "--items items.csv --time when --split last --no-refit --epochs 12"
    trained = cli(f"train events.csv --out model {flags}", cwd=folder)
    assert "Seen items are left out" in trained.err
    assert "beats" in trained.out or "not clearly" in trained.out
    return folder


def report_of(folder):
    return json.loads((folder / "report.json").read_text())


def test_in1_in3_times_keep_their_milliseconds_and_item_0_is_an_item(shop):
    for history, expected in [("sku-30,sku-31", "0"), ("sku-31,0", "1")]:
        best = table_of(cli(f"recommend model --history {history} -k 3", cwd=shop).out)
        assert list(best) == ["user", "rank", "item", "score"]
        assert (best["item"][0], best["rank"].tolist()) == (expected, [1, 2, 3])


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("user,item\nu,a\n", "", "name it with --time. If the log has only an order, name that"),
        (
            "user,item,time\nu,a,1\nu,b,2\nu,c,3\n",
            "--min-user-events 5",
            "3 users with fewer than --min-user-events 5",
        ),
        ("user,item,time\nu,a,01/02/2024\nu,b,02/01/2024", "", "--time-format %d/%m/%Y or"),
        ("user,item,time\n" + "guest,a,1\n" * 9 + "u,b,1\n", "", "--drop-users guest"),
        ("user,item,time\nu,a,1\nv,b,1\n", "", "No user has two"),
    ],
)
def test_in4_a_mistake_stops_the_run_and_names_its_fix(tmp_path, text, flags, message):
    (tmp_path / "e.csv").write_text(text)
    failed = cli(f"train e.csv --out model {flags}", status=1, cwd=tmp_path)
    assert message in failed.err
    assert (failed.out, (tmp_path / "model").exists()) == ("", False)


@pytest.mark.usefixtures("eagerly")
@pytest.mark.parametrize(("flags", "validation_targets"), [("", 0), ("--validation v.csv", 1)])
def test_in5_ready_split_files_keep_their_rows(tmp_path, flags, validation_targets):
    for name, rows in {
        "a": "u,a,1 u,b,2 u,c,3 v,a,1",
        "v": "u,d,4",
        "t": "u,e,5 v,b,2 v,c,3",
    }.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(["user,item,time", *rows.split()]))
    cli(f"train a.csv --test t.csv {flags} --out model --epochs 1 --no-refit", cwd=tmp_path)
    split = report_of(tmp_path / "model")["split"]
    sizes = split["train_events"], split["validation_targets"], split["test_targets"]
    assert sizes == (4, validation_targets, 3)
    assert "Scored 3 targets" in cli("evaluate model a.csv t.csv", cwd=tmp_path).err


def test_ev6_hits_counted_by_hand_give_the_reported_rate(shop):
    events = pd.read_csv(shop / "events.csv", sep=";", dtype=str)
    is_last = ~events["Customer ID"].duplicated()
    # Saved with usual names, which the stored --time does not fit.
    events[~is_last].set_axis(["user", "item", "time"], axis=1).to_csv(
        shop / "past.csv", index=False
    )
    cli("recommend model -k 5 past.csv --out next.parquet", cwd=shop)
    lists = pd.read_parquet(shop / "next.parquet")
    hits = events[is_last].merge(lists, left_on=["Customer ID", "SKU"], right_on=["user", "item"])

    reported = report_of(shop / "model")["test"]
    assert 0.5 < len(hits) / 300 == reported["hr@5"] < 1
    assert json.loads(cli("evaluate model events.csv --json", cwd=shop).out) == reported

    stored = cli("evaluate model past.csv --json", cwd=shop)
    assert "has learned from every target" in stored.err
    assert json.loads(stored.out) == reported


def test_re4_unknown_ids_are_reported_and_a_wholly_unknown_history_gets_popular_items(shop):
    answer = cli("recommend model --history 0,never-seen,1", cwd=shop)
    assert "'never-seen'" in answer.err
    assert answer.out == cli("recommend model --history 0,1", cwd=shop).out
    fallback = cli("recommend model --history x --mark-popular", cwd=shop)
    assert "Popular items for users without a known item" in fallback.err
    assert table_of(fallback.out)["is_popular"].tolist() == [True] * 10
    (shop / "other.csv").write_text("user,item,time\nu,x,1\n")
    assert "knows none of these items" in cli("recommend model other.csv", 1, shop).err


def test_the_stock_applies_to_every_command(shop):
    (shop / "stock.csv").write_text("SKU;price\n007;1\n2;1\nsku-9;1\nnew;1\n")

    def items(command):
        return table_of(cli(f"{command} --available stock.csv", cwd=shop).out)["item"].tolist()

    assert items("recommend model --history 0,1 -k 1") == ["2"]
    assert items("recommend model --history 0,1 --excluded 2 --allowed 2,007,-5") == ["007"]
    assert items("recommend model --history 2 --candidates 2,1,007") == ["007", "2"]
    assert sorted(items("similar model 1")) == items("vectors model") == ["007", "2", "sku-9"]
    assert table_of(cli("vectors model events.csv", cwd=shop).out).shape == (300, 65)
    assert "destroy" in cli("similar model --out model/report.json", 1, shop).err


def test_the_seen_choice_can_be_overridden(shop):
    for flag, count in [("", 38), ("--include-seen", 40)]:
        assert (
            len(table_of(cli(f"recommend model --history 0,1 -k 99 {flag}", cwd=shop).out)) == count
        )


def test_users_text_stays_text_in_a_spreadsheet_and_round_trips_in_the_api(shop):
    cells = table_of(cli("""recommend model --history '"a,b"' -k 99 --names""", cwd=shop).out)
    assert set(cells["item"]) == set(ITEMS) - {"=1+1", "a,b"} | {"'=1+1"}
    best = kseqrec.recommend(kseqrec.load(shop / "model"), [["2", "007"], ["007", "=1+1"]], k=1)
    assert best["item"].tolist() == ["=1+1", SCRIPT]


def test_the_page_holds_users_text_as_text_and_needs_nothing_else(shop):
    tags, texts, addresses = set(), [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            addresses.extend(value for name, value in attributes if name in ("src", "href"))

        def handle_data(self, text):
            texts.append(text)

    Reader().feed((shop / "model" / "report.html").read_text())
    assert not tags & {"script", "link"}
    assert [address[:5] for address in addresses] == ["data:"] * 2
    report = report_of(shop / "model")
    assert {report["verdict"]["text"], report["samples"][0]["next"]} <= set(texts)
    assert report["samples"][0]["next"].startswith(SCRIPT)
    for groups in report["slices"].values():
        weighted = sum(group["targets"] * group["ndcg@10"]["KSeqRec"] for group in groups)
        assert weighted / 300 == pytest.approx(report["test"]["ndcg@10"])


@pytest.mark.usefixtures("eagerly")
def test_a_model_is_replaced_only_on_request(shop, tmp_path):
    shutil.copytree(shop / "model", tmp_path / "model")
    (tmp_path / "e.csv").write_text("user,item,time\nu,a,1\nu,b,2\n")
    before = (tmp_path / "model" / "model.keras").read_bytes()
    assert "--overwrite" in cli("train e.csv --out model", 1, tmp_path).err
    assert "destroy" in cli("recommend model e.csv --out e.csv", 1, tmp_path).err
    assert (tmp_path / "model" / "model.keras").read_bytes() == before
    cli("train e.csv --out model --epochs 1 --overwrite", cwd=tmp_path)
    assert kseqrec.load(tmp_path / "model").catalog.items == ("a", "b")
    assert len(list((tmp_path / "model").iterdir())) == 4


def test_a_model_that_predicts_purchases_bars_only_what_was_bought(tmp_path, eagerly):
    rows = [
        (user, (user + step // 2) % 12, step, ["view", "buy"][step % 2])
        for user in range(12)
        for step in range(9)
    ]
    pd.DataFrame(rows, columns=["user", "item", "time", "event"]).to_csv(tmp_path / "e.csv")
    trained = cli("train e.csv --predict buy --out model --epochs 1", cwd=tmp_path)
    assert "left out: 0.0% of training events are repeats" in trained.err
    lists = table_of(cli("recommend model e.csv -k 12", cwd=tmp_path).out)
    assert sorted(lists["item"][lists["user"] == "0"].astype(int)) == list(range(4, 12))


def test_every_list_of_ids_can_be_a_file_and_a_files_name_is_never_an_id(shop):
    (shop / "two.txt").write_text("2\n007\ngone\n")
    (shop / "seen.txt").write_text("sku-31\n0\n1\n")

    def items(flags):
        return table_of(cli(f"recommend model {flags}", cwd=shop).out)["item"].tolist()

    assert items("--history seen.txt -k 1") == ["2"]
    assert {"2", "007", "-5"}.isdisjoint(items("--history 0,1 --excluded two.txt --excluded=-5"))
    assert items("--history 0,1 --allowed two.txt") == items("--history 0,1 --candidates two.txt")
    assert len(items("events.csv -k 1 --drop-users u1 --drop-users u2,u3")) == 297
    assert set(table_of(cli("similar model two.txt", cwd=shop).out)["source"].astype(int)) == {2, 7}
    assert "'gone'" in cli("recommend model --history 0 --excluded two.txt", cwd=shop).err
    assert "no file at" in cli("recommend model --history 0 --excluded typo.txt", 1, shop).err
    assert "destroy" in cli("recommend model --history seen.txt --out seen.txt", 1, shop).err


def test_train_names_its_columns_and_the_model_remembers_its_condition(tmp_path, eagerly):
    rows = [
        (user, (user + step) % 9, step, step - 1, "x") for user in range(9) for step in range(6)
    ]
    pd.DataFrame(rows, columns=["user", "item", "time", "rating", "note"]).to_csv(
        tmp_path / "e.csv"
    )
    trained = cli(
        "train e.csv --where 'rating > 0' --out model --epochs 1 --no-refit", cwd=tmp_path
    )
    assert "Columns used: user, item, time, rating (where).\nColumns not used: note." in trained.err
    assert "Removed 18 rows: not meeting --where" in cli("recommend model e.csv", cwd=tmp_path).err
