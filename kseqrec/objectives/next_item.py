"""The objectives that predict the next item or its category, and their four losses."""

import math
from typing import Any, Literal, Self, get_args

import keras
import numpy as np
from keras import ops

from kseqrec.catalog import FIRST_ITEM_ID
from kseqrec.layers.common import (
    Tensor,
    as_ids,
    as_rows,
    copy_rows,
    look_up,
    serializable,
    small_normal,
)
from kseqrec.layers.item_embedding import ItemEmbedding
from kseqrec.layers.randomness import draw_below
from kseqrec.objectives.full_softmax import log_partitions
from kseqrec.objectives.negative_sampler import NegativeSampler
from kseqrec.objectives.objective import Objective, info_nce

Loss = Literal["sampled_softmax", "softmax", "bce", "bpr"]


class _PredictionObjective(Objective):
    """Train each state to score one class above the others. Classes are indexed as items are."""

    config_keys: tuple[str, ...] = ("item_embedding", "loss", "num_negatives")

    def __init__(
        self,
        item_embedding: ItemEmbedding,
        num_classes: int,
        loss: Loss,
        num_negatives: int,
        must_sample: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if loss not in get_args(Loss):
            raise ValueError(f"loss={loss!r} is unknown; use one of {', '.join(get_args(Loss))}.")
        if num_negatives < 1:
            raise ValueError(f"{num_negatives=} must be at least 1.")
        self.item_embedding = item_embedding
        self.num_classes = num_classes
        self.loss = loss
        self.num_negatives = num_negatives
        self.seed_generator = keras.random.SeedGenerator()
        self.is_sampled = loss == "sampled_softmax" and (must_sample or num_classes > num_negatives)
        if self.is_sampled:
            self.sampler = NegativeSampler(num_classes, num_negatives)
        self.built = True

    def call(
        self,
        states: Tensor,
        target_ids: Tensor,
        sample_weight: Tensor | None = None,
        training: bool = False,
    ) -> Tensor:
        states, class_ids = as_rows(states), self._class_ids(ops.ravel(as_ids(target_ids)))
        valid = class_ids >= FIRST_ITEM_ID
        if self.loss in ("bce", "bpr"):
            losses = self._one_negative(states, class_ids)
        elif self.is_sampled:
            losses = self._sampled_softmax(states, class_ids, training)
        else:
            weights = 1.0 if sample_weight is None else ops.ravel(sample_weight)
            losses = self._softmax(states, class_ids, ops.cast(valid, states.dtype) * weights)
        return self.report(losses, valid, sample_weight)

    def carry_from(self, old: Self) -> None:
        """Copy what `old` learned for another catalogue. The sampler's counts start from zero."""

    def _class_ids(self, target_ids: Tensor) -> Tensor:
        return target_ids

    def _table(self) -> Tensor:
        raise NotImplementedError

    def _vectors(self, class_ids: Tensor, negative_ids: Tensor) -> tuple[Tensor, Tensor]:
        table = self._table()
        return look_up(table, class_ids), look_up(table, negative_ids)

    def _softmax(self, states: Tensor, class_ids: Tensor, weights: Tensor) -> Tensor:
        table = ops.cast(self._table(), states.dtype)
        positive = ops.sum(states * look_up(table, class_ids), axis=-1)
        return log_partitions(states, table[FIRST_ITEM_ID:], weights) - positive

    def _sampled_softmax(self, states: Tensor, class_ids: Tensor, training: bool) -> Tensor:
        negative_ids, log_chances = self.sampler(class_ids, training=training)
        targets, negatives = (
            ops.cast(vectors, states.dtype) for vectors in self._vectors(class_ids, negative_ids)
        )
        # A draw stands for 1 / (draws * chance) items, so their sum estimates the full softmax's.
        shifts = log_chances + math.log(self.num_negatives)
        logits = ops.matmul(negatives, ops.transpose(states)) - shifts[:, None]
        positive = ops.sum(states * targets, axis=-1)
        return info_nce(positive, logits, self._excluded(negative_ids, class_ids))

    def _excluded(self, negative_ids: Tensor, class_ids: Tensor) -> Tensor:
        return ops.equal(negative_ids[:, None], class_ids)

    def _one_negative(self, states: Tensor, class_ids: Tensor) -> Tensor:
        # A random non-zero offset, modulo the number of classes, never lands on the target.
        steps = 1 + draw_below(ops.full_like(class_ids, self.num_classes - 1), self.seed_generator)
        negative_ids = FIRST_ITEM_ID + ops.mod(class_ids - FIRST_ITEM_ID + steps, self.num_classes)
        positive, negative = (
            ops.sum(states * ops.cast(vectors, states.dtype), axis=-1)
            for vectors in self._vectors(class_ids, negative_ids)
        )
        if self.loss == "bpr":
            return ops.softplus(negative - positive)
        return ops.softplus(-positive) + ops.softplus(negative)


@serializable
class NextItemObjective(_PredictionObjective):
    """The next-item loss, which trains each state to score its target above other items.

    Scores are dot products with the item vectors. A call takes `states` (batch, time, dim) and
    `target_ids` (batch, time), where 0 marks a position without a target. An optional
    `sample_weight` (batch, time) scales each position's loss. The call adds the weighted loss to
    the model, and returns the mean loss per target as a scalar.

    Args:
        item_embedding: The layer whose vectors are scored, usually `backbone.item_embedding`.
        loss: "softmax" over the whole catalogue; "sampled_softmax" over negatives that the batch
            shares; or "bce" or "bpr", with one uniform negative for each position.
        num_negatives: Number of negatives that the sampled softmax draws, favouring popular items.
            A catalogue no larger than this gets the full softmax.
        within_domain: Whether a target is compared only with the negatives of its own domain. This
            needs the sampled softmax.
        **kwargs: Passed to `Objective`, such as `weight` or `name`.

    Examples:
        >>> from kseqrec import Catalog
        >>> objective = NextItemObjective(ItemEmbedding(Catalog(["tea", "jam"]), hidden_dim=8))
        >>> loss = objective(ops.zeros((1, 3, 8)), ops.array([[2, 3, 0]]))
        >>> round(float(loss), 3)  # log(2), since zero states score both items alike.
        0.693
    """

    config_keys = ("within_domain",)

    def __init__(
        self,
        item_embedding: ItemEmbedding,
        loss: Loss = "sampled_softmax",
        num_negatives: int = 512,
        within_domain: bool = False,
        **kwargs: Any,
    ) -> None:
        catalog = item_embedding.catalog
        super().__init__(item_embedding, len(catalog), loss, num_negatives, within_domain, **kwargs)
        if within_domain:
            catalog.require_domains()
            if not self.is_sampled:
                raise ValueError(f"`within_domain` needs loss='sampled_softmax', not {loss!r}.")
        self.within_domain = within_domain

    def _excluded(self, negative_ids: Tensor, class_ids: Tensor) -> Tensor:
        excluded = super()._excluded(negative_ids, class_ids)
        if not self.within_domain:
            return excluded
        domain_ids = self.item_embedding.catalog.domain_ids
        drawn, wanted = ops.take(domain_ids, negative_ids), ops.take(domain_ids, class_ids)
        return ops.logical_or(excluded, ops.not_equal(drawn[:, None], wanted))

    def _table(self) -> Tensor:
        return self.item_embedding.table()

    def _vectors(self, class_ids: Tensor, negative_ids: Tensor) -> tuple[Tensor, Tensor]:
        return self.item_embedding.embed_together(class_ids, negative_ids)


@serializable
class NextCategoryObjective(_PredictionObjective):
    """The next-category loss, which trains each state to predict its target's category.

    It covers one level of the category tree. Call it like `NextItemObjective`, with states and the
    ids of the target items; it returns a scalar loss. Targets that have no category at this level
    are ignored.

    Reference: Park et al., CIKM 2023, "Cracking the Code of Negative Transfer: A Cooperative Game
    Theoretic Approach for Cross-Domain Sequential Recommendation".

    Args:
        item_embedding: The layer whose category vectors are scored. If it has none, this objective
            learns its own.
        level: Which of `catalog.levels` to predict, counting from 1 for the coarsest.
        loss: "sampled_softmax", "softmax", "bce" or "bpr", with negatives from the same level.
        num_negatives: Number of negative categories that the sampled softmax draws. A level no
            larger than this gets the full softmax.
        **kwargs: Passed to `Objective`, such as `weight` or `name`.

    Examples:
        >>> from kseqrec import Catalog
        >>> catalog = Catalog(["tea", "jam"], categories={"tea": ["drinks"], "jam": ["spreads"]})
        >>> objective = NextCategoryObjective(ItemEmbedding(catalog, hidden_dim=8), level=1)
        >>> round(float(objective(ops.zeros((1, 2, 8)), ops.array([[2, 3]]))), 3)
        0.693
    """

    config_keys = ("level",)

    def __init__(
        self,
        item_embedding: ItemEmbedding,
        level: int = 1,
        loss: Loss = "sampled_softmax",
        num_negatives: int = 128,
        **kwargs: Any,
    ) -> None:
        sizes = [len(categories) for categories in item_embedding.catalog.levels]
        if not 1 <= level <= len(sizes):
            raise ValueError(
                f"{level=}, but the catalogue has {len(sizes)} levels, numbered from 1. They come "
                "from `read_events(..., domain=, hierarchy=)`."
            )
        super().__init__(item_embedding, sizes[level - 1], loss, num_negatives, **kwargs)
        self.level = level
        self._first = 1 + sum(sizes[: level - 1])
        ids = item_embedding.catalog.category_ids[:, level - 1]
        self._classes = np.where(ids > 0, ids - self._first + FIRST_ITEM_ID, 0)
        if not item_embedding.use_categories:
            shape = (self.num_classes, item_embedding.hidden_dim)
            self.vectors = self.add_weight(shape=shape, initializer=small_normal(), name="vectors")

    def carry_from(self, old: Self) -> None:
        """Copy the category vectors that `old` learned for another catalogue, matched by path."""
        if not (self.item_embedding.use_categories or old.item_embedding.use_categories):
            before, after = (
                one.item_embedding.catalog.levels[one.level - 1] for one in (old, self)
            )
            copy_rows(old.vectors, before, self.vectors, after)

    def _class_ids(self, target_ids: Tensor) -> Tensor:
        return ops.take(self._classes, target_ids)

    def _table(self) -> Tensor:
        if self.item_embedding.use_categories:
            vectors = self.item_embedding.features["categories"].vectors[self._first :][
                : self.num_classes
            ]
        else:
            vectors = self.vectors
        return ops.pad(vectors, [(FIRST_ITEM_ID, 0), (0, 0)])
