"""Fit a `Reranker` so that each member is judged on users that it has not seen."""

import math
from typing import Any

import keras
import numpy as np
import pandas as pd
from keras import ops
from scipy import optimize, special

from kseqrec.layers.common import Tensor
from kseqrec.layers.reranker import Reranker
from kseqrec.ranking.candidate_lists import CandidateLists, Floats

_BATCH, _EPOCHS, _FEWEST_STEPS = 32, 6, 200
_LEARNING_RATE = 0.003
_PRIOR_ROWS, _MAX_DECAY = 3000, 20  # The weight decay falls with the rows, as a prior's pull does.
_LEAST_SPREAD = 0.05
_NEVER = -1e9


def fit_reranker(reranker: Reranker, all_lists: list[CandidateLists]) -> Floats:
    """Fit the layer in place, on the lists that hold a right answer.

    Returns:
        The changes to the scores of the first of `all_lists`, in its `found` rows. Each comes from
        the member that has not learned from that row's user.
    """
    all_lists = [lists for lists in all_lists if len(lists.found)]
    features = [row for lists in all_lists for row in lists.values]  # Joining would copy them.
    scores = np.concatenate([lists.scores[lists.found] for lists in all_lists]).clip(min=_NEVER)
    answers = np.concatenate([lists.answers for lists in all_lists])
    users = np.concatenate(
        [lists.holdout.log.users[lists.holdout.user_indices[lists.found]] for lists in all_lists]
    )
    folds = pd.factorize(users, sort=True)[0] % reranker.members

    random, learner = np.random.default_rng(0), _Learner(reranker.get_config())
    layer, sample = learner.reranker, np.vstack(features[:: math.ceil(len(features) / 1000)])
    layer.means.assign(sample.mean(axis=0, dtype=np.float64))
    layer.scales.assign(1 / np.maximum(sample.std(axis=0, dtype=np.float64), _LEAST_SPREAD))
    layer.temperature.assign(_temperature_of(scores, answers))
    layer.kernel.assign(random.normal(0, layer.num_features**-0.5, layer.kernel.shape))

    epochs = max(_EPOCHS, math.ceil(_FEWEST_STEPS * _BATCH / len(folds)))
    order = np.concatenate([random.permutation(len(folds)) for _ in range(epochs)])
    batches = order[len(order) % _BATCH :].reshape(-1, _BATCH)
    rates = keras.optimizers.schedules.CosineDecay(_LEARNING_RATE, len(batches))
    optimizer = keras.optimizers.AdamW(rates, min(_PRIOR_ROWS / len(folds), _MAX_DECAY))
    learner.compile(optimizer, _loss, jit_compile=True)
    for rows in batches:
        is_learned = folds[rows, None, None] != np.arange(layer.members)
        inputs = np.stack([features[row] for row in rows]), scores[rows]
        learner.train_on_batch(inputs, answers[rows, :, None] * is_learned)
    reranker.set_weights(layer.get_weights())

    parts = np.array_split(all_lists[0].values, math.ceil(len(all_lists[0].values) / 256))
    changes = np.concatenate([ops.convert_to_numpy(layer(part)) for part in parts])
    return np.asarray(changes[np.arange(len(changes)), :, folds[: len(changes)]])


def _temperature_of(scores: Floats, targets: Floats) -> float:
    def loss(logarithm: float) -> float:
        return float(-np.sum(targets * special.log_softmax(scores / np.exp(logarithm), axis=1)))

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-2, 5), options={"xatol": 0.01}).x))


class _Learner(keras.Model):
    """A trainable copy of a reranker, which returns each member's logits."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(name="learner", dtype="float32")
        self.reranker = Reranker.from_config(config | {"trainable": True})
        self.built = True

    def call(self, inputs: tuple[Tensor, Tensor]) -> Tensor:
        features, scores = inputs
        return (scores[..., None] + self.reranker(features)) / self.reranker.temperature


def _loss(targets: Tensor, logits: Tensor) -> Tensor:
    return -ops.sum(targets * ops.log_softmax(logits, axis=1), axis=(1, 2))
