"""What every public layer promises, tried in a model that is not one of ours.

A new layer needs one line in `USES`; the first test fails until it has one.
"""

import json
from functools import cache

import keras
import numpy as np
import pytest
from keras import ops

import kseqrec
from kseqrec import layers
from kseqrec.models import Backbone
from tests.helpers import ROOT, array, ints, run_python, scramble
from tests.layers.replay import replay, rewind

CATALOG = kseqrec.Catalog(
    [*"abcdefgh"],
    {"a": [*"xy"], "b": [*"y"], "c": [*"z"], "h": [*"wx"]},
    domains=dict(zip("abcdefgh", "ppqqpqpq", strict=True)),
    categories={"a": ["s"], "b": ["t"], "c": ["s"], "h": ["u"]},
)
DIM = 4
IDS = ints([[2, 3, 4, 9, 5, 6], [0, 0, 0, 7, 8, 2], [4, 9, 0, 0, 0, 0], [0, 0, 0, 0, 6, 3]])
LONGER = np.hstack([IDS[:3], IDS[1:]])
LABELS = np.array([[0], [1], [1], [0]], "float32")


def embed(ids):
    return keras.layers.Embedding(CATALOG.num_tokens, DIM, mask_zero=True)(ids)


def items():
    return layers.ItemEmbedding(CATALOG, DIM)


def segments_of(ids):
    return ops.minimum(ids, 1)


def contrast(candidates, ids):
    return layers.MIMHead()(embed(ids), **candidates(ids))


# Each class has arguments that are not its defaults, and a way from ids to vectors or a loss.
USES = {
    layers.AttributeCandidates: (lambda: (CATALOG, DIM, 3), contrast),
    Backbone: (lambda: (items(), layers.TransformerEncoder(1), 9), lambda layer, ids: layer(ids)),
    layers.ContrastiveObjective: (
        lambda: (2, 0.5, False),
        lambda layer, ids: layer(embed(ids), embed(ids)),
    ),
    layers.DomainAttention: (
        lambda: (items(), 0.1),
        lambda layer, ids: layer(embed(ids), ids, segments_of(ids), ids),
    ),
    layers.DomainWeights: (
        lambda: (CATALOG,),
        lambda layer, ids: layers.NextItemObjective(items())(embed(ids), ids, layer(ids)),
    ),
    layers.HierarchicalPredictor: (lambda: (2, False), lambda layer, ids: layer(embed(ids))[-1]),
    layers.ItemCandidates: (lambda: (items(), 3), contrast),
    layers.ItemEmbedding: (lambda: (CATALOG, DIM, True, True), lambda layer, ids: layer(ids)),
    layers.ItemMasker: (lambda: (0.5, 9), lambda layer, ids: embed(layer(ids)[0])),
    layers.LabelEmbedding: (
        lambda: (kseqrec.Column("device", [*"abcdefghij"]), DIM),
        lambda layer, ids: keras.layers.Multiply()([layer(ids), embed(ids)]),
    ),
    layers.NumberEmbedding: (
        lambda: (kseqrec.Column("price"), DIM),
        lambda layer, ids: keras.layers.Multiply()([layer(ids), embed(ids)]),
    ),
    layers.TimeEmbedding: (
        lambda: (kseqrec.Column("time"), DIM),
        lambda layer, ids: keras.layers.Multiply()([layer(ids, 9000 * ids), embed(ids)]),
    ),
    layers.MIMHead: (
        lambda: (2, True, "info_nce"),
        lambda layer, ids: layer(embed(ids), embed(ids)),
    ),
    layers.NextCategoryObjective: (
        lambda: (layers.ItemEmbedding(CATALOG, DIM, use_categories=True), 2, "sampled_softmax", 3),
        lambda layer, ids: layer(layer.item_embedding(ids), ids),
    ),
    layers.NextItemObjective: (
        lambda: (items(), "sampled_softmax", 9, True),
        lambda layer, ids: layer(layer.item_embedding(ids), ids),
    ),
    layers.SegmentSummary: (lambda: ("mean",), lambda layer, ids: layer(embed(ids))),
    layers.SequenceAugmenter: (
        lambda: (9, 0.5, 0.4, 0.9, (), "left", 3),
        lambda layer, ids: embed(layer(ids)),
    ),
    layers.SpanMasker: (lambda: (9,), lambda layer, ids: embed(layer(ids)[1])),
    layers.TransformerEncoder: (
        lambda: (1, 1, False, 0.1, 0.2, 6, "gelu", False, "learned", 9),
        lambda layer, ids: layer(embed(ids)),
    ),
    layers.WholeHistories: (
        lambda: (),
        lambda layer, ids: embed(layer(ids, segments_of(ids), ids)[0]),
    ),
}
every_layer = pytest.mark.parametrize("cls", USES, ids=lambda cls: cls.__name__)


def foreign_model(cls, dtype="int32"):
    """A classifier of histories, with the layer in it. An objective's loss is added to its own."""
    arguments, use = USES[cls]
    ids = keras.Input((None,), dtype=dtype)
    x = use(cls(*arguments(), name="tested"), ids)
    if x.ndim == 0:
        x = keras.layers.GlobalAveragePooling1D()(embed(ids)) * x
    elif x.ndim == 3:
        x = keras.layers.GlobalAveragePooling1D()(x)
    return scramble(keras.Model(ids, keras.layers.Dense(1)(x)))


@cache
def saved_model_of(cls):
    keras.utils.set_random_seed(0)
    return foreign_model(cls)


@pytest.fixture(scope="module")
def reloaded(tmp_path_factory):
    """Every model's answers in one new process, which has imported nothing but the classes."""
    folder = tmp_path_factory.mktemp("keras")
    for cls in USES:
        saved_model_of(cls).save(folder / f"{cls.__name__}.keras")
    return json.loads(run_python("-m", "tests.layers.replay", folder, LONGER.tolist(), cwd=ROOT))


def test_every_public_layer_is_under_contract():
    public = [getattr(part, name) for part in (layers, kseqrec.models) for name in part.__all__]
    classes = {cls for cls in public if isinstance(cls, type) and issubclass(cls, keras.Layer)}
    bases = {layers.EventFeature, layers.Layer, layers.Objective}
    assert {cls for cls in classes if not issubclass(cls, keras.Model)} - bases == set(USES)


@every_layer
def test_the_config_holds_every_argument(cls):
    def settings(layer):
        return json.loads(
            json.dumps(layer.get_config()),
            object_hook=lambda part: {k: v for k, v in part.items() if k != "shared_object_id"},
        )

    arguments = USES[cls][0]()
    layer = cls(*arguments, name="mine", trainable=False)
    assert settings(cls.from_config(json.loads(json.dumps(layer.get_config())))) == settings(layer)
    named = cls.__init__.__code__.co_varnames[1 : 1 + len(arguments)] if arguments else ()
    assert set(named) <= settings(layer).keys()


@every_layer
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.filterwarnings("error::UserWarning")  # Keras warns of a lost mask.
def test_at_any_length_padding_has_no_say(cls, training):
    model = foreign_model(cls)
    before = [replay(model, ids, training) for ids in (IDS, LONGER)]
    for table in model.trainable_weights:
        if table.shape == (CATALOG.num_tokens, DIM):
            table.assign(np.vstack([np.full(DIM, 50.0), array(table)[1:]]))
    for ids, expected in zip((IDS, LONGER), before, strict=True):
        assert np.isfinite(expected).all()
        assert np.ptp(expected) > 0
        np.testing.assert_allclose(replay(model, ids, training), expected, rtol=1e-5)


@every_layer
@pytest.mark.slow
def test_fit_under_xla_trains_it_and_what_comes_before_it(cls):
    model = foreign_model(cls)
    before = [array(weight) for weight in model.trainable_weights]
    model.compile("adam", "mse", jit_compile=True)
    assert np.isfinite(model.fit(IDS, LABELS, epochs=2, verbose=0).history["loss"]).all()
    for weight, old in zip(model.trainable_weights, before, strict=True):
        assert np.isfinite(array(weight)).all()
        # Softmax ignores what is added to all of a query's logits.
        assert "bias" in weight.path or not np.array_equal(array(weight), old), weight.path


@every_layer
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_gives_nearly_the_same(cls, policy):
    keras.config.set_dtype_policy(policy)
    try:
        model = foreign_model(cls)
    finally:
        keras.config.set_dtype_policy("float32")
    np.testing.assert_allclose(replay(model, IDS), replay(saved_model_of(cls), IDS), 0.1, 0.05)
    assert np.isfinite(replay(model, IDS, training=True)).all()
    assert {weight.dtype for weight in model.trainable_weights} == {"float32"}


@every_layer
@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_ids_of_another_type_give_the_same_or_floats_a_clear_refusal(cls, dtype):
    try:
        answers = replay(foreign_model(cls, dtype), IDS)
    except (ValueError, RuntimeError) as error:
        refusal = str(error)
    else:
        np.testing.assert_allclose(answers, replay(saved_model_of(cls), IDS), rtol=1e-5)
        return
    assert (dtype, "Ids must be integers" in refusal) == ("float32", True)


@every_layer
@pytest.mark.slow
def test_a_keras_file_loads_in_a_new_process(cls, reloaded):
    model = saved_model_of(cls)
    answers, num_weights = reloaded[cls.__name__]
    np.testing.assert_allclose(answers, replay(model, LONGER), rtol=1e-5)
    assert num_weights == len(model.weights)  # What was shared still is.


@every_layer
@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="exports are TensorFlow's")
@pytest.mark.slow
def test_a_saved_model_answers_at_any_length(cls, tmp_path):
    import tensorflow as tf

    model = saved_model_of(cls)
    rewind(model)
    model.export(tmp_path, verbose=False)
    served = tf.saved_model.load(tmp_path)
    for ids in (IDS, LONGER):
        np.testing.assert_allclose(served.serve(ids), model(ids), rtol=1e-4, atol=1e-6)
