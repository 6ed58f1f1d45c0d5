"""What holds for every model."""

import json
import warnings
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf

import kseqrec
from kseqrec.data import EventLog
from kseqrec.models import CGRec, CL4SRec, S3Rec, S3RecPretrainer, SASRec
from tests.helpers import SKUS, SMALL, array, ints, run_python, scramble

CATALOG = kseqrec.Catalog(
    [*"abcde"],
    {"a": [*"xy"], "b": [*"y"], "c": [*"z"]},
    domains=dict(zip("abcde", "ppqqq", strict=True)),
    categories={"a": ["s"], "b": ["t"], "c": ["s"]},
)
MODELS = {
    "sasrec": partial(SASRec, num_negatives=3),
    "sasrec softmax": partial(SASRec, loss="softmax"),
    "sasrec paper": partial(SASRec, preset="paper"),
    "s3rec paper": partial(S3Rec, preset="paper"),
    "cl4srec": partial(CL4SRec, augmenter=kseqrec.layers.SequenceAugmenter(crop=0.2, reorder=0)),
    "cl4srec paper": partial(CL4SRec, preset="paper"),
    "cgrec": partial(CGRec, num_negatives=3, level_weight=0.3),
    "cgrec paper": partial(CGRec, preset="paper"),
    "pretrainer": partial(S3RecPretrainer, mask_rate=0.0),
    "pretrainer paper": partial(S3RecPretrainer, preset="paper", task_weights={"aap": 0}),
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def batch_of(item_ids, target_ids):
    segment_ids = (ints(item_ids) > 0).astype("int32")
    return {
        "item_ids": ints(item_ids),
        "segment_ids": segment_ids,
        "target_ids": ints(target_ids),
        "user_ids": 1 + np.arange(len(item_ids), dtype="int32")[:, None],
    }


@every_model
@pytest.mark.parametrize("first_item", [2, 0], ids=["one item", "all padding"])
def test_tr1_awkward_batches_give_finite_losses_and_gradients(make, first_item):
    model = make(CATALOG, **SMALL)
    batch = batch_of([[first_item, 0, 0], [0, 0, 0]], [[first_item and 3, 0, 0], [0, 0, 0]])
    with tf.GradientTape() as tape:
        model(batch, training=True)
        loss = sum(model.losses)
    gradients = [array(g) for g in tape.gradient(loss, model.trainable_weights)]
    assert all(np.isfinite(value).all() for value in (array(loss), *gradients))
    assert (float(loss) > 0) == any(g.any() for g in gradients) == bool(first_item)


@pytest.mark.parametrize("loss", ["softmax", "sampled_softmax"])
def test_packing_and_empty_rows_leave_the_loss_as_it_is(loss):
    model = scramble(SASRec(CATALOG, loss=loss, **SMALL))
    padded = batch_of([[2, 3, 0], [0, 0, 0], [0, 0, 5]], [[3, 4, 0], [0, 0, 0], [0, 0, 6]])
    packed = {**batch_of([[2, 3, 5]], [[3, 4, 6]]), "segment_ids": ints([[1, 1, 2]])}
    assert float(model(packed)["next_item"]) == pytest.approx(float(model(padded)["next_item"]))


@pytest.mark.parametrize("preset", [None, "paper"])
def test_tr3_neither_a_later_item_nor_padding_changes_a_score(preset):
    backbone = scramble(SASRec(CATALOG, preset=preset).backbone)

    def scores(history):
        states = array(backbone(np.pad(CATALOG.encode([*history]), (1, 1))[None]))
        return states[0, 1:-1] @ array(backbone.item_vectors())[2:].T

    before = scores("abcd")
    assert np.array_equal(scores("abce")[:3], before[:3])
    assert not np.allclose(scores("abce")[3], before[3])
    for table in backbone.item_embedding.weights:
        table.assign(np.vstack([np.full(64, 1e3), array(table)[1:]]))
    assert np.array_equal(scores("abcd"), before)


@every_model
def test_a_saved_model_comes_back_with_its_weights_and_settings(make, tmp_path):
    model = scramble(make(CATALOG, **SMALL))
    model.save(tmp_path / "model.keras")
    loaded = kseqrec.load(tmp_path / "model.keras")
    serialize = keras.saving.serialize_keras_object
    assert (type(loaded), serialize(loaded.settings)) == (type(model), serialize(model.settings))
    assert loaded.backbone.encoder.get_config() == model.backbone.encoder.get_config()
    for ours, theirs in zip(model.get_weights(), loaded.get_weights(), strict=True):
        assert np.array_equal(ours, theirs)


@pytest.mark.slow
def test_plain_keras_loads_a_trained_model_in_a_new_process(cycle_model, tmp_path):
    cycle_model.save(tmp_path / "model.keras")
    script = """
import keras, kseqrec.models
model = keras.saving.load_model("model.keras")
print(kseqrec.recommend(model, [["sku-1", "sku-2"]]).to_json(), int(model.optimizer.iterations))
"""
    table, steps = run_python("-c", script, cwd=tmp_path).split()
    loaded, own = json.loads(table), kseqrec.recommend(cycle_model, [SKUS[:2]])
    assert list(loaded["item"].values()) == own["item"].tolist()
    assert list(loaded["score"].values()) == pytest.approx(own["score"].tolist(), abs=1e-5)
    assert int(steps) == int(cycle_model.optimizer.iterations) > 0


@pytest.mark.usefixtures("with_xla")
def test_in3_item_0_is_learned_on_the_fast_path_and_the_step_is_traced_once():
    log = EventLog.from_histories({user: [1, 0, 2] for user in range(100)})
    traces = []

    class Counting(SASRec):
        def train_step(self, data):
            traces.append(data["item_ids"].shape)
            return super().train_step(data)

    model = Counting(log.catalog, **SMALL)
    model.compile(optimizer="adam")
    with warnings.catch_warnings(action="error", category=UserWarning):
        model.fit(log.to_dataset(batch_size=4), epochs=25, verbose=0)
    assert model.jit_compile
    assert traces == [(4, 50)]
    best = kseqrec.recommend(model, [[1], [1, 0]], k=1, exclude_seen=False)
    assert best["item"].tolist() == ["0", "2"]


@pytest.mark.parametrize("make", [SASRec, S3RecPretrainer])
def test_batches_of_another_catalogue_or_width_are_refused(make):
    model = make(CATALOG, **SMALL)
    model.compile()
    same_size = EventLog.from_histories({"u": [*"bcdef"]})
    with pytest.raises(ValueError, match="another catalogue"):
        model.fit(same_size.to_dataset().take(1).map(dict), verbose=0)
    with pytest.raises(ValueError, match=r"to_dataset\(max_length=50\)"):
        model.fit(same_size.with_catalog(CATALOG).to_dataset(max_length=9), verbose=0)


def test_a_model_that_has_trained_still_refuses_another_catalogue(cycle_model):
    other = EventLog.from_histories({user: [*"abcdef"] for user in range(16)})
    with pytest.raises(ValueError, match="another catalogue"):
        cycle_model.fit(other.to_dataset(16, max_length=5), verbose=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"backbone": SASRec(kseqrec.Catalog([*"bcdef"])).backbone}, "another catalogue"),
        ({"backbone": SASRec(CATALOG).backbone, "hidden_dim": 8}, "hidden_dim cannot change"),
        ({"preset": "Paper"}, "preset='Paper' is unknown"),
        ({"causal": False}, "would see its own target"),
    ],
)
def test_settings_that_cannot_work_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        S3Rec(CATALOG, **arguments)


def test_the_paper_preset():
    sasrec, s3rec = SASRec(CATALOG, preset="paper"), S3Rec(CATALOG, preset="paper")
    assert [model.get_layer("next_item").loss for model in (sasrec, s3rec)] == ["bce", "bce"]
    encoder = s3rec.backbone.encoder
    assert (encoder.positions, encoder.norm_first, encoder.dropout) == ("learned", False, 0.5)
    assert s3rec.backbone.item_embedding.weights[0].shape == (7, 64)
    assert not s3rec.backbone.item_embedding.use_attributes


def test_mixed_precision_trains_and_ranks(simulated):
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        models = [
            make(simulated.catalog, **SMALL) for make in (SASRec, S3RecPretrainer, CL4SRec, CGRec)
        ]
    finally:
        keras.config.set_dtype_policy("float32")
    batch = next(iter(simulated.to_dataset(2)))
    for model in models:
        assert all(0 < float(loss) < 20 for loss in model(batch, training=True).values())
    assert len(kseqrec.recommend(models[0], [["item-001"]], k=3)) == 3
