"""The base of all models: a backbone and its objectives, trained by plain `fit`."""

from os import PathLike
from typing import Any, Self

import keras

from kseqrec.batches import check_batch
from kseqrec.catalog import Catalog
from kseqrec.layers.common import Config, Tensor
from kseqrec.models.backbone import Backbone, Preset, check_preset


def batch_inputs(*names: str) -> dict[str, Tensor]:
    """Return symbolic inputs for the named entries of a batch."""
    return {name: keras.Input((None,), dtype="int32", name=name) for name in names}


class Task(keras.Model):
    """A functional model whose outputs are its objectives' losses.

    Args:
        backbone: What ranking and export use.
        inputs: From `batch_inputs`.
        outputs: Each objective's result, by name.
    """

    settings: Config  # A subclass's own constructor arguments, for saving.

    def __init__(
        self,
        backbone: Backbone,
        inputs: dict[str, Tensor],
        outputs: dict[str, Tensor],
        **kwargs: Any,
    ) -> None:
        super().__init__(inputs=inputs, outputs=outputs, **kwargs)
        self.backbone = backbone

    @property
    def catalog(self) -> Catalog:
        """The items that the model knows."""
        return self.backbone.catalog

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        check_batch(inputs, self.catalog, self.backbone.max_length)
        used = {name: inputs[name] for name in self.input}
        return super().call(used, training=training, mask=mask)

    def compile(self, optimizer: Any = "adam", **kwargs: Any) -> None:
        """Compile as Keras does, but with XLA on a CPU too, where "auto" leaves it off."""
        if keras.backend.backend() != "torch" and not kwargs.get("run_eagerly"):
            kwargs.setdefault("jit_compile", True)
        super().compile(optimizer=optimizer, **kwargs)
        # Variables made during the first step would have TensorFlow trace it twice.
        if self.optimizer is not None and not self.optimizer.built:
            self.optimizer.build(self.trainable_variables)

    def compile_from_config(self, config: Config) -> None:
        # Keras leaves this undone for a model with its own `compile`, and drops the optimiser.
        self.compile(**keras.saving.deserialize_keras_object(config))

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Fit as Keras does, without its warning that a dataset must shuffle itself."""
        return super().fit(*args, **{"shuffle": False, **kwargs})

    def get_config(self) -> Config:
        backbone = keras.saving.serialize_keras_object(self.backbone)
        return {"name": self.name, "backbone": backbone, **self.settings}

    @classmethod
    def from_config(cls, config: Config) -> Self:
        backbone = keras.saving.deserialize_keras_object(config["backbone"])
        return cls(backbone.catalog, **{**config, "backbone": backbone})


def resolve_backbone(
    catalog: Catalog, backbone: Backbone | None, preset: Preset, arguments: dict[str, Any]
) -> Backbone:
    """Return `backbone` if it fits, or a new one. Its settings are taken out of `arguments`."""
    architecture = {key: arguments.pop(key) for key in arguments.keys() - {"name"}}
    check_preset(preset)
    if backbone is None:
        return Backbone.create(catalog, preset, **architecture)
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


def load(path: str | PathLike[str]) -> keras.Model:
    """Open a `.keras` file that `model.save` wrote. The catalogue is inside it."""
    return keras.saving.load_model(path)
