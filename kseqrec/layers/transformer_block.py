"""One block of `TransformerEncoder`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
from keras import ops

from kseqrec.layers.common import Layer, Tensor, small_normal
from kseqrec.layers.randomness import dropout


def layer_norm(**kwargs: Any) -> keras.layers.Layer:
    """Return a layer norm whose epsilon is small beside embeddings of size 0.02."""
    return keras.layers.LayerNormalization(epsilon=1e-8, **kwargs)


def built_dense(
    input_dim: int | None, output_dim: int | None, dtype: Any, activation: str | None = None
) -> keras.layers.Layer:
    """Return a dense layer that already has its weights, which start small."""
    dense = keras.layers.Dense(
        output_dim, activation, kernel_initializer=small_normal(), dtype=dtype
    )
    dense.build((None, input_dim))
    return dense


class TransformerBlock(Layer):
    """Self-attention, then a feed-forward network, each on a residual path."""

    def __init__(
        self,
        num_heads: int,
        feed_forward_dim: int,
        activation: str,
        dropout: float,
        norm_first: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads = num_heads
        self.feed_forward_dim = feed_forward_dim
        self.activation = activation
        self.dropout = dropout
        self.norm_first = norm_first
        self.seed_generator = keras.random.SeedGenerator()

    def build(self, x_shape: tuple[Any, ...]) -> None:
        hidden_dim = x_shape[-1]
        dense = partial(built_dense, dtype=self.dtype_policy)
        self.query_key_value = dense(hidden_dim, 3 * hidden_dim)
        self.merge = dense(hidden_dim, hidden_dim)
        self.expand = dense(hidden_dim, self.feed_forward_dim, activation=self.activation)
        self.contract = dense(self.feed_forward_dim, hidden_dim)
        self.attention_norm = layer_norm(dtype=self.dtype_policy)
        self.feed_forward_norm = layer_norm(dtype=self.dtype_policy)
        self.attention_norm.build((None, hidden_dim))
        self.feed_forward_norm.build((None, hidden_dim))

    def call(self, x: Tensor, attention_bias: Tensor, training: bool = False) -> Tensor:
        """Transform `x` (batch * time, dim), under a bias (batch, heads, time, time)."""
        rate = self.dropout if training else 0

        def residual(x: Tensor, norm: keras.layers.Layer, branch: Callable[..., Tensor]) -> Tensor:
            if self.norm_first:
                return x + dropout(branch(norm(x)), rate, self.seed_generator)
            return norm(x + dropout(branch(x), rate, self.seed_generator))

        x = residual(x, self.attention_norm, lambda x: self._attend(x, attention_bias, rate))
        return residual(x, self.feed_forward_norm, lambda x: self.contract(self.expand(x)))

    def _attend(self, x: Tensor, bias: Tensor, rate: float) -> Tensor:
        head_dim = x.shape[-1] // self.num_heads
        by_head = (-1, ops.shape(bias)[-1], 3, self.num_heads, head_dim)
        projected = ops.transpose(ops.reshape(self.query_key_value(x), by_head), (2, 0, 3, 1, 4))
        query, key, value = ops.unstack(projected, 3)
        logits = ops.matmul(query, ops.swapaxes(key, -1, -2)) * head_dim**-0.5
        weights = dropout(ops.softmax(logits + bias), rate, self.seed_generator)
        attended = ops.transpose(ops.matmul(weights, value), (0, 2, 1, 3))
        return self.merge(ops.reshape(attended, (-1, x.shape[-1])))
