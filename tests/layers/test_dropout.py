import keras
import numpy as np
import pytest

from kseqrec.layers.dropout import dropout
from tests.helpers import array


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_values_are_dropped_independently_at_the_rate_and_the_mean_is_kept(rate):
    seed = keras.random.SeedGenerator(0)
    first, second = (array(dropout(keras.ops.ones((4000, 64)), rate, seed)) for _ in range(2))
    assert (first == 0).mean() == pytest.approx(rate, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert (first == 0).mean(axis=0) == pytest.approx(rate, abs=0.04)
    between_columns = np.corrcoef(np.hstack([first, second]).T) - np.eye(128)
    assert np.abs(between_columns).max() < 0.09  # Chance alone reaches about 0.07.
