import math

import numpy as np
import pytest
from keras import ops

from kseqrec import Catalog
from kseqrec.layers import ItemEmbedding, NextItemObjective
from tests.helpers import array, ints

STATES = np.ones((1, 2, 1), "float32")
FIRST_ITEM_THEN_PADDING = ints([[2, 0]])


def items_that_score(*scores):
    embedding = ItemEmbedding(Catalog(range(len(scores))), hidden_dim=1)
    embedding.set_weights([np.array([[50, 50, *scores]]).T])  # Reserved tokens must not count.
    return embedding


def loss_of(objective):
    return float(array(objective(STATES, FIRST_ITEM_THEN_PADDING)))


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("softmax", -math.log(3 / 7)),
        ("sampled_softmax", -math.log(3 / 7)),
        ("bpr", -math.log(3 / 5)),
        ("bce", -math.log(3 / 4) - math.log(1 / 3)),
    ],
)
def test_each_loss_by_hand(loss, expected):
    objective = NextItemObjective(items_that_score(*np.log([3, 2, 2])), loss, weight=0.5)
    for _ in range(10):  # Whichever negative is drawn, it is never the target.
        assert loss_of(objective) == pytest.approx(expected)
    assert [float(added) for added in objective.losses] == pytest.approx([expected / 2])


def test_a_target_that_is_drawn_is_not_its_own_negative():
    objective = NextItemObjective(items_that_score(30, 0, 0, 0), num_negatives=3)
    assert max(loss_of(objective) for _ in range(20)) < 1e-6


def drawing_with(objective, chances):
    objective.sampler.item_weights = lambda: ops.array(chances, "float32")
    return objective


def test_tr4_the_log_of_the_drawing_chance_is_subtracted():
    objective = NextItemObjective(items_that_score(0, 0, 0), num_negatives=1)
    losses = np.array([loss_of(drawing_with(objective, [0.4, 0.5, 0.1])) for _ in range(100)])
    # With one negative, the loss is softplus(its logit - the target's).
    common, rare = np.unique(np.log(np.expm1(losses[losses > 0])).round(4))
    assert rare - common == pytest.approx(1.609, abs=1e-3)


def test_the_sampled_softmax_estimates_the_full_one():
    items = items_that_score(*np.linspace(-2, 2, 200))
    sampled = drawing_with(NextItemObjective(items, num_negatives=100), np.linspace(1, 9, 200))
    mean = np.mean([loss_of(sampled) for _ in range(20)])
    assert mean == pytest.approx(loss_of(NextItemObjective(items, "softmax")), abs=0.05)


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="loss='hinge' is unknown"):
        NextItemObjective(items_that_score(0, 0), "hinge")
