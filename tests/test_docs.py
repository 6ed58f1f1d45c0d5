import inspect
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import keras
import pandas as pd
import pytest

import kseqrec
from tests.helpers import ROOT, cli


def run_examples(page, **names):
    """Run a page's Python blocks in order, and return what they define."""
    names["__name__"] = "example"
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        exec(block, names)
    return names


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [line.removeprefix("kseqrec ") for line in lines]


@pytest.mark.slow
def test_the_walk_through_goes_from_raw_files_to_titles(tmp_path, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)  # Importing TensorFlow sets it.
    ids = [f"{4936 + number:07}" for number in range(20)]
    movies = [f"{movie}::Fantômas: Part {n} (1913)::Crime|Drama\n" for n, movie in enumerate(ids)]
    ratings = [
        f"{user}::{ids[(user + step) % 20]}::7::{1_365_000_000 + 60 * step}\n"
        for step in (3, 1, 5, 0, 2, 4)
        for user in range(1, 61)
    ]
    (tmp_path / "movies.dat").write_text("".join(movies), "utf-8")
    (tmp_path / "ratings.dat").write_text("".join(ratings))
    look, train, *later = commands_in("docs/cli.md")

    assert "360" in cli(look, cwd=tmp_path).out
    command = [sys.executable, "-m", "kseqrec", *shlex.split(train)]
    trained = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    ours = "Columns|Item columns|Read|Split|Seen|Epoch|Training|Now|Refit"
    assert [line for line in trained.stderr.splitlines() if not re.match(ours, line)] == []
    one, _, scored, exported = (cli(command, cwd=tmp_path) for command in later)

    assert re.match(r"0,1,0004937,.*,Fantômas: Part 1 \(1913\)", one.out.splitlines()[1])
    best = pd.read_csv(tmp_path / "next.csv").query("rank == 1").set_index("user")["name"]
    assert (len(best), best[1]) == (60, "Fantômas: Part 7 (1913)")
    assert "stored metrics" in scored.err
    assert (tmp_path / exported.out.strip() / "saved_model.pb").is_file()


def test_each_public_format_reads_with_the_flags_shown(public_data):
    logs = [
        json.loads(cli(f"{command} --json", cwd=public_data / "raw-samples").out)
        for command in commands_in("docs/data.md")
    ]
    assert [log["events"] for log in logs] == [230, 238, 237, 230, 231, 100, 299]
    assert [bool(log["attributes"]) for log in logs] == [True] * 5 + [False] * 2
    assert all(log["period"][0][:2] in ("19", "20") and "-" in log["period"][0] for log in logs)


@pytest.mark.slow
@pytest.mark.usefixtures("eagerly")
@pytest.mark.parametrize("page", ["training", "files", "models", "tuning", "scale"])
def test_a_page_on_training_runs_and_gives_a_model(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = kseqrec.datasets.simulate(num_users=5, num_items=20)
    names = run_examples(f"docs/{page}.md", data=data, split=data.leave_one_out(), kseqrec=kseqrec)
    assert len(kseqrec.recommend(names["model"], [["item-01"]], k=3)) == 3


def test_every_page_with_python_is_run_here():
    for page in (ROOT / "docs").glob("*.md"):
        if "```python" in page.read_text():
            assert re.search(f'"{page.stem}"|docs/{page.name}', Path(__file__).read_text()), page


def test_every_link_leads_to_a_file_and_a_heading():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.is_file(), (page, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], (
                    page
                )


def test_the_api_page_has_every_public_name():
    parts = [part for name in kseqrec.__all__ if inspect.ismodule(part := getattr(kseqrec, name))]
    public = {name for part in (kseqrec, *parts) for name in part.__all__}
    documented = set(re.findall(r"\w+(?=`)", (ROOT / "docs" / "api.md").read_text()))
    assert public - documented == set()


def test_every_public_class_and_function_has_an_example():
    parts = [part for name in kseqrec.__all__ if inspect.ismodule(part := getattr(kseqrec, name))]
    public = {getattr(part, name) for part in (kseqrec, *parts) for name in part.__all__} - {*parts}
    assert [one.__name__ for one in public if ">>>" not in (one.__doc__ or "")] == []


@pytest.mark.slow
def test_the_readmes_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(user, f"sku-{(user + step) % 20}", step) for user in range(40) for step in range(6)]
    pd.DataFrame(rows, columns=["user", "item", "timestamp"]).to_csv("events.csv", index=False)
    items = {"item": [f"sku-{n}" for n in range(20)], "brand": [*"ab"] * 10, "tags": "x|y"}
    pd.DataFrame(items).to_csv("items.csv", index=False)

    names = run_examples("README.md")

    assert len(names["best"]) == 10
    assert names["mixed"].history.history["weight/films"] != [1]
    assert (tmp_path / "saved_models" / "shop" / "1" / "saved_model.pb").is_file()


@pytest.mark.slow
def test_the_extending_page_runs_and_its_column_is_learned(tmp_path, monkeypatch, plain_page):
    monkeypatch.chdir(tmp_path)
    first_block = (ROOT / "docs/extending.md").read_text().split("```")[1]
    assert len(first_block.strip().splitlines()[1:]) < 30
    names = run_examples("docs/extending.md")

    model, events = names["model"], names["events"]
    with_column, without = (
        kseqrec.evaluate(model, kseqrec.read_events(events, features=name), k=1)["hr@1"]
        for name in ("device", None)
    )
    assert with_column > 0.95
    assert without < 0.65
    filters = dict.fromkeys(("excluded", "allowed", "domain", "category"), ("", ""))
    request = {"history": ["1\t2"] * 2, "device": ["phone\tphone", "phone\ttv"], "k": [1, 1]}
    with kseqrec.serving.LoadedExport(names["version"]) as served:
        reply = served.ask("recommend_events", exclude_seen=[False] * 2, **request, **filters)
    assert reply["items"].tolist() == [["3"], ["7"]]

    report = json.loads((tmp_path / "gru" / "report.json").read_text())
    assert (report["model"], report["width"], report["refit"]) == ("GRU4Rec", 16, True)
    log, options = kseqrec.read_events(events), {"model": names["GRU4Rec"], "epochs": 2}
    die = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, logs: 1 / (1 - epoch))
    with pytest.raises(ZeroDivisionError):
        kseqrec.train(log, "broken", callbacks=[die], **options)
    resumed = kseqrec.train(log, "broken", resume=True, **options)
    assert resumed.record.report == names["own"].record.report


@pytest.mark.slow
def test_the_serving_page_runs(tmp_path, monkeypatch, cycle_model):
    monkeypatch.chdir(tmp_path)
    reply = run_examples("docs/serving.md", model=cycle_model, kseqrec=kseqrec)["reply"]
    assert reply["items"][0, :3].tolist() == ["sku-4", "sku-1", ""]
    assert reply["is_popular"].tolist() == [False, True]


def test_the_layers_page_runs(simulated):
    names = run_examples("docs/layers.md", split=simulated.leave_one_out())
    assert names["model"].output_shape == (None, 1)
    assert (next(iter(names["batches"]))["item_ids"].numpy() == 1).any()
    assert names["view"].shape == (1, 4)


@pytest.mark.usefixtures("eagerly")
@pytest.mark.slow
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
def test_the_domains_page_runs():
    data = kseqrec.datasets.simulate_domains({"books": 2, "films": 1}, num_users=20)
    names = run_examples("docs/domains.md", data=data)
    assert len(names["weights"]) == 2
    assert names["best"]["item"].str.startswith("films").sum() == 10
    assert names["mixed"].history.history["weight/films"] != [1]
