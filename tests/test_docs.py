import re

import pandas as pd
import pytest

import kseqrec
from tests.helpers import ROOT


def run_examples(page, **names):
    """Run a page's Python blocks in order, and return what they define."""
    names["__name__"] = "example"
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        exec(block, names)
    return names


def test_the_readmes_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(user, f"sku-{(user + step) % 20}", step) for user in range(40) for step in range(6)]
    pd.DataFrame(rows, columns=["user", "item", "timestamp"]).to_csv("events.csv", index=False)
    items = {"item": [f"sku-{n}" for n in range(20)], "brand": [*"ab"] * 10, "tags": "x|y"}
    pd.DataFrame(items).to_csv("items.csv", index=False)

    names = run_examples("README.md")

    assert len(names["best"]) == 10
    assert (tmp_path / "saved_models" / "shop" / "1" / "saved_model.pb").is_file()


def test_the_layers_page_runs(simulated):
    names = run_examples("docs/layers.md", split=simulated.leave_one_out())
    assert names["model"].output_shape == (None, 1)
    assert (next(iter(names["batches"]))["item_ids"].numpy() == 1).any()
    assert names["view"].shape == (1, 4)


@pytest.mark.usefixtures("eagerly")
@pytest.mark.filterwarnings("ignore:Even though the `tf.config")
def test_the_composing_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = kseqrec.datasets.simulate(num_users=30, num_items=20)
    names = run_examples("docs/composing.md", data=data, split=data.leave_one_out())
    assert names["contrastive"].tracker.result() > 0
    assert names["metrics"]["hr@20"] > 0

    loaded = kseqrec.load("mine.keras")
    assert loaded.get_layer("repeat").weight == 0.2
    best = kseqrec.recommend(names["pretrainer"], [["item-01"]])
    assert kseqrec.recommend(loaded, [["item-01"]]).equals(best)  # They share the backbone.


@pytest.mark.usefixtures("eagerly")
@pytest.mark.filterwarnings("ignore:Even though the `tf.config")
def test_the_domains_page_runs():
    data = kseqrec.datasets.simulate_domains({"books": 2, "films": 1}, num_users=20)
    names = run_examples("docs/domains.md", data=data)
    assert len(names["weights"]) == 2
    assert names["best"]["item"].str.startswith("films").sum() == 10
    assert names["mixed"].history.history["weight/films"] != [1]
