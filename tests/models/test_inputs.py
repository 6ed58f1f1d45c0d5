"""Types, times, values and words: each can decide what comes next, and none of a target's leaks."""

import keras
import numpy as np
import pandas as pd
import pytest

import kseqrec
from kseqrec.data import Holdout
from tests.helpers import SMALL, ask_without_keras, cli

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_full")]

DAY, MINUTE = np.timedelta64(1, "D"), np.timedelta64(1, "m")
START = np.datetime64("2024-01-01T09:00")  # A Monday.


def planted(num_users=900):
    """Users take 6 of 100 items, and one of them comes back: which one, an input says.

    Those who come back within the hour take the item that they rated 5. After days, they take the
    one in their cart.
    """
    random, rows = np.random.default_rng(0), []
    for user in range(num_users):
        time = START + user * np.timedelta64(3, "h")
        for _ in range(3):
            items, (carted, liked) = random.choice(100, 6, False), random.choice(6, 2, False)
            for place, item in enumerate(items):
                time += 20 * MINUTE
                kind, stars = "cart" if place == carted else "view", 5 if place == liked else 2
                rows.append((user, f"i{item}", time, kind, stars))
            is_soon = random.random() < 0.5
            time += 30 * MINUTE if is_soon else 3 * DAY
            rows.append((user, f"i{items[liked if is_soon else carted]}", time, "buy", None))
            time += 30 * DAY
    return pd.DataFrame(rows, columns=["user", "item", "time", "event", "stars"])


EVENTS = planted()
REQUEST = pd.DataFrame(
    {
        "user": "new",
        "item": [f"i{number}" for number in range(1, 7)],
        "time": START + 20 * MINUTE * np.arange(6),
        "event": ["view", "cart", "view", "view", "view", "view"],
        "stars": [2, 2, 2, 5, 2, 2],
    }
)
SOON, LATER = START + 130 * MINUTE, START + 3 * DAY


def best(model, history, **options):
    return kseqrec.recommend(model, history, k=1, **options)["item"][0]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, in_full):
    EVENTS.to_csv((path := tmp_path_factory.mktemp("inputs")) / "events.csv", index=False)
    flags = "--predict buy --features stars --split last --epochs 2 --no-refit"
    cli(f"train events.csv {flags} --out model", cwd=path)
    return path


@pytest.fixture(scope="module")
def model(folder):
    return kseqrec.load(folder / "model")


def test_the_second_step_learns_types_values_and_the_time_of_the_request(model):
    assert (best(model, REQUEST, at=SOON), best(model, REQUEST, at=LATER)) == ("i4", "i2")
    report = model.record.report
    assert report["test"]["ndcg@10"] > 0.9 > 0.7 > report["test_bare"]["ndcg@10"] > 0.3
    assert f"{report['test_bare']['ndcg@10']:.4f}" in report["verdict"]["text"]


def test_the_command_takes_the_time_of_the_request(folder):
    REQUEST.to_csv(folder / "request.csv", index=False)
    for at, item in [(SOON, "i4"), (LATER, "i2")]:
        assert f",{item}," in cli(f"recommend model request.csv -k 1 --at {at}", cwd=folder).out
    assert "ISO date" in cli("recommend model request.csv --at soon", status=1, cwd=folder).err


def test_nothing_of_a_targets_own_event_but_its_time_reaches_its_score(model):
    def lists(table):
        log = kseqrec.read_events(table[: 21 * 100], predict="buy", features="stars")
        ranker = kseqrec.ranking.ranker.Ranker(model)
        return kseqrec.ranking.blocks.rank(ranker, Holdout(log, log.offsets[1:] - 1), 10, False)

    is_target = EVENTS.index % 21 == 20
    changed = EVENTS.copy()
    changed.loc[is_target, ["item", "event", "stars"]] = "i7", "cart", 5
    np.testing.assert_array_equal(lists(changed), lists(EVENTS))
    changed.loc[is_target, "time"] += 3 * DAY
    assert not np.array_equal(lists(changed)[0], lists(EVENTS)[0])


def test_a_missing_or_unseen_value_is_an_ordinary_input(model):
    own = set(REQUEST["item"])
    assert best(model, REQUEST) in {"i2", "i4"}
    assert best(model, REQUEST.drop(columns="stars"), at=LATER) == "i2"
    assert best(model, REQUEST.assign(stars="?"), at=LATER) == "i2"
    assert best(model, REQUEST.assign(event="shared"), at=SOON) in own
    assert best(model, REQUEST, at="1970-01-01") in own
    assert best(model, [REQUEST["item"]], at=SOON) in own


def test_a_list_starts_the_same_however_long_it_is_and_candidates_get_the_same_scores(model):
    short, long = (kseqrec.recommend(model, REQUEST, k, at=SOON) for k in (5, 500))
    pd.testing.assert_frame_equal(short, long[:5])
    scored = kseqrec.score(model, REQUEST, short["item"][::-1], at=SOON)
    pd.testing.assert_frame_equal(scored, short, atol=1e-3)


def test_the_export_answers_as_recommend_does(model, tmp_path):
    def joined(values):
        return "\t".join(map(str, values))

    history = pd.concat([REQUEST, REQUEST[:1].assign(event="buy", time=START + 110 * MINUTE)])
    seconds = history["time"].to_numpy("datetime64[s]").astype(int)
    fields = {name: [""] * 3 for name in ("excluded", "allowed", "domain", "category")} | {
        "history": [joined(history["item"])] * 3,
        "k": [8] * 3,
        "exclude_seen": [True] * 3,
        "event_type": [joined(history["event"])] * 2 + [""],
        "stars": [joined(history["stars"])] * 2 + [""],
        "time": [joined(seconds)] * 2 + [""],
        "at": [str(seconds[-1] + 1200), "", ""],
    }
    version = kseqrec.export(model, tmp_path)
    requests = {
        "good": (version, "recommend_events", fields),
        "bad": (version, "recommend_events", fields | {"at": ["2024-01-01", "", ""]}),
    }
    replies = ask_without_keras(requests, tmp_path)
    asked = [(history, SOON), (history, None), ([history["item"]], None)]
    for row, (given, at) in enumerate(asked):
        expected = kseqrec.recommend(model, given, 8, at=at, exclude_seen=True)
        assert replies["good"]["items"][row] == expected["item"].tolist()
        assert replies["good"]["scores"][row] == pytest.approx(expected["score"].tolist(), abs=0.01)
    assert replies["good"]["items"][0][0] == "i4"
    assert "at takes Unix times in seconds" in replies["bad"]["error"]


def test_going_on_from_a_model_keeps_its_inputs_and_its_second_step(folder, model):
    newer = pd.concat(
        [EVENTS, REQUEST.assign(item="novel", event="wish", time=EVENTS["time"].max() + DAY)]
    )
    newer.to_csv(folder / "newer.csv", index=False)
    cli("train newer.csv --from model --epochs 1 --out later", cwd=folder)
    later = kseqrec.load(folder / "later")
    assert later.catalog.column("event_type").labels == ("view", "buy", "cart", "wish")
    assert (best(later, REQUEST, at=SOON), best(later, REQUEST, at=LATER)) == ("i4", "i2")


@pytest.mark.parametrize("rule", ["type", "wait", "weekday"])
def test_any_network_reads_types_and_times_without_being_asked(rule):
    random = np.random.default_rng(0)
    kinds, days = random.integers(2, size=(300, 10)), random.choice([1, 9], (300, 10))
    times = START + days.cumsum(axis=1) * DAY
    items = {
        "type": np.roll(kinds, 1, axis=1),
        "wait": days > 1,
        "weekday": days.cumsum(axis=1) % 7 > 2,
    }[rule] * 1
    columns = {"item": items.ravel(), "time": times.ravel(), "event": kinds.ravel()}
    split = kseqrec.read_events(
        pd.DataFrame({"user": np.arange(3000) // 10, **columns})
    ).leave_one_out()
    model = kseqrec.models.SASRec(split.train.catalog, **SMALL, max_length=10, loss="softmax")
    model.compile(keras.optimizers.Adam(0.01))
    model.fit(split.train.to_dataset(16, 10), epochs=8, verbose=0)
    full, bare = (
        kseqrec.evaluate(model, test, k=1, exclude_seen=False)["hr@1"]
        for test in (split.test, split.test.without_columns())
    )
    assert full > 0.95 > 0.9 > bare


def test_a_catalogue_that_was_made_from_the_log_does_not_betray_the_targets():
    """Each user takes 5 of their own 20 items, so the unused ones in the catalogue are held out."""
    rows = [(u, f"{u}-{n}", n) for u in range(250) for n in range(5)]
    titles = [(f"{u}-{n}", f"series{u}") for u in range(250) for n in range(20)]
    events = pd.DataFrame(rows, columns=["user", "item", "time"])
    log = kseqrec.read_events(events, pd.DataFrame(titles, columns=["item", "title"]), [])
    assert kseqrec.train(log, epochs=1, refit=False, **SMALL).record.report["test"]["hr@10"] < 0.1


def test_a_new_item_is_shown_to_those_who_took_one_of_a_like_title():
    """Each month has new series. Their readers go on to the next volume, which nobody has yet."""
    random = np.random.default_rng(0)
    names = ["".join(random.choice([*"abcdefghijkl"], 8)) for _ in range(300)]
    titles = {f"{n}-{v}": f"{name}, volume {v}" for n, name in enumerate(names) for v in (1, 2)}
    rows = []
    for user in range(3000):
        series, day = user // 10, START + user // 10 * DAY
        rows += [(user, f"{series}-1", day), (user, f"{series}-2", day + 40 * DAY)]
    events = pd.DataFrame(rows, columns=["user", "item", "time"])
    items = pd.DataFrame({"item": [*titles], "title": [*titles.values()]})
    split = kseqrec.read_events(events, items).split_at(START + 300 * DAY, START + 280 * DAY)
    report = kseqrec.train(split, epochs=1, refit=False, **SMALL).record.report
    assert report["unknown_share"] == 1
    assert report["test"]["ndcg@10"] > 0.8
