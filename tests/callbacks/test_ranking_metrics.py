import keras
import numpy as np
import pytest

import kseqrec
from kseqrec.callbacks import RankingMetrics


@pytest.fixture(scope="module")
def model(simulated_model):
    model = kseqrec.models.SASRec.from_config(simulated_model.get_config())
    model.compile(keras.optimizers.SGD(0.0), run_eagerly=True)
    return model


@pytest.fixture
def fit(simulated, simulated_model, model):
    """Fit while the weights follow a script: "+" is a trained epoch, "-" an untrained one."""
    split = simulated.leave_one_out()
    trained = simulated_model.get_weights()
    weights = {"+": trained, "-": [np.zeros_like(weight) for weight in trained]}

    def fit(script, **settings):
        callback = RankingMetrics(split.validation, exclude_seen=False, **settings)
        follow = keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda epoch, _: model.set_weights(weights[script[epoch]])
        )
        dataset = split.train.to_dataset(1).take(1)
        history = model.fit(dataset, epochs=len(script), verbose=0, callbacks=[follow, callback])
        final = kseqrec.evaluate(model, split.validation, exclude_seen=False)
        return callback, history.history, final

    return fit


def test_the_best_epoch_is_restored_when_training_runs_to_its_end(fit):
    callback, history, final = fit("-+-")
    low, high, _ = history["val_ndcg@10"]
    assert low < high == callback.best == final["ndcg@10"]
    assert callback.best_epoch == 2


def test_training_stops_when_patience_runs_out(fit):
    _, history, final = fit("-+--++", patience=2, monitor="hr@5")
    assert len(history["loss"]) == 4
    assert final["hr@5"] == history["val_hr@5"][1]


def test_the_last_epoch_is_validated_whatever_the_interval(fit):
    callback, history, _ = fit("----+", every=3)
    assert (len(history["val_ndcg@10"]), callback.best_epoch) == (2, 5)


def test_an_unknown_metric_is_refused_before_training(simulated):
    with pytest.raises(ValueError, match="monitor='map@10' is unknown"):
        RankingMetrics(simulated.leave_one_out().validation, monitor="map@10")
