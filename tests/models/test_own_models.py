"""A user's own encoder or model, with a GRU, through training, ranking and export."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import kseqrec
from kseqrec.data import EventLog
from kseqrec.layers import ItemEmbedding, NextItemObjective
from kseqrec.models import Backbone, S3RecPretrainer, SASRec, Task, batch_inputs
from tests.helpers import SKUS

CYCLES = EventLog.from_histories(
    {user: [SKUS[(user + step) % 6] for step in range(4 + user % 3)] for user in range(96)}
)


def gru_backbone(**gru):
    encoder = keras.layers.GRU(**{"units": 16, "return_sequences": True, **gru})
    return Backbone(ItemEmbedding(CYCLES.catalog, 16), encoder, max_length=5)


def with_own_encoder():
    model = SASRec(CYCLES.catalog, backbone=gru_backbone())
    model.compile(keras.optimizers.Adam(0.02))
    model.fit(CYCLES.to_dataset(16, max_length=5, packed=False), epochs=8, verbose=0)
    return model


class PlainGRU(keras.Model):
    """Nothing in it is ours but the catalogue."""

    catalog, max_length = CYCLES.catalog, 5

    def __init__(self):
        super().__init__()
        self.embedding = keras.layers.Embedding(self.catalog.num_tokens, 16, mask_zero=True)
        self.gru = keras.layers.GRU(16, return_sequences=True)

    def call(self, item_ids):
        return self.gru(self.embedding(item_ids))

    def item_vectors(self):
        return self.embedding.embeddings


def wholly_own():
    backbone, ids = PlainGRU(), keras.Input((None,), dtype="int32")
    score = keras.layers.Lambda(lambda x: x @ keras.ops.transpose(backbone.item_vectors()))
    model = keras.Model(ids, score(backbone(ids)))
    model.backbone = backbone
    model.compile(keras.optimizers.Adam(0.02), keras.losses.SparseCategoricalCrossentropy(True))
    rows = CYCLES.to_dataset(16, max_length=5, packed=False)
    pairs = rows.map(lambda batch: (batch["item_ids"], batch["target_ids"], batch["segment_ids"]))
    model.fit(pairs, epochs=8, shuffle=False, verbose=0)
    return model


@pytest.mark.parametrize("train", [with_own_encoder, wholly_own])
@pytest.mark.slow
def test_a_gru_is_evaluated_recommends_and_is_exported(train, tmp_path):
    model = train()
    assert kseqrec.evaluate(model, CYCLES.leave_one_out().test, k=1)["hr@1"] == 1
    best = kseqrec.recommend(model, [SKUS[:3], SKUS[4:5]], k=2)
    assert best["item"].tolist()[::2] == ["sku-4", "sku-6"]

    serve = tf.saved_model.load(kseqrec.export(model, tmp_path)).signatures["serving_default"]
    reply = serve(history=tf.constant(["\t".join(SKUS[:3]), SKUS[4]]), k=tf.constant([2, 2]))
    assert reply["items"].numpy().astype(str).ravel().tolist() == best["item"].tolist()
    np.testing.assert_allclose(reply["scores"].numpy().ravel(), best["score"], rtol=1e-4)


def test_a_gru_refuses_packed_rows():
    model = SASRec(CYCLES.catalog, backbone=gru_backbone())
    with pytest.raises(ValueError, match=r"to_dataset\(packed=False\)"):
        model(next(iter(EventLog.from_histories({1: SKUS[:2], 2: SKUS[2:]}).to_dataset(1, 5))))


def test_encoders_that_cannot_work_are_refused():
    with pytest.raises(ValueError, match="return_sequences=True"):
        gru_backbone(return_sequences=False)
    with pytest.raises(ValueError, match="would read padding"):
        Backbone(ItemEmbedding(CYCLES.catalog), keras.layers.Conv1D(64, 2, padding="causal"))
    with pytest.raises(ValueError, match="see its own target"):
        SASRec(CYCLES.catalog, backbone=gru_backbone(go_backwards=True))
    gru = keras.layers.GRU(32, return_sequences=True)
    both_ways = keras.Sequential([keras.layers.Bidirectional(gru)])
    with pytest.raises(ValueError, match="see its own target"):
        SASRec(CYCLES.catalog, backbone=Backbone(ItemEmbedding(CYCLES.catalog), both_ways))
    pretrainer = S3RecPretrainer(CYCLES.catalog, backbone=gru_backbone())
    with pytest.raises(ValueError, match="causal=False"):
        pretrainer(next(iter(CYCLES.to_dataset(max_length=5, packed=False))))


def composed(backbone):
    inputs = batch_inputs()
    states = backbone(inputs["item_ids"], inputs["segment_ids"])
    objective = NextItemObjective(backbone.item_embedding, name="next_item")
    return inputs, {"next_item": objective(states, inputs["target_ids"])}


def test_a_composed_task_comes_back_with_its_embedding_still_shared(tmp_path):
    backbone = gru_backbone()
    model = Task(backbone, *composed(backbone))
    model.save(tmp_path / "own.keras")
    loaded = kseqrec.load(tmp_path / "own.keras")
    for copy in (loaded, Task.from_config(model.get_config())):
        assert copy.get_layer("next_item").item_embedding is copy.backbone.item_embedding
        assert copy.backbone.max_length == 5
    assert kseqrec.recommend(loaded, [SKUS[:2]]).equals(kseqrec.recommend(model, [SKUS[:2]]))


def test_a_task_refuses_a_backbone_that_it_would_not_train():
    backbone = gru_backbone()
    with pytest.raises(ValueError, match="never be trained"):
        Task(gru_backbone(), *composed(backbone))
