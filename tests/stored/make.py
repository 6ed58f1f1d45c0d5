"""Writes the current format's models and their answers. Run it once, when the version is raised."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import kseqrec
from kseqrec.files import FORMAT_VERSION
from kseqrec.settings import MODELS

HISTORIES = [["books-item-03"], ["films-item-01", "unknown", "books-item-02", "films-item-07"], []]

if __name__ == "__main__":
    (folder := Path(__file__).with_name(f"format_{FORMAT_VERSION}")).mkdir()
    log = kseqrec.datasets.simulate_domains({"books": 2, "films": 1}, None, 40, 10, 8)
    items, answers = log.catalog.items, {}
    log = log.with_catalog(log.catalog.with_vectors(items, np.eye(len(items), 3) + 1))
    # The first of each basket's items goes into the cart, and is bought on the next day.
    taken = np.random.default_rng(0).permuted(np.tile(items, (900, 1)), axis=1)[:, [0, 1, 2, 0]]
    rows = np.arange(taken.size)
    table = {
        "user": rows // 12,
        "item": taken.ravel(),
        "event": ["cart", "view", "view", "buy"] * 900,
    }
    table["time"] = np.datetime64("2024-01-01") + 2 * (rows // 4) + (rows % 4 == 3)
    baskets = kseqrec.read_events(pd.DataFrame(table), predict="buy").leave_one_out()
    runs = {"visits": ("kseqrec", baskets)} | {method: (method, log) for method in MODELS}
    for name, (method, data) in runs.items():
        options = {"hidden_dim": 4, "num_layers": 1, "max_length": 3, "refit": name == "kseqrec"}
        model = kseqrec.train(data, model=method, epochs=4, **options)
        assert name != "visits" or model.rescore is not None
        model.save(folder / f"{name}.keras")
        lists = kseqrec.recommend(model, HISTORIES, k=3)[["item", "score"]].to_dict("list")
        answers[name] = {"histories": HISTORIES, **lists, "test": model.record.report["test"]}
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")
