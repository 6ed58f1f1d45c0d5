import json

import keras
import numpy as np
import pandas as pd
import pytest

import kseqrec
from kseqrec.data import EventLog
from kseqrec.settings import MODELS
from tests.helpers import SMALL


@pytest.mark.usefixtures("eagerly")
@pytest.mark.parametrize("method", MODELS)
def test_a_log_of_15_events_trains_with_every_method(method, tmp_path):
    events = pd.DataFrame({"user": [*"uvwxy"] * 3, "item": [*"abcde", *"bcdea", *"cdeab"]})
    events = events.assign(time=range(15), shop=events["item"] < "c")
    log = kseqrec.read_events(events, domain="shop")

    kseqrec.train(log, tmp_path, model=method, epochs=2, **SMALL)

    report = json.loads((tmp_path / "report.json").read_text())
    assert report["model"].lower() == method
    assert (report["verdict"]["outcome"], report["split"]["test_targets"]) == ("unclear", 5)
    assert [row["group"] for row in report["slices"]["domains"]] == ["False", "True"]
    assert len(kseqrec.recommend(kseqrec.load(tmp_path), [["a"]])) == 4
    if method == "cgrec":
        assert sum(report["domain_weights"].values()) == pytest.approx(2)
        assert report["domain_weights"]["True"] != 1
        assert "Domain weights" in (tmp_path / "report.html").read_text()


@pytest.mark.usefixtures("eagerly")
def test_a_log_with_nothing_to_hold_out_trains_and_says_that_it_is_untested(tmp_path):
    log = EventLog.from_histories({"u": [*"ab"], "v": [*"bc"]})
    report = kseqrec.train(log, tmp_path, epochs=1, **SMALL).record.report
    assert (report["verdict"]["outcome"], report["test"]) == ("untested", {})


@pytest.mark.slow
@pytest.mark.usefixtures("with_xla", "plain_page")
@pytest.mark.parametrize("method", MODELS)
def test_every_method_learns_through_train_under_xla(method, monkeypatch):
    monkeypatch.setattr("kseqrec.workflows.fitting.uses_xla", lambda *_: True)
    rows = [(user, (user + step) % 30, step) for user in range(120) for step in range(6)]
    events = pd.DataFrame(rows, columns=["user", "item", "time"])
    log = kseqrec.read_events(events.assign(shop=events["item"] % 2), domain="shop")
    modes = []
    watch = keras.callbacks.LambdaCallback(
        on_train_end=lambda _: modes.append(watch.model.jit_compile)
    )
    options = {"epochs": 10, "refit": False, "max_length": 5, "callbacks": [watch]}
    report = kseqrec.train(log, model=method, **options, **SMALL).record.report
    assert (modes, report["test"]["hr@5"] > 0.9) == ([True], True)


@pytest.mark.usefixtures("eagerly", "plain_page")
@pytest.mark.slow
def test_a_composed_task_is_trained_as_a_copy_and_tuned_as_a_class(tmp_path):
    log = kseqrec.datasets.simulate(12, 20, 8)
    graph = kseqrec.models.SASRec(log.catalog, **SMALL)
    task = kseqrec.models.Task(graph.backbone, graph.input, graph.output)
    before = kseqrec.item_vectors(task)
    trained = kseqrec.train(log, tmp_path / "task", model=task, epochs=1)
    assert kseqrec.item_vectors(task).equals(before)
    assert not kseqrec.item_vectors(kseqrec.load(tmp_path / "task")).equals(before)
    assert trained.record.report["model"] == "Task"
    with pytest.raises(ValueError, match="start_from="):
        kseqrec.train(log, model=trained)

    @keras.saving.register_keras_serializable()
    class Mine(kseqrec.models.SequentialRecommender):
        def __init__(self, catalog, backbone=None, **kwargs):
            graph = kseqrec.models.SASRec(catalog, backbone, **({} if backbone else SMALL))
            super().__init__(graph.backbone, graph.input, graph.output, **kwargs)

    tuned = kseqrec.tune(log, tmp_path / "tuned", model=Mine, epochs=1, max_trials=1, refit=False)
    (trial,) = tuned.record.report["search"]["trials"]
    assert (type(tuned), set(trial["settings"])) == (Mine, {"learning_rate", "weight_decay"})


@pytest.mark.slow
def test_histories_of_thousands_train_and_repeats_are_recommended():
    log = EventLog.from_histories({user: np.arange(3000) % 7 for user in range(3)})
    model = kseqrec.train(log, epochs=2, refit=False, **SMALL)
    assert model.record.report["test"]["ndcg@10"] == 1
    assert kseqrec.recommend(model, [log.history(0)], k=1)["item"].tolist() == ["4"]
    assert kseqrec.recommend(model, [log.history(0)], exclude_seen=True).empty


def test_the_refit_learns_held_out_events_and_the_metrics_are_from_before():
    # Only each user's last event shows which new item follows which z.
    histories = {n: [n % 99, n % 7, "y", f"z{n % 8}", f"new{n % 8}"] for n in range(400)}
    log = EventLog.from_histories(histories)
    model = kseqrec.train(log, epochs=8, **SMALL)

    assert model.record.report["test"]["mrr@5"] < 0.6
    assert kseqrec.recommend(model, [[0, 1, "y", "z3"]], k=1)["item"].tolist() == ["new3"]
    with pytest.raises(kseqrec.ranking.NothingToEvaluate):
        kseqrec.evaluate(model, log.leave_one_out().test)
    later = EventLog.from_histories({0: [*log.history(0), 5], 1: log.history(1), "n": ["y", "z0"]})
    with pytest.warns(UserWarning, match="Skipped 1 targets"):
        assert kseqrec.evaluate(model, later.leave_one_out().test).num_targets == 2
