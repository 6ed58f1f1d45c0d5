"""A query for the domain that is asked for."""

from typing import Any, Self

import keras
from keras import ops

from kseqrec.batches import VISIT_GOES_ON
from kseqrec.layers.common import (
    Layer,
    Tensor,
    as_ids,
    copy_rows,
    look_up,
    serializable,
    small_normal,
)
from kseqrec.layers.item_embedding import ItemEmbedding
from kseqrec.layers.randomness import dropout
from kseqrec.layers.segments import segment_ids_of
from kseqrec.layers.transformer_block import built_dense

_DECAYS = (2.0, 0.3)  # Each head's attention first falls with this power of an event's age.


@serializable
class DomainAttention(Layer):
    """Adapt a query to the domain that is asked for, by attending to the user's events in it.

    One state cannot hold a user's habits in every domain, and a small domain's events are soon
    crowded out of the encoder's window. This layer averages the item vectors of the asked domain's
    events, with weights that fall with age. It adds those averages to the query, directly and
    through a small network that also knows the domain.

    A call takes `queries` (batch, time, dim) and a batch's `item_ids`, `segment_ids` and
    `target_ids`. Each position asks for its target's domain. Train the result with
    `NextItemObjective(within_domain=True)`. A `Task` that contains this layer ranks with it
    whenever a domain is asked for, and it then reads all of the newest 2,048 events.

    Args:
        item_embedding: The layer whose vectors are averaged, usually `backbone.item_embedding`.
        dropout: Dropout rate on the item vectors and inside the network.
        **kwargs: Passed to `keras.layers.Layer`, such as `name` or `dtype`.

    Examples:
        >>> from kseqrec import Catalog
        >>> catalog = Catalog(["jam", "saw"], domains={"jam": "food", "saw": "tools"})
        >>> attention, ids = DomainAttention(ItemEmbedding(catalog, 8)), ops.array([[2, 3]])
        >>> tuple(attention(ops.zeros((1, 2, 8)), ids, ops.ones_like(ids), ids).shape)
        (1, 2, 8)
    """

    config_keys = ("item_embedding", "dropout")

    def __init__(self, item_embedding: ItemEmbedding, dropout: float = 0.3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        item_embedding.catalog.require_domains()
        self.item_embedding, self.dropout = item_embedding, dropout
        dim, parts = item_embedding.hidden_dim, 1 + len(_DECAYS)
        rows = 1 + len(item_embedding.catalog.domains)
        self.domain_vectors = self.add_weight((rows, dim), small_normal(), name="domain_vectors")
        # Weights that are named as biases get no weight decay.
        self.gains = self.add_weight((rows, parts), "zeros", name="gain_bias")
        start = keras.initializers.Constant(_DECAYS)
        self.decays = self.add_weight((len(_DECAYS),), start, autocast=False, name="decay_bias")
        self.expand = built_dense(parts * dim, 2 * dim, self.dtype_policy, "relu")
        self.contract = built_dense(2 * dim, dim, self.dtype_policy)
        self.seed_generator = keras.random.SeedGenerator()
        self.built = True

    def call(
        self,
        queries: Tensor,
        item_ids: Tensor,
        segment_ids: Tensor,
        target_ids: Tensor,
        training: bool = False,
    ) -> Tensor:
        is_end = ops.cast(segment_ids < VISIT_GOES_ON, "int32")
        ended, owners = ops.cumsum(is_end, axis=1), segment_ids_of(item_ids, segment_ids)
        # Ages count from the visit before the target's, so the target's own visit is below 0.
        ages = ended[:, :, None] - 1 - (ended - is_end)[:, None]
        ages = ops.where(ops.equal(owners[:, :, None], owners[:, None]), ages, -1)
        return self.attend(queries, self.domains_of(target_ids), item_ids, ages, training)

    def attend(
        self, queries: Tensor, asked: Tensor, item_ids: Tensor, ages: Tensor, training: bool = False
    ) -> Tensor:
        """Return the `queries` (batch, n, dim) for the domains `asked` (batch, n), from 1.

        `ages` (batch, n, time) says how many visits ago each of the `item_ids` (batch, time) was
        for each query. A negative age hides the event.
        """
        scale, rate = self.item_embedding.hidden_dim**0.5, self.dropout if training else 0
        vectors = dropout(self.item_embedding(item_ids) * scale, rate, self.seed_generator)
        is_asked = ops.equal(asked[:, :, None], self.domains_of(item_ids)[:, None])
        is_visible = ops.logical_and(is_asked, ages >= 0)
        log_ages = ops.log(ops.cast(1 + ops.maximum(ages, 0), "float32"))

        def average(decay: Tensor) -> Tensor:
            weights = ops.where(is_visible, ops.exp(-decay * log_ages), 0.0)
            weights /= ops.sum(weights, axis=-1, keepdims=True) + 1e-9
            means = ops.matmul(weights, ops.cast(vectors, "float32"))
            # Normalised as states are, or the mean of many items would shrink.
            means *= ops.rsqrt(ops.mean(means * means, axis=-1, keepdims=True) + 1e-6)
            return ops.cast(means, self.compute_dtype)

        queries = ops.cast(queries, self.compute_dtype)
        means = [average(decay) for decay in ops.unstack(self.decays)]
        told = queries + ops.cast(look_up(self.domain_vectors, asked), queries.dtype) * scale
        hidden = self.expand(ops.concatenate([told, *means], axis=-1))
        gains = 1 + 2 * ops.cast(look_up(self.gains, asked), queries.dtype)
        parts = (part * gains[..., n, None] for n, part in enumerate([queries, *means]))
        return sum(parts, self.contract(dropout(hidden, rate, self.seed_generator)))

    def domains_of(self, item_ids: Tensor) -> Tensor:
        """Return each item's domain, numbered from 1; 0 for padding."""
        return ops.take(self.item_embedding.catalog.domain_ids, as_ids(item_ids))

    def carry_from(self, old: Self) -> None:
        """Copy the weights that `old` learned for another catalogue, matching domains by name."""
        before, after = (one.item_embedding.catalog.domains for one in (old, self))
        copy_rows(old.domain_vectors, before, self.domain_vectors, after)
        copy_rows(old.gains, before, self.gains, after)
        self.decays.assign(old.decays)
        self.expand.set_weights(old.expand.get_weights())
        self.contract.set_weights(old.contract.get_weights())

    def compute_mask(self, queries: Tensor, mask: Tensor | None = None) -> Tensor | None:
        return mask

    def compute_output_spec(self, queries: Tensor, *args: Any, **kwargs: Any) -> keras.KerasTensor:
        return keras.KerasTensor(queries.shape, self.compute_dtype)
