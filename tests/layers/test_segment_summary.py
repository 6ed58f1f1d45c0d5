import keras
import numpy as np

from kseqrec.layers import SegmentSummary
from tests.helpers import array, ints


def test_a_padded_row_gives_its_last_real_state_on_either_side():
    numbers = keras.layers.Embedding(9, 1, mask_zero=True, weights=[np.arange(9.0)[:, None] + 10])
    states = numbers(ints([[7, 4, 0], [0, 7, 5], [0, 0, 0]]))
    assert array(SegmentSummary()(states)).tolist() == [[14], [15], [0]]


def test_user_ids_set_how_many_summaries_a_packed_row_has():
    states = np.arange(1, 9, dtype="float32").reshape(2, 4, 1)
    segment_ids, user_ids = ints([[1, 0, 2, 2], [1, 1, 1, 0]]), ints([[8, 3], [5, 0]])
    summaries, valid = map(array, SegmentSummary()(states, segment_ids, user_ids))
    assert summaries.tolist() == [[[1], [4]], [[7], [0]]]
    assert valid.tolist() == [[True, True], [True, False]]


def test_a_mean_takes_in_only_its_own_history():
    states = np.arange(1, 9, dtype="float32").reshape(2, 4, 1)
    segment_ids, user_ids = ints([[1, 0, 2, 2], [1, 1, 1, 0]]), ints([[8, 3], [5, 0]])
    summaries, _ = SegmentSummary("mean")(states, segment_ids, user_ids)
    np.testing.assert_allclose(array(summaries), [[[1], [3.5]], [[6], [0]]], rtol=1e-6)
