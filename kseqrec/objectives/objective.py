"""The base of all objectives, and the loss that most of them use."""

from typing import Any

import keras
from keras import ops

from kseqrec import replicas
from kseqrec.layers.common import Layer, Tensor

EXCLUDED = -1e9  # A logit that takes no share of a softmax.
# On JAX, `fit` runs a layer's call without the state of its metrics.
LAYERS_CAN_TRACK = keras.backend.backend() != "jax"


class Objective(Layer):
    """The base class of layers that add a weighted loss to their model and log it.

    A subclass ends its `call` with `return self.report(losses, valid)`, which gives a scalar. Make
    that result an output of the model, because Keras drops layers that reach no output. Losses are
    computed in float32 regardless of the global dtype policy.

    Args:
        weight: Weight of this loss in the model's total loss. The progress bar shows the loss
            unweighted, under the layer's name. On JAX it does so only in a `kseqrec.models.Task`.
        **kwargs: Passed to `keras.layers.Layer`, such as `name` or `dtype`.

    Examples:
        >>> class Squares(Objective):
        ...     def call(self, errors):
        ...         return self.report(errors**2, valid=errors >= 0)
        >>> float(Squares(weight=0.5)(ops.array([1.0, 3.0, -1.0])))
        5.0
    """

    config_keys: tuple[str, ...] = ("weight",)

    def __init__(self, weight: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        if not weight >= 0:
            raise ValueError(f"{self.name}'s weight is {weight}; it must be 0 or more.")
        self.weight = weight
        self.tracker = keras.metrics.Mean(name=self.name) if LAYERS_CAN_TRACK else None
        self.supports_masking = True

    def report(self, losses: Tensor, valid: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        """Add the mean of the valid losses, times `weight`, to the model's loss.

        Args:
            losses: One loss per example.
            valid: Which of the losses count.
            sample_weight: A factor for each loss, such as the output of `DomainWeights`.

        Returns:
            The mean before `weight` is applied, or 0 if no loss is valid.
        """
        if sample_weight is not None:
            losses = losses * ops.reshape(sample_weight, ops.shape(losses))
        # Replicas' losses are averaged, which with this divisor gives the whole batch's mean.
        count = replicas.mean(ops.sum(ops.cast(valid, "float32")))
        loss = ops.sum(ops.where(valid, losses, 0.0)) / ops.where(count > 0, count, 1.0)
        if self.tracker is not None:
            self.tracker.update_state(loss, sample_weight=count)
        self.add_loss(self.weight * loss)
        return loss

    def compute_mask(self, *args: Any, **kwargs: Any) -> None:
        return None

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> keras.KerasTensor:
        return keras.KerasTensor((), "float32")


def info_nce(positive: Tensor, negatives: Tensor, excluded: Tensor | None = None) -> Tensor:
    """Return the cross-entropy of picking each `positive` logit (n,) among its `negatives` (k, n).

    These are the step's largest tensor. XLA reduces them faster down a column than along a row,
    and they are never concatenated with the positives, which would copy them.
    """
    if excluded is not None:
        negatives = ops.where(excluded, EXCLUDED, negatives)
    peak = ops.stop_gradient(ops.maximum(positive, ops.max(negatives, axis=0)))
    total = ops.exp(positive - peak) + ops.sum(ops.exp(negatives - peak), axis=0)
    return ops.log(total) + peak - positive


def softplus(logits: Tensor) -> Tensor:
    """Return `ops.softplus(logits)` in a third of its time, for logits up to 80."""
    return ops.log(1 + ops.exp(ops.minimum(logits, 80.0)))


def unusable_in_batch(valid: Tensor, user_ids: Tensor | None = None) -> Tensor:
    """Return an (n, n) mask of the examples (rows) that cannot be negatives for each column.

    Those are the example itself, its user's other examples, and the invalid ones.
    """
    row_ids = ops.arange(ops.shape(valid)[0]) if user_ids is None else ops.reshape(user_ids, (-1,))
    return ops.logical_or(ops.equal(row_ids[:, None], row_ids), ops.logical_not(valid)[:, None])


def valid_rows(vectors: Tensor, *masks: Tensor | None) -> Tensor:
    """Return (n,): which of the `vectors` (..., dim) every given mask lets through."""
    valid = ops.ones_like(vectors[..., 0], "bool")
    for mask in masks:
        valid = valid if mask is None else ops.logical_and(valid, mask)
    return ops.reshape(valid, (-1,))
