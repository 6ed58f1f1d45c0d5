import numpy as np
import pandas as pd

import kseqrec
from tests.helpers import ROOT, run_python


def test_the_recipe_takes_a_log_from_files_to_a_saved_model(tmp_path, simulated):
    catalog = simulated.catalog
    events = {
        "Customer ID": np.repeat(simulated.users, simulated.lengths),
        "SKU": catalog.decode(simulated.item_ids),
        "Date": simulated.times,
    }
    items = {
        "SKU": catalog.items,
        "Name": [f"The {item}" for item in catalog.items],
        "Shelf": [catalog.attributes_of(item)[0] for item in catalog.items],
    }
    pd.DataFrame(events).to_csv(tmp_path / "events.csv", sep=";", index=False)
    pd.DataFrame(items).to_csv(tmp_path / "items.csv", index=False)

    flags = [
        "--events",
        "events.csv",
        "--items",
        "items.csv",
        "--pretrain-epochs",
        "1",
        "--epochs",
        "5",
    ]
    printed = run_python(ROOT / "recipes" / "s3rec_pretrain_finetune.py", *flags, cwd=tmp_path)

    assert "..." not in printed  # No column of the table is cut.
    for expected in ("aap:", "mip:", "map:", "sp:", "val_ndcg@10:", "Recommended:\n  The item-"):
        assert expected in printed
    assert "Seen items are recommended too" in printed  # Simulated users repeat themselves.
    version = tmp_path / "saved_models" / "s3rec" / "1"
    assert (version / "saved_model.pb").is_file()
    assert kseqrec.load(version / "model.keras").catalog.items == catalog.items
    scores = pd.read_csv(version / "metrics.csv", index_col=[0, 1]).loc["test, full", "ndcg@10"]
    assert scores["S3-Rec"] > 3 * scores["Popularity"]
