import copy
import itertools

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import kseqrec
from kseqrec import layers, models
from kseqrec.callbacks import ShapleyReweighter
from kseqrec.callbacks.domain_game import TargetScorer
from kseqrec.data import EventLog
from kseqrec.datasets import simulate_domains
from tests.helpers import SMALL, array, scramble

CATALOG = kseqrec.Catalog([*"abxyz"], domains=dict(zip("abxyz", "ppqqr", strict=True)))
HISTORIES = {1: "axby", 2: "xa", 3: "yxab"}
LOG = EventLog.from_histories({user: [*own] for user, own in HISTORIES.items()}, CATALOG)


def measured(model, log=LOG, **settings):
    callback = ShapleyReweighter(log, **settings)
    model.compile(run_eagerly=True)
    callback.set_model(model)
    return callback.measure(np.random.default_rng(0))


def value_through_recommend(model, domains, own_targets):
    """The game's value, from one request for each target."""
    popularity = dict(zip("abxyz", np.array([4, 3, 4, 3, 1]) / 15, strict=True))  # Counts plus 1.
    logs = []
    for history in HISTORIES.values():
        for place, target in enumerate(history[1:], 1):
            past = [item for item in history[:place] if CATALOG.domain_of(item) in domains]
            chance = popularity[target]
            if past:
                best = kseqrec.recommend(model, [past], exclude_seen=False).set_index("item")
                chance = np.exp(best["score"][target]) / np.exp(best["score"]).sum()
            is_counted = CATALOG.domain_of(target) in domains or not own_targets
            logs.append(np.log(chance) * is_counted)
    return np.mean(logs)


def with_gru():
    gru = keras.layers.GRU(8, return_sequences=True)
    return models.SASRec(
        CATALOG, backbone=models.Backbone(layers.ItemEmbedding(CATALOG, 8), gru, 5)
    )


@pytest.mark.parametrize(
    ("make", "own_targets"),
    [
        (lambda: models.CGRec(CATALOG, **SMALL), False),
        (lambda: models.CL4SRec(CATALOG, preset="paper", **SMALL), True),
        (with_gru, False),
    ],
    ids=["CGRec", "CL4SRec, own targets", "a GRU"],
)
def test_a_game_scores_each_target_from_the_coalitions_events_alone(make, own_targets):
    model = scramble(make())
    none, p, q, both = (
        value_through_recommend(model, d, own_targets) for d in ("", "p", "q", "pq")
    )
    expected = [(p - none + both - q) / 2, (q - none + both - p) / 2, 0]  # "r" has no events.
    assert measured(model, own_targets=own_targets) == pytest.approx(expected, abs=1e-4)


def test_sampled_negatives_estimate_the_whole_catalogues_values(monkeypatch):
    log = simulate_domains({"p": 1, "q": 2}, num_users=100)
    model = models.SASRec(log.catalog, **SMALL)
    model.backbone.item_embedding.id_vectors.assign(model.backbone.item_vectors() * 10)
    whole = measured(model, log, batch_size=99)
    monkeypatch.setattr("kseqrec.callbacks.domain_game.NUM_NEGATIVES", len(log.catalog) - 1)
    assert measured(model, log, batch_size=99) == pytest.approx(whole, abs=0.05)


@pytest.mark.slow
def test_a_large_noise_domain_ends_lowest_is_logged_and_nothing_compiles_again(
    tmp_path, monkeypatch
):
    log = simulate_domains({"a": 1, "b & c": 1, "noise": 3}, "noise", 300, num_items=30)
    traces = []
    for cls, name in (models.CGRec, "train_step"), (TargetScorer, "predict_step"):
        step = getattr(cls, name)
        monkeypatch.setattr(cls, name, lambda *args, f=step: traces.append(f) or f(*args))
    model = models.CGRec(log.catalog, **SMALL)
    model.compile(keras.optimizers.Adam(0.01))
    callbacks = [ShapleyReweighter(log, 8, every=10), keras.callbacks.TensorBoard(tmp_path)]
    for _ in range(2):
        history = model.fit(log.to_dataset(8), epochs=3, callbacks=callbacks, verbose=0).history

    assert len(traces) == 2
    weights = [history[f"weight/{domain}"][-1] for domain in log.catalog.domains]
    assert weights[2] < 0.85 * min(weights[:2])
    assert sum(weights) == pytest.approx(3)
    assert weights == array(model.get_layer("domain_weights").factors).tolist()
    board = EventAccumulator(str(tmp_path / "train")).Reload()
    assert {"epoch_weight/b & c", "epoch_shapley/noise"} <= set(board.Tags()["tensors"])


def test_a_copy_resumes_a_saved_model_as_if_it_had_never_stopped(tmp_path):
    log = simulate_domains(dict.fromkeys("abcdefgh", 1), num_users=12, num_items=10)
    dataset = log.to_dataset(2, shuffle=False).take(3)
    callback = ShapleyReweighter(log, 2, every=2)

    def fit(model, callback, epochs):
        model.compile(model.optimizer, run_eagerly=True)
        return model.fit(dataset, epochs=epochs, callbacks=[callback], verbose=0).history

    model = models.SASRec(log.catalog, **{**SMALL, "dropout": 0}, event_features=[])
    model.compile(keras.optimizers.Adam(0.05))
    fit(model, callback, 1)
    model.save(tmp_path / "model.keras")
    twin = copy.deepcopy(callback)
    assert (twin.model, twin.every) == (None, 2)
    expected = fit(model, callback, 1)
    assert len({expected[f"weight/{domain}"][0] for domain in "abcdefgh"}) == 8
    found = fit(kseqrec.load(tmp_path / "model.keras"), twin, 1)
    assert all(found[name] == pytest.approx(values) for name, values in expected.items())


def test_a_run_that_crashed_goes_on_from_its_backup(tmp_path):
    def fit(*callbacks):
        keras.utils.set_random_seed(0)
        model = models.SASRec(CATALOG, **{**SMALL, "dropout": 0})
        model.compile(keras.optimizers.Adam(0.05), run_eagerly=True)
        callbacks = [ShapleyReweighter(LOG, every=2), *callbacks]
        return model.fit(LOG.to_dataset(), epochs=6, callbacks=callbacks, verbose=0).history

    crash = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: 1 / (epoch - 3))
    with pytest.raises(ZeroDivisionError):
        fit(keras.callbacks.BackupAndRestore(tmp_path), crash)
    resumed = fit(keras.callbacks.BackupAndRestore(tmp_path))
    assert resumed["weight/p"] == pytest.approx(fit()["weight/p"][3:])


def test_games_are_played_on_schedule_across_epochs_and_move_the_average():
    model, games = models.SASRec(CATALOG, **SMALL), itertools.count(1)
    model.compile(run_eagerly=True)
    callback = ShapleyReweighter(LOG, every=2, momentum=0.5, temperature=1 / np.log(2))
    callback.measure = lambda _: np.array([0, 2, 4]) * next(games) + 1 / 3
    history = model.fit(LOG.to_dataset(), epochs=4, callbacks=[callback], verbose=0).history
    assert history["shapley/q"] == pytest.approx(1 / 3 + np.array([0, 1, 1, 2.5]))
    after_one = [history[f"weight/{domain}"][1] for domain in "pqr"]
    assert after_one == pytest.approx([3 / 7, 6 / 7, 12 / 7])


@pytest.mark.parametrize(("num_domains", "passes"), [(6, 63), (7, 13)])
def test_a_short_run_plays_one_game_exact_up_to_6_domains(num_domains, passes, monkeypatch):
    items, asked = range(num_domains), []
    catalog = kseqrec.Catalog(items, domains=dict(zip(items, items, strict=True)))
    log = EventLog.from_histories({"u": [*items, 0]}, catalog)
    monkeypatch.setattr(
        TargetScorer, "predict_on_batch", lambda *_: asked.append(1) or np.zeros((1, 50))
    )
    model = models.SASRec(catalog, **SMALL)
    model.compile(run_eagerly=True)
    model.fit(log.to_dataset(), callbacks=[ShapleyReweighter(log)], verbose=0)
    assert len(asked) == passes


def test_what_cannot_be_reweighted_is_refused_before_training():
    with pytest.raises(ValueError, match="has no domains"):
        measured(models.SASRec(kseqrec.Catalog([*"abxyz"]), **SMALL))
    with pytest.raises(ValueError, match="No objective of this model takes domain weights"):
        measured(models.S3RecPretrainer(CATALOG, **SMALL))
    with pytest.raises(TypeError, match=r"pass it `split\.train`"):
        ShapleyReweighter(LOG.to_dataset())
