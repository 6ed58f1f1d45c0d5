"""What users of Keras expect of any model."""

from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest

import kseqrec
from kseqrec import models
from kseqrec.data import EventLog
from kseqrec.data.unpacking import log_of_batches
from tests.helpers import SMALL, cli, histories, running_eagerly

LOG = kseqrec.datasets.simulate(30, 20, 6)

pytestmark = pytest.mark.usefixtures("eagerly")


@pytest.mark.parametrize(
    "step",
    [
        lambda batches: batches.prefetch(1),
        lambda batches: batches.cache().map(dict),
        lambda batches: batches.repeat(),
        lambda batches: batches.repeat(3).shuffle(4),
    ],
)
def test_the_default_model_counts_its_batches_after_any_step_of_tf_data(step):
    model, reference = (models.KSeqRec(LOG.catalog, **SMALL) for _ in range(2))
    model.adapt(LOG.keep_events(LOG.item_ids % 2 == 0))  # Counts that must not stay.
    reference.adapt(LOG)
    model.compile()
    batches = LOG.to_dataset(2)
    model.fit(step(batches), steps_per_epoch=3 * len(batches), verbose=0)
    np.testing.assert_array_equal(model.counts.link_ids, reference.counts.link_ids)
    np.testing.assert_array_equal(model.counts.item_terms[:, 0], reference.counts.item_terms[:, 0])


def test_only_the_events_of_the_batches_are_counted():
    log = EventLog.from_histories({"u": [*"abc"], "v": [*"de"]})
    batches = log.to_dataset(1, packed=False).filter(lambda batch: batch["user_ids"][0, 0] == 2)
    assert list(histories(log_of_batches(batches, log.catalog, None)).values()) == [[*"de"]]


def test_a_history_of_several_windows_has_each_event_counted_once():
    log = EventLog.from_histories({user: range(user, user + 6) for user in range(9)})
    rebuilt = log_of_batches(log.to_dataset(max_length=2), log.catalog, None)
    assert rebuilt.item_counts.tolist() == log.item_counts.tolist()


def test_a_view_keeps_each_target_with_its_time():
    events = pd.DataFrame({"user": "u", "item": range(9), "time": 1_700_000_000 + np.arange(9)})
    batches = kseqrec.read_events(events).to_dataset(augment=kseqrec.layers.SequenceAugmenter())
    for view in batches.repeat(9).as_numpy_iterator():
        is_checked = view["target_ids"] > 2  # A batch lacks the time of the first event.
        seconds = view["target_times"][is_checked] // 10**6 - 1_700_000_000
        assert seconds.tolist() == (view["target_ids"][is_checked] - 2).tolist()


def test_batches_that_cannot_be_read_twice_are_not_counted_in_silence():
    model = models.KSeqRec(LOG.catalog, **SMALL)
    model.compile()
    with pytest.warns(UserWarning, match=r"model\.adapt"):
        model.fit((batch for batch in [(one,) for one in LOG.to_dataset(4)]), verbose=0)


def test_predict_gives_each_batchs_losses():
    model, batches = models.SASRec(LOG.catalog, **SMALL), LOG.to_dataset(2, shuffle=False)
    losses = model.predict(batches, verbose=0)["next_item"]
    assert losses.tolist() == pytest.approx([float(model(batch)["next_item"]) for batch in batches])


def test_a_model_that_is_not_trainable_is_frozen_also_once_it_is_loaded(tmp_path):
    models.KSeqRec(LOG.catalog, trainable=False, **SMALL).save(tmp_path / "m.keras")
    model = kseqrec.load(tmp_path / "m.keras")
    assert not any(weight.trainable for weight in model.weights)
    model.trainable = True
    assert len(model.trainable_weights) == len(
        models.SASRec(LOG.catalog, **SMALL).trainable_weights
    )


def test_a_used_up_schedule_says_why_nothing_more_is_learned():
    model, batches = models.SASRec(LOG.catalog, **SMALL), LOG.to_dataset()
    model.compile(models.make_optimizer(2 * len(batches)))
    with pytest.warns(UserWarning, match="stops after epoch 2"):
        assert len(model.fit(batches, epochs=5, verbose=0).epoch) == 2
    with pytest.raises(ValueError, match="steps are used up"):
        model.fit(batches, verbose=0)


def test_the_augmenter_moves_whole_events_and_keeps_to_the_predicted_types():
    events = pd.DataFrame({"user": "u", "item": range(8), "time": range(8), "event": "view"})
    events = events.assign(code=events["item"] + 10).assign(event=[*"vvvbvvvb"])
    log = kseqrec.read_events(events, predict="b", features="code")
    bought = set(log.catalog.encode([3, 7]))

    def backwards(item_ids, segments, seed):
        return segments.shuffle(item_ids, segments.is_real, seed)

    for rates in ({}, {"crop": 0, "mask": 0, "reorder": 0, "operators": [backwards]}):
        augmenter = kseqrec.layers.SequenceAugmenter(**rates)
        batches = log.to_dataset().map(
            lambda b: {**b, "mine": keras.ops.cast(b["item_ids"], "float32")}
        )
        views = list(batches.repeat(12).map(augmenter.augment).as_numpy_iterator())
        assert len({view["item_ids"].tobytes() for view in views}) > 6
        for view in views:
            items = view["item_ids"] * (view["item_ids"] > 1)
            np.testing.assert_array_equal(view["mine"], items)
            np.testing.assert_array_equal(view["code"], np.maximum(items - 1, 0))
            assert set(view["target_ids"].ravel()) - {0} <= bought


@pytest.mark.slow
def test_train_follows_the_paper_in_both_phases(monkeypatch, tmp_path):
    phases = []

    def watch(model, *_, **options):
        optimizer = model.optimizer
        rates = keras.optimizers.schedules.deserialize(optimizer.get_config()["learning_rate"])
        assert not optimizer.weight_decay
        phases.append((options["epochs"], pytest.approx(float(rates(10**6)), abs=1e-9)))
        return fit(model, *_, **options)

    fit = models.Task.fit
    monkeypatch.setattr(models.Task, "fit", watch)
    monkeypatch.setattr(models.S3Rec, "paper", replace(models.S3Rec.paper, epochs=2))
    monkeypatch.setattr(models.S3RecPretrainer, "paper", models.Paper(epochs=1, anneals=True))
    events = [(user, (user + step) % 9, step) for user in range(9) for step in range(5)]
    pd.DataFrame(events, columns=["user", "item", "time"]).to_csv(tmp_path / "e.csv", index=False)
    with running_eagerly():
        told = cli("train e.csv --out o --model s3rec --preset paper --no-refit", cwd=tmp_path).err
        log = kseqrec.read_events(tmp_path / "e.csv")
        kseqrec.train(log, model="s3rec", preset="paper", pretraining=False, epochs=1, refit=False)
    assert phases == [(1, 0), (2, 0.002), (1, 0.002)]
    assert "against 99 negatives" in told
    assert "against 99 negatives" in (tmp_path / "o" / "report.html").read_text()
    assert kseqrec.load(tmp_path / "o").settings["loss"] == "bce"
