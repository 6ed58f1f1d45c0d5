"""The part that all methods share: items in, states out."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import keras
import numpy as np
from keras import ops

from kseqrec import limits, replicas
from kseqrec.batches import MAX_LENGTH, max_segments
from kseqrec.catalog import FIRST_ITEM_ID, Catalog
from kseqrec.layers import ItemEmbedding, TransformerEncoder
from kseqrec.layers.common import Columns, Layer, Tensor, accepts, serializable
from kseqrec.layers.event_features import EventFeature, default_feature
from kseqrec.layers.segments import segment_ids_of
from kseqrec.layers.visits import VisitPositions
from kseqrec.process import refuse_forked_child
from kseqrec.schema import REQUEST_TIME, Schema, entries_of, merged

Preset = Literal["paper"] | None

# Noise on the item vectors is what keeps a model from memorising rare items.
DROPOUT = {"dropout": 0.3, "input_dropout": 0.6}
_MISSING_RATE = 0.1  # Share of training rows that drop a column, so requests may omit it.
_PAPER = {
    "dropout": 0.5,
    "use_attributes": False,
    "vector_dim": 0,
    "positions": "learned",
    "norm_first": False,
    "event_features": (),
}


def check_preset(preset: Preset) -> None:
    """Refuse a preset that does not exist."""
    if preset not in (None, "paper"):
        raise ValueError(f"preset={preset!r} is unknown; use 'paper' or leave it out.")


@serializable
class Backbone(Layer):
    """The item embedding and sequence encoder that every model is built on.

    A call takes `item_ids` (batch, time) and returns states (batch, time, dim). An item's score as
    the next item is the dot product of its vector with a position's state. Packed rows, which hold
    several histories, come with `segment_ids`. Without them each row is one history, padded with 0.

    If the catalogue `has_visits`, the events of each visit in a packed row are pooled into one
    position of the encoder, and `max_length` counts visits.

    Args:
        item_embedding: The layer that embeds both the input items and the candidates.
        encoder: The layer that turns item vectors into states of the same width. It can be a
            `TransformerEncoder`, or any causal layer that takes `segment_ids` or a `mask`, such as
            `GRU(64, return_sequences=True)`.
        max_length: How many of a history's most recent events the model reads. By default it is the
            encoder's `max_length`, or 50 if it has none.
        event_features: Layers that embed extra event columns. Their vectors are added to the item
            vectors. A call takes the values as `columns`, and any of them may be left out.
        **kwargs: Passed to `keras.layers.Layer`, such as `name` or `dtype`.

    Attributes:
        popularity: How often each index has been a training target. A `Task` updates the counts,
            and ranking uses them for empty histories.

    Examples:
        >>> items = ItemEmbedding(Catalog(["tea", "jam"]), hidden_dim=8)
        >>> backbone = Backbone(items, TransformerEncoder(num_layers=1))
        >>> backbone(keras.Input((None,), dtype="int32")).shape
        (None, None, 8)
    """

    config_keys = ("item_embedding", "encoder", "max_length", "event_features")

    def __init__(
        self,
        item_embedding: ItemEmbedding,
        encoder: keras.layers.Layer,
        max_length: int | None = None,
        event_features: Sequence[EventFeature] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"autocast": False, **kwargs})  # A price must not be cut to 16 bits.
        self.item_embedding = item_embedding
        self.encoder = encoder
        self.event_features = list(event_features)
        for feature in event_features:
            if feature.column != self.catalog.column(name := feature.column.name):
                raise ValueError(f"Give {feature.name} the column `catalog.column({name!r})`.")
            width = feature(np.zeros((1, 1), feature.column.dtype)).shape[-1]
            if width != item_embedding.hidden_dim:
                raise ValueError(
                    f"Give {feature.name} `hidden_dim={item_embedding.hidden_dim}`, "
                    "as the items have."
                )
        if event_features:
            self.seed_generator = keras.random.SeedGenerator()
        self.max_length: int = max_length or getattr(encoder, "max_length", MAX_LENGTH)
        limits.WINDOW.check(self.max_length, "The window of `max_length=`")
        if not (accepts(encoder, "segment_ids") or accepts(encoder, "mask")):
            raise ValueError("The encoder would read padding; give its `call` a `mask` argument.")
        vectors = keras.KerasTensor((None, None, item_embedding.hidden_dim))
        states = self._encode(vectors, keras.KerasTensor((None, None), "int32"))
        if states.shape != vectors.shape:
            raise ValueError(
                f"The encoder must return a state for each position, {vectors.shape}, not "
                f"{states.shape}. A recurrent one needs `return_sequences=True`."
            )
        self.popularity = self.add_weight(
            shape=(self.catalog.num_tokens,),
            initializer="zeros",
            dtype="float32",
            trainable=False,
            autocast=False,
            name="popularity",
        )
        self.built = True

    @classmethod
    def create(cls, catalog: Catalog, preset: Preset = None, **architecture: Any) -> "Backbone":
        """Create a transformer backbone, by default of the size that the papers use.

        Args:
            catalog: The items and their attributes.
            preset: "paper" for post-norm blocks, learned positions, dropout of 0.5, and no
                attribute vectors, precomputed vectors or event features.
            **architecture: Any argument of `ItemEmbedding` or `TransformerEncoder`, such as
                `hidden_dim`, `num_layers`, `dropout` or `max_length`. These override the preset.
                `dropout` also sets `input_dropout`, unless that is given. `event_features` defaults
                to one layer for each column of the catalogue's schema.

        Returns:
            A new, untrained backbone.
        """
        check_preset(preset)
        refuse_forked_child()
        settings: dict[str, Any] = {**(_PAPER if preset else {}), **architecture}
        if "dropout" not in settings:
            settings = {**DROPOUT, **settings}
        embedding = {key: settings.pop(key) for key in ItemEmbedding.config_keys if key in settings}
        items, features = ItemEmbedding(catalog, **embedding), settings.pop("event_features", None)
        if features is None:
            features = [default_feature(column, items.hidden_dim) for column in catalog.schema]
        return cls(items, TransformerEncoder(**settings), event_features=features)

    @property
    def catalog(self) -> Catalog:
        """The items that the backbone knows."""
        return self.item_embedding.catalog

    @property
    def schema(self) -> Schema:
        """The extra event columns that the backbone reads."""
        return tuple(dict.fromkeys(feature.column for feature in self.event_features))

    @property
    def reads_packed(self) -> bool:
        """Whether the encoder keeps the histories of a packed row apart."""
        return accepts(self.encoder, "segment_ids")

    @property
    def reads_visits(self) -> bool:
        """Whether a call with `segment_ids` gives the encoder one position for each visit."""
        return self.catalog.has_visits and self.reads_packed

    def columns_in(self, inputs: Columns) -> dict[str, Tensor]:
        """Return those entries of a batch, or of `batch_inputs`, that a call takes as `columns`."""
        return {name: inputs[name] for name in entries_of(self.schema) if name in inputs}

    def for_catalog(self, catalog: Catalog, use_new_categories: bool = False) -> Self:
        """Return a copy for another catalogue, keeping the weights of known items and labels."""
        catalog = catalog.with_schema(
            merged(self.schema, catalog.schema), self.catalog.has_visits or catalog.has_visits
        )
        config = keras.saving.serialize_keras_object(self.encoder)
        copy = type(self)(
            self.item_embedding.for_catalog(catalog, use_new_categories),
            keras.saving.deserialize_keras_object(config),
            self.max_length,
            [one.for_column(catalog.column(one.column.name)) for one in self.event_features],
            dtype=self.dtype_policy,
        )
        copy.encoder.set_weights(self.encoder.get_weights())
        copy.popularity.assign(
            ops.convert_to_numpy(self.popularity)[self.catalog.indices_of(catalog)]
        )
        return copy

    def looks_ahead(self) -> bool:
        """Return whether a state depends on later positions when a call does not set `causal`."""
        if hasattr(self.encoder, "causal"):
            return not self.encoder.causal
        vectors = np.random.default_rng(0).normal(size=(2, 3, self.item_embedding.hidden_dim))
        vectors[1, :2] = vectors[0, :2]
        states = self._encode(ops.convert_to_tensor(vectors, "float32"), ops.ones((2, 3), "int32"))
        return not ops.all(ops.isclose(states[0, :2], states[1, :2], atol=1e-5))

    def call(
        self,
        item_ids: Tensor,
        segment_ids: Tensor | None = None,
        causal: bool | None = None,
        training: bool = False,
        columns: Columns | None = None,
    ) -> Tensor:
        vectors = self.item_embedding(item_ids)
        for feature in self.event_features:
            if columns and feature.column.name in columns:
                added = self._embed(feature, columns, item_ids, training)
                vectors += ops.cast(added, vectors.dtype)
        # Unscaled, an item's vector is soon drowned by what the blocks add to it.
        vectors *= self.item_embedding.hidden_dim**0.5
        options = {"training": training} | ({} if causal is None else {"causal": causal})
        if causal is not None and not accepts(self.encoder, "causal"):
            raise ValueError(f"This model needs {causal=}, which the encoder's `call` lacks.")
        if segment_ids is None or not self.reads_visits:
            return self._encode(vectors, segment_ids_of(item_ids, segment_ids), **options)
        causal = getattr(self.encoder, "causal", True) if causal is None else causal
        # Looking ahead, the encoder also reads the visit that ends each history.
        width = self.max_length + (0 if causal else max_segments(self.max_length))
        visits = VisitPositions(segment_ids, width, causal)
        return visits.spread(self._encode(visits.pool(vectors), visits.segment_ids, **options))

    def item_vectors(self) -> Tensor:
        """Return the vectors that states are scored against: (num_tokens, dim)."""
        return self.item_embedding.table()

    def count_targets(self, target_ids: Tensor) -> None:
        """Add a batch's targets to `popularity`."""
        ids = ops.ravel(replicas.gather(target_ids))
        is_item = ops.cast(ids >= FIRST_ITEM_ID, "float32")
        self.popularity.assign(ops.scatter_update(self.popularity, ids[:, None], is_item, "add"))

    def compute_mask(self, item_ids: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.item_embedding.compute_mask(item_ids)

    def compute_output_spec(self, item_ids: Tensor, *args: Any, **kwargs: Any) -> keras.KerasTensor:
        return keras.KerasTensor(
            (*item_ids.shape, self.item_embedding.hidden_dim), self.encoder.compute_dtype
        )

    def _embed(
        self, feature: EventFeature, columns: Columns, item_ids: Tensor, training: bool
    ) -> Tensor:
        """Embed one event column. Missing values and masked events get zero vectors."""
        values, options = columns[feature.column.name], {}
        is_number = feature.column.dtype == "float32"
        has_value = ops.isfinite(values) if is_number else ops.not_equal(values, 0)
        has_value = ops.logical_and(has_value, item_ids >= FIRST_ITEM_ID)
        if training:
            lots = keras.random.uniform((ops.shape(values)[0], 1), seed=self.seed_generator)
            has_value = ops.logical_and(has_value, lots >= _MISSING_RATE)
        if accepts(feature, "request_times") and (asked := columns.get(REQUEST_TIME)) is not None:
            if training:  # A request may have its history's times, but none of its own.
                lots = keras.random.uniform(ops.shape(asked), seed=self.seed_generator)
                asked = ops.where(lots >= _MISSING_RATE, asked, 0)
            options["request_times"] = asked
        vectors = feature(ops.where(has_value, values, ops.zeros_like(values)), **options)
        return ops.where(has_value[..., None], vectors, ops.zeros_like(vectors))

    def _encode(self, vectors: Tensor, segment_ids: Tensor, **options: bool) -> Tensor:
        if accepts(self.encoder, "segment_ids"):
            return self.encoder(vectors, segment_ids=segment_ids, **options)
        return self.encoder(vectors, mask=segment_ids > 0, **options)
