"""Dropout whose random bits cost next to nothing."""

import keras
from keras import ops

from kseqrec.layers.common import MAX_INT, Tensor

# Odd constants of MurmurHash3's finaliser, as signed 32-bit integers.
_MULTIPLIERS = (-2048144789, -1028477387)


def dropout(x: Tensor, rate: float, seed: keras.random.SeedGenerator) -> Tensor:
    """Zero each value with chance `rate` and scale up the rest.

    `keras.random.dropout` runs a cryptographic generator for every value, which is a large part
    of a small model's step on a CPU. Here only each row and column draws a number, and a value's
    bits are a hash of its two, which XLA fuses into the surrounding arithmetic.
    """
    if rate == 0:
        return x
    *leading, width = ops.shape(x)
    rows = keras.random.randint((*leading, 1), 0, MAX_INT, seed=seed)
    columns = keras.random.randint((width,), 0, MAX_INT, seed=seed)
    bits = (rows + columns) * _MULTIPLIERS[0]
    bits = ops.bitwise_xor(bits, ops.right_shift(bits, 15)) * _MULTIPLIERS[1]
    is_kept = bits >= int(rate * 2**32) - 2**31
    return ops.where(is_kept, x * (1 / (1 - rate)), ops.zeros_like(x))
