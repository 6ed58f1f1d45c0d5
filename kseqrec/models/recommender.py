"""The base of the ready-made models: a task that can be built for any catalogue."""

from collections import defaultdict
from typing import Any, Self

import keras
import numpy as np

from kseqrec.catalog import Catalog
from kseqrec.data import EventLog
from kseqrec.data.outliers import is_ordinary
from kseqrec.internals import sublayers
from kseqrec.layers import DomainAttention
from kseqrec.layers.common import Config, Tensor
from kseqrec.models.backbone import DROPOUT, Backbone, Preset, check_preset
from kseqrec.models.paper import Paper
from kseqrec.models.task import Task
from kseqrec.objectives import DomainWeights, NextItemObjective
from kseqrec.objectives.next_item import Loss

NUM_NEGATIVES = 1024

_SPARSE, _DENSE = 50, 150  # Thresholds on the event count of a typical event's item.
_DENSE_DROPOUT = {"dropout": 0.1, "input_dropout": 0.2}


class SequentialRecommender(Task):
    """The base class of models that are built from a catalogue, and can be rebuilt for new items.

    A subclass's constructor takes `catalog`, an optional `backbone` to use instead of a new one,
    and `**kwargs`. It stores any other arguments that its graph depends on in `settings`. The model
    is then saved and reloaded through those arguments, and `kseqrec.train` can create it and
    continue training it. The subclass passes the following to `super().__init__`.

    Args:
        backbone: The model's `Backbone`.
        inputs: The symbolic inputs from `batch_inputs`.
        outputs: The output of each objective, by name.
        **kwargs: Passed to `keras.Model`, such as `name`.

    Attributes:
        settings: The subclass constructor's arguments other than the catalogue and the backbone.

    Examples:
        >>> from kseqrec import layers, models
        >>> class Mine(SequentialRecommender):
        ...     def __init__(self, catalog, backbone=None, **kwargs):
        ...         backbone, inputs = backbone or Backbone.create(catalog), models.batch_inputs()
        ...         states = backbone(inputs["item_ids"], inputs["segment_ids"])
        ...         objective = layers.NextItemObjective(backbone.item_embedding, "bpr")
        ...         outputs = {"next_item": objective(states, inputs["target_ids"])}
        ...         super().__init__(backbone, inputs, outputs, **kwargs)
        >>> Mine(Catalog(["tea"])).for_catalog(Catalog(["tea", "jam"])).catalog.items
        ('jam', 'tea')
    """

    settings: Config = {}  # noqa: RUF012  # A subclass replaces it, and never changes it.
    reads_categories = False

    @classmethod
    def for_log(cls, log: EventLog, **settings: Any) -> Self:
        """Create the model for a training log. Override this to derive defaults from the data."""
        return cls(log.catalog, **settings)

    def for_catalog(self, catalog: Catalog) -> Self:
        """Return an uncompiled copy for another catalogue, keeping what was learned."""
        backbone = self.backbone.for_catalog(catalog, self.reads_categories)
        arguments: Config = {"backbone": backbone, "name": self.name, **self.settings}
        arguments |= {} if self.trainable else {"trainable": False}
        copy = type(self)(backbone.catalog, **arguments)
        sources = _layers_by_type(self)
        for kind, layers in _layers_by_type(copy).items():
            for old, new in zip(sources[kind], layers, strict=False):
                if hasattr(new, "carry_from"):
                    new.carry_from(old)
                    continue
                before, after = _weights_beside(self.backbone, old), _weights_beside(backbone, new)
                # A layer of other shapes, such as the predictor of a deeper tree, starts anew.
                if [weight.shape for weight in before] == [weight.shape for weight in after]:
                    for source, target in zip(before, after, strict=True):
                        target.assign(source)
        return copy

    def get_config(self) -> Config:
        parts = {"name": self.name, "backbone": self.backbone, **self.settings}
        parts |= {} if self.trainable else {"trainable": False}
        return {key: keras.saving.serialize_keras_object(part) for key, part in parts.items()}

    @classmethod
    def from_config(cls, config: Config) -> Self:
        parts = {key: keras.saving.deserialize_keras_object(part) for key, part in config.items()}
        return cls(parts["backbone"].catalog, **parts)


class PublishedModel(SequentialRecommender):
    """The base of the built-in models: a paper preset, and defaults derived from the log."""

    paper = Paper()

    @classmethod
    def resolve_loss(cls, loss: Loss | None, preset: Preset) -> Loss:
        """Return `loss` if given, else the paper's loss with a preset, else the default."""
        return loss or (cls.paper.loss if preset else "sampled_softmax")

    @classmethod
    def for_log(cls, log: EventLog, **settings: Any) -> Self:
        """Create the model for a training log, by default with dropout that suits its sparsity."""
        if not any(settings.get(key) is not None for key in ("dropout", "preset", "backbone")):
            settings = dropout_for(log) | settings
        return super().for_log(log, **{"num_negatives": NUM_NEGATIVES, **settings})


def dropout_for(log: EventLog) -> dict[str, float]:
    """Return dropout rates: high if items are rare enough to be memorised, and otherwise low."""
    counts = np.bincount(log.item_ids[is_ordinary(log.lengths)])
    typical, ends = (
        np.average(np.log(counts.clip(min=1)), weights=counts),
        np.log([_SPARSE, _DENSE]),
    )
    return {
        name: round(float(np.interp(typical, ends, [rate, _DENSE_DROPOUT[name]])), 2)
        for name, rate in DROPOUT.items()
    }


def resolve_backbone(
    catalog: Catalog, backbone: Backbone | None, preset: Preset, arguments: dict[str, Any]
) -> Backbone:
    """Return `backbone` if it fits, or a new one. Its settings are taken out of `arguments`."""
    architecture = {key: arguments.pop(key) for key in arguments.keys() - {"name", "trainable"}}
    if backbone is None:
        return Backbone.create(catalog, preset, **architecture)
    check_preset(preset)
    if architecture:
        raise ValueError(
            f"{', '.join(sorted(architecture))} cannot change an existing backbone; "
            "set that where the backbone is made."
        )
    if backbone.catalog.fingerprint != catalog.fingerprint:
        raise ValueError(
            "The backbone was made for another catalogue. Pass `backbone.catalog`, and map the "
            "data to it with `log.with_catalog(backbone.catalog)`."
        )
    return backbone


def causal_states(backbone: Backbone, inputs: dict[str, Tensor]) -> Tensor:
    """Return the states from which each position of `inputs` predicts its target."""
    if backbone.looks_ahead():
        raise ValueError("The encoder is not causal, so each position would see its own target.")
    return backbone(inputs["item_ids"], inputs["segment_ids"], columns=backbone.columns_in(inputs))


def weighted_targets(catalog: Catalog, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return an objective's targets as keyword arguments, with any domains' weights."""
    targets = {"target_ids": inputs["target_ids"]}
    if catalog.domains:
        targets["sample_weight"] = DomainWeights(catalog, name="domain_weights")(**targets)
    return targets


def next_item_losses(
    backbone: Backbone,
    inputs: dict[str, Tensor],
    queries: Tensor,
    loss: Loss,
    num_negatives: int,
    domain_attention: bool = False,
    targets: dict[str, Tensor] | None = None,
) -> dict[str, Tensor]:
    """Have each of the `queries` predict its target: among all items, and maybe in its domain."""
    items, targets = backbone.item_embedding, targets or weighted_targets(backbone.catalog, inputs)
    objective = NextItemObjective(items, loss, num_negatives, name="next_item")
    outputs = {"next_item": objective(queries, **targets)}
    if domain_attention and len(items.catalog.domains) > 1:
        batch = (inputs[name] for name in ("item_ids", "segment_ids", "target_ids"))
        objective = NextItemObjective(
            items, num_negatives=num_negatives, within_domain=True, name="in_domain"
        )
        outputs["in_domain"] = objective(DomainAttention(items)(queries, *batch), **targets)
    return outputs


def _layers_by_type(model: Task) -> dict[type, list[keras.Layer]]:
    """Group layers outside the backbone by type. Their order is stable, unlike their names."""
    groups, in_backbone = defaultdict(list), set(sublayers(model.backbone))
    for layer in model.layers:
        if layer not in in_backbone:
            groups[type(layer)].append(layer)
    return groups


def _weights_beside(backbone: keras.Layer, layer: keras.Layer) -> list[Any]:
    shared = {id(weight) for weight in backbone.weights}
    return [weight for weight in layer.weights if id(weight) not in shared]
