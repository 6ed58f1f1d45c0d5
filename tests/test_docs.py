import re

import pandas as pd

from tests.helpers import ROOT


def test_the_readmes_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(user, f"sku-{(user + step) % 20}", step) for user in range(40) for step in range(6)]
    pd.DataFrame(rows, columns=["user", "item", "timestamp"]).to_csv("events.csv", index=False)
    items = {"item": [f"sku-{n}" for n in range(20)], "brand": [*"ab"] * 10, "tags": "x|y"}
    pd.DataFrame(items).to_csv("items.csv", index=False)

    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)

    assert len(names["best"]) == 10
    assert (tmp_path / "saved_models" / "shop" / "1" / "saved_model.pb").is_file()
