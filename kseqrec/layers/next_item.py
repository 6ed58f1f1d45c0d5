"""The next-item objective and its four losses."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import keras
import numpy as np
from keras import ops

from kseqrec.catalog import FIRST_ITEM_ID
from kseqrec.layers.candidates import draw_below, draw_uniformly, embed_together
from kseqrec.layers.common import Tensor, as_rows, look_up, serializable
from kseqrec.layers.item_embedding import ItemEmbedding
from kseqrec.layers.objective import Objective, info_nce

Loss = Literal["sampled_softmax", "softmax", "bce", "bpr"]


@serializable
class NextItemObjective(Objective):
    """Train each state to score its target above other items, by dot product.

    Call it with `states` (batch, time, dim) and `target_ids` (batch, time), where 0 means that a
    position has no target.

    Args:
        item_embedding: The layer whose vectors are scored; as a rule, the backbone's own.
        loss: "softmax" over the whole catalogue; "sampled_softmax" over negatives that the batch
            shares; or "bce" and "bpr", with one uniform negative for each position.
        num_negatives: How many negatives the sampled softmax draws.
        sampling_weights: A positive number for each of `catalog.items`, such as a power of its
            training count plus one. The sampled softmax then draws in proportion to these, and
            subtracts the log of an item's chance from its logit. By default it draws uniformly.
    """

    config_keys = ("item_embedding", "loss", "num_negatives", "sampling_weights", "weight")

    def __init__(
        self,
        item_embedding: ItemEmbedding,
        loss: Loss = "sampled_softmax",
        num_negatives: int = 512,
        sampling_weights: Sequence[float] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if loss not in get_args(Loss):
            raise ValueError(f"loss={loss!r} is unknown; use one of {', '.join(get_args(Loss))}.")
        self.item_embedding = item_embedding
        self.loss = loss
        self.num_negatives = num_negatives
        self.sampling_weights = None if sampling_weights is None else np.asarray(sampling_weights)
        if self.sampling_weights is not None and (
            loss != "sampled_softmax"
            or self.sampling_weights.shape != (len(item_embedding.catalog),)
            or not (self.sampling_weights > 0).all()
        ):
            raise ValueError(
                "sampling_weights needs loss='sampled_softmax' and one positive number for each "
                f"of the catalogue's {len(item_embedding.catalog)} items."
            )
        self.seed_generator = keras.random.SeedGenerator()
        self.built = True

    def call(self, states: Tensor, target_ids: Tensor) -> Tensor:
        states, target_ids = as_rows(states), ops.reshape(target_ids, (-1,))
        if self.loss == "softmax":
            losses = self._softmax(states, target_ids)
        elif self.loss == "sampled_softmax":
            losses = self._sampled_softmax(states, target_ids)
        else:
            losses = self._one_negative(states, target_ids)
        return self.report(losses, target_ids >= FIRST_ITEM_ID)

    def _softmax(self, states: Tensor, target_ids: Tensor) -> Tensor:
        table = ops.cast(self.item_embedding.table(), states.dtype)
        positive = ops.sum(states * look_up(table, target_ids), axis=-1)
        logits = ops.matmul(states, ops.transpose(table[FIRST_ITEM_ID:]))
        return ops.logsumexp(logits, axis=-1) - positive

    def _sampled_softmax(self, states: Tensor, target_ids: Tensor) -> Tensor:
        negative_ids = self._draw_shared_negatives()
        targets, negatives = (
            ops.cast(vectors, states.dtype)
            for vectors in embed_together(self.item_embedding, target_ids, negative_ids)
        )
        positive = ops.sum(states * targets, axis=-1)
        logits = ops.matmul(states, ops.transpose(negatives))
        if self.sampling_weights is not None:
            chances = self.sampling_weights / self.sampling_weights.sum()
            log_chances = np.pad(np.log(chances), (FIRST_ITEM_ID, 0)).astype("float32")
            positive = positive - ops.take(log_chances, target_ids)
            logits = logits - ops.take(log_chances, negative_ids)
        return info_nce(positive, logits, excluded=ops.equal(target_ids[:, None], negative_ids))

    def _draw_shared_negatives(self) -> Tensor:
        if self.sampling_weights is None:
            num_tokens = self.item_embedding.catalog.num_tokens
            return draw_uniformly(
                FIRST_ITEM_ID, num_tokens, self.num_negatives, self.seed_generator
            )
        bounds = (np.cumsum(self.sampling_weights) / self.sampling_weights.sum()).astype("float32")
        draws = keras.random.uniform((self.num_negatives,), seed=self.seed_generator)
        return FIRST_ITEM_ID + ops.cast(ops.searchsorted(bounds, draws), "int32")

    def _one_negative(self, states: Tensor, target_ids: Tensor) -> Tensor:
        # A random step round the catalogue lands on any item but the target.
        num_items = len(self.item_embedding.catalog)
        steps = 1 + draw_below(ops.full_like(target_ids, num_items - 1), self.seed_generator)
        negative_ids = FIRST_ITEM_ID + ops.mod(target_ids - FIRST_ITEM_ID + steps, num_items)
        vectors = self.item_embedding(ops.stack([target_ids, negative_ids]))
        positive, negative = ops.unstack(ops.sum(states * ops.cast(vectors, states.dtype), -1), 2)
        if self.loss == "bpr":
            return ops.softplus(negative - positive)
        return ops.softplus(-positive) + ops.softplus(negative)
