import keras
import numpy as np
import pytest

from kseqrec.layers import TransformerEncoder
from tests.helpers import array, ints, scramble

X = np.random.default_rng(1).normal(size=(1, 8, 4)).astype("float32")
SEGMENTS = ints([[1, 1, 1, 2, 3, 3, 3, 0]])


@pytest.fixture(
    params=[{}, {"norm_first": False, "positions": "learned"}], ids=["default", "paper"]
)
def encoder(request):
    layer = TransformerEncoder(max_length=8, **request.param)
    layer.build(X.shape)
    return scramble(layer)


def changed(encoder, position, **kwargs):
    """Which positions' states move when one position's input does."""
    other = X.copy()
    other[0, position] = [9, -3, 0, 2]
    before, after = (array(encoder(x, segment_ids=SEGMENTS, **kwargs)) for x in (X, other))
    return np.flatnonzero((before != after).any(axis=-1)).tolist()


@pytest.mark.parametrize("causal", [True, False])
def test_packed_and_padded_rows_give_the_same_states(encoder, causal):
    packed = array(encoder(X, segment_ids=SEGMENTS, causal=causal))
    for segment in (1, 2, 3):
        own = SEGMENTS[0] == segment
        spare = 4 - own.sum()
        for left in (0, 1, spare):
            sides = ((0, 0), (left, spare - left), (0, 0))
            padded = np.pad(X[:, own], sides, constant_values=np.inf)
            mask = np.isfinite(padded[..., 0])
            states = array(encoder(padded, mask=mask, causal=causal))
            np.testing.assert_allclose(states[mask], packed[0, own], atol=1e-5)
            assert not states[~mask].any()


def test_no_position_sees_the_future_or_another_history(encoder):
    reach = [changed(encoder, position) for position in range(8)]
    assert reach == [[0, 1, 2], [1, 2], [2], [3], [4, 5, 6], [5, 6], [6], []]


def test_a_bidirectional_position_sees_its_whole_history_and_no_other(encoder):
    assert changed(encoder, 2, causal=False) == [0, 1, 2]
    assert changed(encoder, 4, causal=False) == [4, 5, 6]


def test_order_matters(encoder):
    states, swapped = (array(encoder(X[:, order])) for order in ([0, 1, 2], [1, 0, 2]))
    assert not np.allclose(states[0, -1], swapped[0, -1], atol=1e-5)


def test_dropout_acts_only_in_training(encoder):
    assert np.array_equal(array(encoder(X)), array(encoder(X)))
    assert not np.array_equal(array(encoder(X, training=True)), array(encoder(X, training=True)))


def test_a_block_matches_keras_own_layers():
    encoder = TransformerEncoder(num_layers=1, norm_first=False, positions="learned")
    encoder.build(X.shape)
    block = scramble(encoder).blocks[0]
    attention = keras.layers.MultiHeadAttention(num_heads=2, key_dim=2)
    attention(X, X)
    kernels, biases = (np.split(w, 3, axis=-1) for w in block.query_key_value.get_weights())
    ours = [
        w for pair in zip(kernels, biases, strict=True) for w in pair
    ] + block.merge.get_weights()
    attention.set_weights(
        [w.reshape(v.shape) for w, v in zip(ours, attention.weights, strict=True)]
    )

    x = encoder.norm(X[0] + array(encoder.position_vectors)[:8])
    x = block.attention_norm(x + attention(x[None], x[None], use_causal_mask=True)[0])
    expected = block.feed_forward_norm(x + block.contract(block.expand(x)))
    np.testing.assert_allclose(array(encoder(X))[0], array(expected), atol=1e-5)


def test_padding_changes_nothing_in_a_history_longer_than_max_length():
    embed, encoder = keras.layers.Embedding(10, 4, mask_zero=True), TransformerEncoder(max_length=3)
    left, right = ints([[0, 0, 0, 4, 5, 6, 7, 8]]), ints([[4, 5, 6, 7, 8, 0, 0, 0]])
    states = array(encoder(embed(left)))[0, 3:]
    np.testing.assert_allclose(array(encoder(embed(right)))[0, :5], states, atol=1e-5)


def test_heads_must_divide_the_width():
    with pytest.raises(ValueError, match="hidden_dim=50 is not divisible by num_heads=4; try 52"):
        TransformerEncoder(num_heads=4).build((None, None, 50))
