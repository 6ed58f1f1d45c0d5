import keras
import numpy as np
import pytest

from kseqrec.layers.randomness import draw_below, dropout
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


@pytest.mark.parametrize("limit", [2, 3, 8])
def test_draws_are_uniform_and_independent_of_their_neighbours_and_of_the_last_call(limit):
    seed, limits = keras.random.SeedGenerator(0), np.full((2000, 50), limit, "int32")
    first, second = (array(draw_below(limits, seed)) for _ in range(2))
    for other in (second, np.roll(first, 1, axis=0), np.roll(first, 1, axis=1)):
        pairs = np.bincount((first * limit + other).ravel())
        assert len(pairs) == limit**2
        expected = first.size / limit**2
        assert np.abs(pairs - expected).max() < 4.5 * expected**0.5
