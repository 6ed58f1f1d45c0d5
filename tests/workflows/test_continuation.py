"""Next week's model, through the command line: `train --from`, then `export --gate`."""

import json

import numpy as np
import pandas as pd
import pytest

import kseqrec
from tests.helpers import SMALL, cli

SIZE, WEEK = 30, 7 * 86_400

pytestmark = pytest.mark.slow


def week(number, step_size, skipped=None):
    """Users of that week walk round the items, each in one half of the catalogue."""
    random, ring = np.random.default_rng(number), [n for n in range(SIZE) if n != skipped]
    rows = [
        (f"{number}-{user}", f"{'red' if user % 2 else 'blue'}-{ring[place % len(ring)]}", time)
        for user, start in enumerate(1_700_000_000 + number * WEEK + random.integers(0, WEEK, 300))
        for place, time in zip(
            user // 2 + step_size * np.arange(6), start + np.arange(6), strict=True
        )
    ]
    return pd.DataFrame(rows, columns=["who", "item", "time"])


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Version 1 knows the first week. In the second, people walk the other way, and 0 is gone."""
    folder = tmp_path_factory.mktemp("shop")
    week(0, 1).to_csv(folder / "old.csv", index=False)
    week(1, -1, skipped=0).to_csv(folder / "new.csv", index=False)
    ids = [f"{colour}-{n}" for colour in ("red", "blue") for n in [*range(1, SIZE), "unsold"]]
    items = pd.DataFrame({"item": ids, "colour": [item.split("-")[0] for item in ids], "other": 1})
    items.to_csv(folder / "items.csv", index=False)
    log = kseqrec.read_events(folder / "old.csv", items, "colour", user="who")
    kseqrec.train(log, folder / "first", epochs=6, **SMALL)
    assert "nothing to compare" in cli("export first served --gate old.csv", cwd=folder).err
    told = cli("train new.csv --items items.csv --from first --out second --epochs 12", cwd=folder)
    assert "60 items: 58 stay, 2 are gone and 2 are new. 1,800 events are new" in told.err
    return folder


def versions(shop):
    return sorted(path.name for path in (shop / "served").glob("[0-9]*"))


def test_the_model_goes_on_with_the_newer_catalogue_read_as_before(shop):
    model = kseqrec.load(shop / "second")
    assert model.catalog.attributes == ("colour=blue", "colour=red")
    assert model.backbone.item_embedding.hidden_dim == SMALL["hidden_dim"]
    best = kseqrec.recommend(model, [["red-9", "red-8"]], k=60)["item"].tolist()
    assert (best[0], "red-0" in best) == ("red-7", False)
    assert best.index("red-unsold") < 30 <= best.index("blue-unsold")


def test_what_the_earlier_model_learned_is_never_a_target(shop):
    assert "learned from every target" in cli("evaluate second old.csv", cwd=shop).err
    model = kseqrec.load(shop / "second").as_tested()
    stored = json.loads((shop / "second" / "report.json").read_text())["test"]
    assert kseqrec.evaluate(model, kseqrec.read_events(shop / "new.csv", user="who")) == stored

    few = pd.concat([week(0, 1), week(1, 1)[:6]])
    log = kseqrec.read_events(few, user="who")
    report = kseqrec.train(log, start_from=shop / "first", epochs=1, refit=False).record.report
    assert (report["split"]["kind"], report["split"]["test_targets"]) == ("last", 1)
    assert report["split"]["train_events"] == len(few) - 2  # All that it knew, it counts again.


def test_the_gate_publishes_a_better_model_and_says_why_it_refuses_others(shop):
    too_few = cli("export second served --gate old.csv", 1, shop).err
    assert ("Only 0 targets are new to both" in too_few, versions(shop)) == (True, ["1"])

    assert "gate is passed" in cli("export second served --gate new.csv", cwd=shop).err
    week(2, -1).to_csv(shop / "later.csv", index=False)
    worse = cli("export first served --gate new.csv later.csv", 1, shop).err
    assert "The new model is worse" in worse
    assert ("on 1,500 targets" in worse, versions(shop)) == (True, ["1", "2"])
    assert "model of the current" in cli("export second served --gate new.csv", cwd=shop).err


def test_going_on_cannot_change_the_design_or_trust_a_model_without_a_record(shop, cycle_model):
    assert (
        "Leave out --model" in cli("train new.csv --from first --out x --model cgrec", 1, shop).err
    )
    with pytest.raises(ValueError, match="not from `train`"):
        kseqrec.train(kseqrec.read_events(shop / "new.csv", user="who"), start_from=cycle_model)
    with pytest.raises(kseqrec.serving.ReleaseRefused, match="not from `train`"):
        kseqrec.export(cycle_model, shop / "served", gate=kseqrec.datasets.simulate(5, 20))
