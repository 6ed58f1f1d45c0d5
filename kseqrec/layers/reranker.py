"""The second scoring step: a small network that corrects the scores of a few candidates."""

from typing import Any

from keras import ops

from kseqrec.layers.common import Layer, Tensor

_MAX_DEVIATIONS = 8.0  # A feature far outside what was fitted must not decide a score.


class Reranker(Layer):
    """Turn the features of each candidate into a change of its score.

    A call takes features (..., num_features) and returns (..., members). Each member is a linear
    term plus one hidden layer. Fitted on different users, each can be judged on the users that it
    has not seen, and their mean is better than any one. Until it is fitted, the result is zero.

    Args:
        num_features: The width of the input.
        units: The width of each member's hidden layer.
        members: How many members there are.
        **kwargs: Passed to `keras.layers.Layer`, such as `name`.

    Attributes:
        means: What is subtracted from each feature.
        scales: What each is then multiplied by. All are zero until the layer is fitted.
        temperature: By what the first step's scores are divided to give logits. The result is
            multiplied by it, and so is on the scale of those scores.

    Examples:
        >>> tuple(Reranker(3)(ops.ones((2, 100, 3))).shape)
        (2, 100, 4)
    """

    config_keys = ("num_features", "units", "members")

    def __init__(self, num_features: int, units: int = 32, members: int = 4, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.num_features, self.units, self.members = num_features, units, members
        self.means = self.add_table("means", (num_features,))
        self.scales = self.add_table("scales", (num_features,))
        self.temperature = self.add_table("temperature", ())
        self.kernel = self.add_weight((num_features, members * units), "zeros", name="kernel")
        self.bias = self.add_weight((members * units,), "zeros", name="bias")
        self.outputs = self.add_weight((members, units), "zeros", name="outputs")
        self.linear = self.add_weight((num_features, members), "zeros", name="linear")
        self.built = True

    def call(self, features: Tensor) -> Tensor:
        inputs = ops.reshape((features - self.means) * self.scales, (-1, self.num_features))
        inputs = ops.clip(inputs, -_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        hidden = ops.relu(ops.matmul(inputs, self.kernel) + self.bias)
        blocks = ops.reshape(
            self.outputs[..., None] * ops.eye(self.members)[:, None], (-1, self.members)
        )
        changes = ops.matmul(hidden, blocks) + ops.matmul(inputs, self.linear)
        return ops.reshape(changes * self.temperature, (*ops.shape(features)[:-1], self.members))
