"""The part that all methods share: items in, states out."""

from typing import Any, Literal

import keras

from kseqrec.catalog import Catalog
from kseqrec.layers import ItemEmbedding, TransformerEncoder
from kseqrec.layers.common import Layer, Tensor, serializable
from kseqrec.layers.segments import single_segment

Preset = Literal["paper"] | None

# Noise on the item vectors is what keeps a model from memorising rare items.
_DROPOUT = {"dropout": 0.3, "input_dropout": 0.6}
_PAPER = {
    "dropout": 0.5,
    "use_attributes": False,
    "positions": "learned",
    "norm_first": False,
}


def check_preset(preset: Preset) -> None:
    """Refuse a preset that does not exist."""
    if preset not in (None, "paper"):
        raise ValueError(f"preset={preset!r} is unknown; use 'paper' or leave it out.")


@serializable
class Backbone(Layer):
    """Turn `item_ids` (batch, time) into states (batch, time, dim).

    An item's score after a position is the dot product of its vector with that position's state.
    Packed rows come with `segment_ids`; without them each row is one history, padded with 0.

    Args:
        item_embedding: Gives the vectors that are read and scored.
        encoder: Gives the states.
    """

    config_keys = ("item_embedding", "encoder")

    def __init__(
        self, item_embedding: ItemEmbedding, encoder: TransformerEncoder, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.item_embedding = item_embedding
        self.encoder = encoder
        if not encoder.built:
            encoder.build((None, None, item_embedding.hidden_dim))
        self.built = True

    @classmethod
    def create(cls, catalog: Catalog, preset: Preset = None, **architecture: Any) -> "Backbone":
        """Build a backbone of the papers' size.

        Args:
            catalog: The items and their attributes.
            preset: "paper" for post-norm blocks, learned positions and no attribute vectors.
            **architecture: Any argument of `ItemEmbedding` or `TransformerEncoder`, such as
                `hidden_dim`, `num_layers`, `dropout` or `max_length`. These override the preset.
                `dropout` alone sets the input's rate too.
        """
        check_preset(preset)
        settings: dict[str, Any] = {**(_PAPER if preset else {}), **architecture}
        if "dropout" not in settings:
            settings = {**_DROPOUT, **settings}
        embedding = {key: settings.pop(key) for key in ItemEmbedding.config_keys if key in settings}
        return cls(ItemEmbedding(catalog, **embedding), TransformerEncoder(**settings))

    @property
    def catalog(self) -> Catalog:
        """The items that the backbone knows."""
        return self.item_embedding.catalog

    @property
    def max_length(self) -> int:
        """How many of a history's newest events it reads."""
        return self.encoder.max_length

    def call(
        self,
        item_ids: Tensor,
        segment_ids: Tensor | None = None,
        causal: bool | None = None,
        training: bool = False,
    ) -> Tensor:
        if segment_ids is None:
            segment_ids = single_segment(item_ids)
        # Unscaled, an item's vector is soon drowned by what the blocks add to it.
        vectors = self.item_embedding(item_ids) * self.item_embedding.hidden_dim**0.5
        return self.encoder(vectors, segment_ids=segment_ids, causal=causal, training=training)

    def item_vectors(self) -> Tensor:
        """Return the vectors that states are scored against: (num_tokens, dim)."""
        return self.item_embedding.table()

    def compute_mask(self, item_ids: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.item_embedding.compute_mask(item_ids)

    def compute_output_spec(self, item_ids: Tensor, *args: Any, **kwargs: Any) -> keras.KerasTensor:
        return keras.KerasTensor(
            (*item_ids.shape, self.item_embedding.hidden_dim), self.encoder.compute_dtype
        )
