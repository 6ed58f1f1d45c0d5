import keras
import numpy as np
import pytest

import kseqrec
from kseqrec.models import S3Rec, S3RecPretrainer
from tests.helpers import SMALL, array

TASKS = ("aap", "mip", "map", "sp")


def pretrain(log, task, epochs):
    weights = {other: float(other == task) for other in TASKS}
    # Without attribute vectors in the input, only the task itself can teach the topics.
    model = S3RecPretrainer(log.catalog, task_weights=weights, use_attributes=False, **SMALL)
    model.compile(keras.optimizers.Adam(0.01))
    model.fit(log.to_dataset(8), epochs=epochs, verbose=0)
    return model


def neighbours_in_the_same_topic(model):
    vectors = array(model.backbone.item_vectors())[2:]
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = np.argmax(vectors @ vectors.T - 2 * np.eye(len(vectors)), axis=1)
    return np.mean(nearest % 10 == np.arange(len(vectors)) % 10)


@pytest.mark.filterwarnings(
    "ignore:Gradients do not exist"
)  # AAP alone has no use for the encoder.
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.slow
def test_each_task_alone_learns_the_planted_topics(simulated, task):
    model = pretrain(simulated, task, epochs=15)
    assert set(model.history.history) == {"loss", task}
    assert neighbours_in_the_same_topic(model) > 0.7  # Chance is 0.09.


@pytest.mark.parametrize(("task", "chance"), [("mip", np.log(100)), ("map", np.log(10))])
def test_a_hidden_item_does_not_leak_into_its_context(task, chance):
    noise = {"num_users": 600, "num_items": 100, "follow": 0, "noise": 1}
    model = pretrain(kseqrec.datasets.simulate(**noise), task, epochs=5)
    fresh = next(iter(kseqrec.datasets.simulate(**noise, seed=1).to_dataset(64)))
    assert float(model(fresh)[task]) > chance - 0.05


def test_the_total_is_the_weighted_sum_of_the_four_tasks(simulated):
    model = S3RecPretrainer(simulated.catalog, task_weights={"map": 3}, **SMALL)
    losses = {task: float(loss) for task, loss in model(next(iter(simulated.to_dataset()))).items()}
    expected = 0.2 * losses["aap"] + losses["mip"] + 3 * losses["map"] + 0.5 * losses["sp"]
    assert float(sum(model.losses)) == pytest.approx(expected)
    assert {metric.name for metric in model.metrics} == set(TASKS)


def test_the_presets_attribute_tasks_read_the_encoder_and_count_every_attribute(simulated):
    model = S3RecPretrainer(simulated.catalog, preset="paper", task_weights={"mip": 0}, **SMALL)
    batch = next(iter(simulated.to_dataset(4)))
    model.backbone.encoder.blocks[-1].feed_forward_norm.gamma.assign(np.zeros(16))  # Zero states.
    by_chance = len(simulated.catalog.attributes) * np.log(2)
    assert [float(model(batch)[task]) for task in ("aap", "map")] == pytest.approx([by_chance] * 2)


def test_without_attributes_two_tasks_remain():
    assert set(S3RecPretrainer(kseqrec.Catalog([*"abc"])).output) == {"mip", "sp"}


@pytest.mark.parametrize("weights", [{"mlm": 1}, {"mip": -1}, {"mip": 0, "sp": 0}])
def test_task_weights_that_cannot_work_are_refused(weights):
    with pytest.raises(ValueError, match="task"):
        S3RecPretrainer(kseqrec.Catalog([*"abc"]), task_weights=weights)


def test_fine_tuning_starts_from_the_pretrained_weights_and_is_causal(simulated):
    pretrainer = S3RecPretrainer(simulated.catalog, **SMALL)
    model = S3Rec(simulated.catalog, backbone=pretrainer.backbone)
    assert {*map(id, model.trainable_weights)} == {*map(id, pretrainer.backbone.trainable_weights)}
    states = array(model.backbone(np.array([[2, 3, 4], [2, 3, 5]])))
    np.testing.assert_allclose(states[0, :2], states[1, :2], atol=1e-6)
