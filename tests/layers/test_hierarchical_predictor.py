import numpy as np
import pytest

from kseqrec.layers import HierarchicalPredictor
from tests.helpers import array


@pytest.mark.parametrize(("residual", "expected"), [(False, [1, 11, 110]), (True, [6, 16, 115])])
def test_a_level_adds_the_one_above_it_and_no_other(residual, expected):
    predictor = HierarchicalPredictor(3, residual)
    predictor.build((None, 1))
    for network, output in zip(predictor.outer, [1, 10, 100], strict=True):
        network.set_weights([np.zeros((1, 1)), np.array([output])])
    states = np.array([[5.0]], "float32")
    assert [array(query).item() for query in predictor(states)] == expected
    assert array(predictor.item_queries(states)).item() == expected[-1]


def test_a_network_is_two_layers_with_gelu_between():
    predictor = HierarchicalPredictor(1, residual=False)
    predictor.build((None, 1))
    predictor.set_weights([np.ones((1, 1)), np.zeros(1), np.full((1, 1), 2), np.zeros(1)])
    (query,) = predictor(np.array([[-1.0], [1.0]], "float32"))
    np.testing.assert_allclose(array(query)[:, 0], [-0.3173, 1.6827], atol=1e-3)
