import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kseqrec.ranking.top_k import _largest


@given(st.integers(1, 200), st.integers(0, 200), st.integers(1, 50))
def test_chunks_find_what_a_stable_sort_does(width, k, num_values):
    scores = np.random.default_rng(k).integers(num_values, size=(3, width)).astype("float32")
    scores[scores == 0] = -np.inf
    values, places = _largest(scores, k := min(k, width))
    np.testing.assert_array_equal(places, np.argsort(-scores, kind="stable")[:, :k])
    np.testing.assert_array_equal(values, -np.sort(-scores)[:, :k])
