"""S3-Rec's mutual-information objective."""

from typing import Any, Literal, get_args

from keras import ops

from kseqrec import replicas
from kseqrec.layers.common import Tensor, as_rows, serializable
from kseqrec.objectives.objective import (
    Objective,
    info_nce,
    softplus,
    unusable_in_batch,
    valid_rows,
)

MIMLoss = Literal["info_nce", "bce"]


@serializable
class MIMHead(Objective):
    """S3-Rec's loss, which maximises the mutual information between two views.

    Pairs are scored by a bilinear critic `xᵀ W y`. `W` starts as the identity, so that what is
    learned transfers to dot-product scoring. A call adds the weighted loss to the model, and
    returns the unweighted loss as a scalar.

    Reference: Zhou et al., CIKM 2020, "S3-Rec: Self-Supervised Learning for Sequential
    Recommendation with Mutual Information Maximization".

    Args:
        temperature: The critic's scores are divided by this value.
        sigmoid: Whether to apply a sigmoid to the critic's scores, as the paper does.
        loss: "info_nce", as in the paper's formulas, or "bce", as in the authors' program. "bce" is
            a multi-label loss that is summed over all `negatives`, of which the `excluded` ones are
            an anchor's true labels.
        **kwargs: Passed to `Objective`, such as `weight` or `name`.

    Call arguments:
        - `anchors`: The first view, (..., dim).
        - `positives`: The second view of each anchor, (..., other dim).
        - `negatives`: Vectors that every anchor is contrasted with, (count, other dim). By default,
            the positives of the other valid anchors.
        - `valid`: Which anchors count, (...). By default, those that no Keras mask hides.
        - `excluded`: Which negatives each anchor must ignore, (..., count).
        - `user_ids`: Each anchor's user, (...). The default negatives omit that user's positives.

    Examples:
        >>> views = 9 * ops.eye(3)
        >>> round(float(MIMHead()(views, views)), 3)
        0.0
    """

    config_keys = ("temperature", "sigmoid", "loss")

    def __init__(
        self,
        temperature: float = 1.0,
        sigmoid: bool = False,
        loss: MIMLoss = "info_nce",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if loss not in get_args(MIMLoss):
            raise ValueError(f"{loss=} is unknown; use 'info_nce' or 'bce'.")
        if sigmoid and loss == "bce":
            raise ValueError("loss='bce' has a sigmoid of its own; leave out `sigmoid=True`.")
        self.temperature = temperature
        self.sigmoid = sigmoid
        self.loss = loss

    def build(self, anchors_shape: tuple[int, ...], positives_shape: tuple[int, ...]) -> None:
        self.critic = self.add_weight(
            shape=(anchors_shape[-1], positives_shape[-1]), initializer="identity", name="critic"
        )

    def call(
        self,
        anchors: Tensor,
        positives: Tensor,
        negatives: Tensor | None = None,
        valid: Tensor | None = None,
        excluded: Tensor | None = None,
        user_ids: Tensor | None = None,
        anchors_mask: Tensor | None = None,
    ) -> Tensor:
        valid = valid_rows(anchors, anchors_mask if valid is None else valid)
        queries = ops.matmul(as_rows(anchors), self.critic / self.temperature)
        if self.loss == "bce":
            if negatives is None or excluded is None:
                raise ValueError("loss='bce' needs `negatives`, and `excluded` for their labels.")
            logits = ops.matmul(queries, ops.transpose(negatives))
            errors = softplus(ops.where(as_rows(excluded), -logits, logits))
            return self.report(ops.sum(errors, axis=-1), valid)
        positives = as_rows(positives)
        if excluded is not None:
            excluded = ops.transpose(as_rows(excluded))
        elif negatives is None:
            parts = queries, positives, valid, user_ids
            queries, positives, valid, user_ids = map(replicas.gather, parts)
        if negatives is None:
            negatives = positives
            unusable = unusable_in_batch(valid, user_ids)
            excluded = unusable if excluded is None else ops.logical_or(excluded, unusable)

        positive = ops.sum(queries * positives, axis=-1)
        logits = ops.matmul(negatives, ops.transpose(queries))
        if self.sigmoid:
            positive, logits = ops.sigmoid(positive), ops.sigmoid(logits)
        return self.report(info_nce(positive, logits, excluded), valid)
