"""The next-item objective and its four losses."""

import math
from typing import Any, Literal, get_args

import keras
from keras import ops

from kseqrec.catalog import FIRST_ITEM_ID
from kseqrec.layers.common import Tensor, as_ids, as_rows, look_up, serializable
from kseqrec.layers.item_embedding import ItemEmbedding
from kseqrec.layers.negative_sampler import NegativeSampler
from kseqrec.layers.objective import Objective, info_nce
from kseqrec.layers.randomness import draw_below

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
        num_negatives: How many negatives the sampled softmax draws, popular items more often.
            A catalogue no larger than that gets the full softmax.
    """

    config_keys = ("item_embedding", "loss", "num_negatives")

    def __init__(
        self,
        item_embedding: ItemEmbedding,
        loss: Loss = "sampled_softmax",
        num_negatives: int = 512,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if loss not in get_args(Loss):
            raise ValueError(f"loss={loss!r} is unknown; use one of {', '.join(get_args(Loss))}.")
        if num_negatives < 1:
            raise ValueError(f"{num_negatives=} must be at least 1.")
        self.item_embedding = item_embedding
        self.loss = loss
        self.num_negatives = num_negatives
        self.seed_generator = keras.random.SeedGenerator()
        num_items = len(item_embedding.catalog)
        self.is_sampled = loss == "sampled_softmax" and num_items > num_negatives
        if self.is_sampled:
            self.sampler = NegativeSampler(num_items, num_negatives)
        self.built = True

    def call(self, states: Tensor, target_ids: Tensor, training: bool = False) -> Tensor:
        states, target_ids = as_rows(states), ops.reshape(as_ids(target_ids), (-1,))
        if self.loss in ("bce", "bpr"):
            losses = self._one_negative(states, target_ids)
        elif self.is_sampled:
            losses = self._sampled_softmax(states, target_ids, training)
        else:
            losses = self._softmax(states, target_ids)
        return self.report(losses, target_ids >= FIRST_ITEM_ID)

    def _softmax(self, states: Tensor, target_ids: Tensor) -> Tensor:
        table = ops.cast(self.item_embedding.table(), states.dtype)
        positive = ops.sum(states * look_up(table, target_ids), axis=-1)
        logits = ops.matmul(states, ops.transpose(table[FIRST_ITEM_ID:]))
        return ops.logsumexp(logits, axis=-1) - positive

    def _sampled_softmax(self, states: Tensor, target_ids: Tensor, training: bool) -> Tensor:
        negative_ids, log_chances = self.sampler(target_ids, training=training)
        targets, negatives = (
            ops.cast(vectors, states.dtype)
            for vectors in self.item_embedding.embed_together(target_ids, negative_ids)
        )
        positive = ops.sum(states * targets, axis=-1)
        logits = ops.matmul(states, ops.transpose(negatives))
        # A draw stands for 1 / (draws * chance) items, so their sum estimates the full softmax's.
        logits = logits - (log_chances + math.log(self.num_negatives))
        return info_nce(positive, logits, excluded=ops.equal(target_ids[:, None], negative_ids))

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
