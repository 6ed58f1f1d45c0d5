import json
import runpy

import numpy as np
import pandas as pd
import pytest

import kseqrec
from tests.helpers import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def recipe(tmp_path, monkeypatch, capsys):
    """Runs a recipe in this process, which has TensorFlow loaded already."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "recipes")

    def run(name, flags):
        monkeypatch.setattr("sys.argv", [name, *flags.split()])
        runpy.run_path(str(ROOT / "recipes" / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def run(tmp_path, simulated, recipe):
    """Runs a recipe on the simulated log, from files as a shop would have them."""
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

    return lambda name, flags: recipe(name, f"--events events.csv --items items.csv {flags}")


@pytest.fixture
def run_small(eagerly, recipe):
    """Runs a recipe on 60 users of whom half stop early."""
    rows = [(u, (u + t) % 9, t) for u in range(60) for t in range(4 if u % 2 else 8)]
    events = pd.DataFrame(rows, columns=["user", "item", "time"])
    shops = events["item"].map(lambda item: "=1+1" if item % 2 else r"$\oops$")
    events.assign(shop=shops, shelf=events["item"] // 3).to_csv("small.csv", index=False)
    return lambda name, flags: recipe(name, f"--events small.csv {flags}")


def ndcg_of(version):
    return pd.read_csv(version / "metrics.csv", index_col=[0, 1]).loc["test, full", "ndcg@10"]


def test_s3rec_takes_a_log_from_files_to_a_saved_model(run, tmp_path, simulated):
    printed = run("s3rec_pretrain_finetune", "--pretrain-epochs 1 --epochs 5")
    assert "..." not in printed  # No column of the table is cut.
    for expected in (
        "aap:",
        "mip:",
        "map:",
        "sp:",
        "val_ndcg@10:",
        "No pre-training",
        "Recommended:\n  The item-",
    ):
        assert expected in printed
    assert "Seen items are recommended too" in printed  # Simulated users repeat themselves.
    version = tmp_path / "saved_models" / "s3rec" / "1"
    assert (version / "saved_model.pb").is_file()
    assert kseqrec.load(version / "model.keras").catalog.items == simulated.catalog.items
    scores = ndcg_of(version)
    assert scores["S3-Rec"] > 3 * scores["Popularity"]


def test_cl4srec_stands_beside_lambda_0(run, tmp_path):
    assert "contrastive:" in run("cl4srec_multitask", "--epochs 5 --crop 0.8 --reorder 0")
    version = tmp_path / "saved_models" / "cl4srec" / "1"
    augmenter = kseqrec.load(version / "model.keras").settings["augmenter"]
    assert (augmenter.crop, augmenter.mask, augmenter.reorder) == (0.8, 0.3, 0)
    scores = ndcg_of(version)
    assert min(scores["CL4SRec"], scores["λ = 0"]) > 3 * scores["Popularity"]


def test_the_sweep_tabulates_and_plots_each_operator(run_small, tmp_path):
    assert "crop 0, mask 0.5, reorder 0" in run_small("cl4srec_multitask", "--epochs 1 --sweep 0.5")
    (folder,) = (tmp_path / "saved_models" / "cl4srec").iterdir()
    table = pd.read_csv(folder / "sweep.csv", index_col="rate")
    assert list(table) == ["λ = 0", "crop", "mask", "reorder"]
    assert (table.loc[0.5] > 0).all()
    assert (folder / "sweep.png").read_bytes().startswith(b"\x89PNG")


def test_the_churn_classifier_is_saved_and_reads_plain_ids(run_small, tmp_path):
    assert "50% of these users" in run_small("reuse_layers", "--pretrain-epochs 1 --epochs 1")
    (path,) = tmp_path.glob("saved_models/churn/*/churn.keras")
    assert 0 < float(kseqrec.load(path)(np.array([[0, 5, 6]]))[0, 0]) < 1


def test_cgrec_reports_each_domain_and_keeps_its_name_as_text(run_small, tmp_path):
    printed = run_small("cgrec_cross_domain", "--domain shop --hierarchy shelf --epochs 1")
    assert "Recommended in " in printed
    version = tmp_path / "saved_models" / "cgrec" / "1"
    metrics = pd.read_csv(version / "metrics.csv", index_col=[0, 1]).xs("CGRec", level="model")
    assert metrics["count"].to_dict() == {r"in $\oops$": 35, "in =1+1": 25, "all": 60}
    assert (version / "weights.png").read_bytes().startswith(b"\x89PNG")
    assert len(kseqrec.load(version / "model.keras").catalog.levels) == 2


def test_the_domain_studies_tabulate_and_plot_each_variant(run_small, tmp_path, monkeypatch):
    flags = "--domain shop --epochs 1 --seeds 1 --study alone"
    monkeypatch.setattr("domain_studies.MIN_TARGETS", 30)
    assert "under 30 targets: =1+1" in run_small("cgrec_cross_domain", flags)
    (folder,) = (tmp_path / "saved_models" / "cgrec").iterdir()
    for file in folder.glob("runs/[jC]*.json"):  # As if both domains had had enough targets.
        (metrics,) = json.loads(file.read_text())["domains"].values()
        domains = dict.fromkeys([r"$\oops$", "=1+1"], metrics)
        file.write_text(json.dumps({"domains": domains, "weights": [0.5, 1.5]}))

    monkeypatch.setattr("domain_studies.MIN_TARGETS", 20)
    resumed = run_small("cgrec_cross_domain", f"{flags} ablation weights pairs")
    assert "Seed 0: joined, $\\oops$, =1+1" in resumed
    assert "Seed 0: CGRec" not in resumed
    runs = pd.read_json(folder / "runs.json").groupby("variant")["targets"].agg(tuple)
    assert runs.drop(["joined", "CGRec"]).tolist() == [(35, 25)] * 7
    assert {path.stem for path in folder.glob("*.png")} == {"alone", "ablation", "weights", "pairs"}
    weights = {f.stem: json.loads(f.read_text())["weights"] for f in folder.glob("runs/*-0.json")}
    assert [weights[f"{kind}-0"] for kind in ("equal", "fixed", "shuffled")] == [
        [1, 1],
        [0.5, 1.5],
        [1.5, 0.5],
    ]


def test_reproduce_resumes_and_prints_the_published_figures(eagerly, recipe, tmp_path, monkeypatch):
    log = kseqrec.data.EventLog.from_histories({u: range(u, u + 5) for u in range(1, 30)})
    monkeypatch.setattr("kseqrec.datasets.load", lambda *_: log)
    (tmp_path / "LastFM_sample.txt").write_text("".join(f"{u} 1 2\n" for u in log.users))
    flags = "s3rec --sets lastfm --seeds 0 --epochs 1 --local-copy ."
    printed = recipe("reproduce", flags)
    assert "1.0000 (0.5835)" in printed  # Two fixed negatives cannot keep a target out of ten.
    monkeypatch.setattr("kseqrec.train", None)
    assert recipe("reproduce", flags) == printed


@pytest.mark.parametrize("name", ["s3rec_pretrain_finetune", "cl4srec_multitask"])
def test_help_starts_with_the_methods_own_settings(recipe, capsys, name):
    with pytest.raises(SystemExit):
        recipe(name, "--help")
    options = capsys.readouterr().out.partition("options:")[2]
    assert options.index("--epochs") < options.index("--preset") < options.index("--events")


def test_a_verdict_on_joining_needs_more_than_the_seeds_spread(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "recipes")
    from domain_studies import tabulate

    means = pd.DataFrame({"alone": 0.5, "joined": [0.6, 0.53, 0.4], "CGRec": 0.6})
    lines = tabulate(means, means * 0 + 0.02).splitlines()
    assert [line.split()[-2] for line in lines[-3:]] == ["better", "level", "worse"]


def test_the_serving_recipe_asks_its_own_export(run_small, tmp_path):
    lines = run_small("export_and_serve", "--epochs 1").splitlines()
    shown = dict(line.split(": ", 1) for line in lines if ": [" in line)
    assert shown["Given candidates, in order"] == shown["Next items"]
    assert shown["Next items"].endswith(shown["Without the first two"][1:])
    assert "With only an unknown id (is_popular=True)" in shown
    assert (tmp_path / "saved_models" / "shop" / "compose.yaml").is_file()


def test_the_tuning_recipe_searches_its_own_setting_too(run_small, tmp_path):
    assert "activation" in run_small("tune", "--epochs 1 --max-trials 1")
    assert kseqrec.load(tmp_path / "saved_models" / "tuned").record.report["refit"]
