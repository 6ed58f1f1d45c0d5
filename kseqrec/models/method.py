"""What the ready-made models share: a backbone from their arguments, and saving by those."""

from typing import Any, Self

import keras

from kseqrec.catalog import Catalog
from kseqrec.layers import DomainWeights, NextItemObjective
from kseqrec.layers.common import Config, Tensor
from kseqrec.layers.next_item import Loss
from kseqrec.models.backbone import Backbone, Preset, check_preset
from kseqrec.models.task import Task


class Method(Task):
    """A task that is saved as its constructor's arguments, beside its layers' weights."""

    settings: Config  # Those arguments, beside the catalogue and the backbone.
    paper_loss: Loss = "bce"

    @classmethod
    def resolve_loss(cls, loss: Loss | None, preset: Preset) -> Loss:
        """Return `loss` if given, or else the paper's or our default."""
        return loss or (cls.paper_loss if preset else "sampled_softmax")

    def get_config(self) -> Config:
        parts = {"name": self.name, "backbone": self.backbone, **self.settings}
        return {key: keras.saving.serialize_keras_object(part) for key, part in parts.items()}

    @classmethod
    def from_config(cls, config: Config) -> Self:
        parts = {key: keras.saving.deserialize_keras_object(part) for key, part in config.items()}
        return cls(parts["backbone"].catalog, **parts)


def resolve_backbone(
    catalog: Catalog, backbone: Backbone | None, preset: Preset, arguments: dict[str, Any]
) -> Backbone:
    """Return `backbone` if it fits, or a new one. Its settings are taken out of `arguments`."""
    architecture = {key: arguments.pop(key) for key in arguments.keys() - {"name"}}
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
    return backbone(inputs["item_ids"], inputs["segment_ids"])


def weighted_targets(catalog: Catalog, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return an objective's targets as keyword arguments, with any domains' weights."""
    targets = {"target_ids": inputs["target_ids"]}
    if catalog.domains:
        targets["sample_weight"] = DomainWeights(catalog, name="domain_weights")(**targets)
    return targets


def next_item_loss(
    backbone: Backbone, inputs: dict[str, Tensor], loss: Loss, num_negatives: int
) -> Tensor:
    """Have every position of `inputs` predict its target."""
    objective = NextItemObjective(backbone.item_embedding, loss, num_negatives, name="next_item")
    return objective(causal_states(backbone, inputs), **weighted_targets(backbone.catalog, inputs))
