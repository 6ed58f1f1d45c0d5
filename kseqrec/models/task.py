"""The base of all models: a backbone and its objectives, trained by plain `fit`."""

import warnings
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import keras
from keras import ops

from kseqrec import replicas
from kseqrec.arguments import Seen
from kseqrec.batches import ENTRIES, check_catalog, check_shapes, check_shares, check_visits
from kseqrec.catalog import Catalog
from kseqrec.data import EventLog, Holdout
from kseqrec.data.unpacking import batches_in, log_of_batches
from kseqrec.divergence import StopOnDivergence, require_finite
from kseqrec.files import local_path, writing
from kseqrec.internals import BuiltModel, ObjectSharingScope, sublayers
from kseqrec.layers import DomainAttention, HierarchicalPredictor
from kseqrec.layers.common import Config, Tensor, reads_packed, reads_visits, serializable
from kseqrec.models.backbone import Backbone
from kseqrec.models.model_file import MODEL_FILE, check_stamp, load, write_stamp
from kseqrec.models.optimizer import LazyAdam, StopWhenScheduleEnds
from kseqrec.objectives.objective import LAYERS_CAN_TRACK
from kseqrec.process import refuse_forked_child
from kseqrec.record.storage import read_public, write_public
from kseqrec.record.training_record import TrainingRecord, digest_of_weights
from kseqrec.schema import REQUEST_TIME, TIME, Schema, entries_of

if TYPE_CHECKING:
    from kseqrec.ranking import Metrics

_Model = TypeVar("_Model", bound="Task")
_Head = TypeVar("_Head", bound=keras.layers.Layer)

# A column may have the name of one of the model's layers, so its input has a suffix.
warnings.filterwarnings("ignore", "When providing `inputs` as a dict.* has name '[^']*_input'")


def batch_inputs(*names: str, schema: Schema = ()) -> dict[str, Tensor]:
    """Return symbolic inputs for the entries of a batch.

    Args:
        *names: Which of "item_ids", "segment_ids", "target_ids" and "user_ids"; by default all.
        schema: Extra event columns to make inputs for, usually `backbone.schema`.

    Returns:
        A dictionary of `keras.Input`s, each of the shape (batch, any).

    Examples:
        >>> list(batch_inputs())
        ['item_ids', 'segment_ids', 'target_ids', 'user_ids']
    """
    inputs = {name: keras.Input((None,), dtype="int32", name=name) for name in names or ENTRIES}
    for name, dtype in entries_of(schema).items():
        inputs[name] = keras.Input((None,), dtype=dtype, name=f"{name}_input")
    return inputs


def carry_over(model: _Model, catalog: Catalog) -> _Model:
    """Move a trained model to a catalogue that has grown or shrunk.

    Items, attributes, categories and domains are matched by name and keep their weights. A new
    item starts at an average of the old items that share its attributes and categories, so it can
    be recommended at once.

    Args:
        model: A built-in model, or any other `SequentialRecommender`.
        catalog: The new catalogue.

    Returns:
        An uncompiled copy of the model.

    Examples:
        >>> from kseqrec.models import SASRec
        >>> carry_over(SASRec(Catalog(["tea"])), Catalog(["tea", "jam"])).catalog.items
        ('jam', 'tea')
    """
    return model.for_catalog(catalog)


@serializable
class Task(BuiltModel):
    """A functional Keras model made of a backbone and objectives, whose outputs are their losses.

    The objectives add their own losses, so `compile` needs no `loss` argument.

    Args:
        backbone: The encoder that ranking and export use. It is a `Backbone`, or a custom layer
            that implements `kseqrec.ranking.Scorer`.
        inputs: The symbolic inputs from `batch_inputs`.
        outputs: The output of each objective, by name.
        **kwargs: Passed to `keras.Model`, such as `name`.

    Attributes:
        record: The `TrainingRecord`, with its report, if `kseqrec.train` made the model; or None.
        learns_new_items: Whether `adapt` and `calibrate` may promote items without a training
            event. Set it only if the catalogue was not made from the held-out events.
        pretrainer_class: The model class, if any, that `train` first fits on the same backbone.

    Examples:
        >>> from kseqrec.layers import NextItemObjective
        >>> backbone, inputs = Backbone.create(Catalog(["tea", "jam"])), batch_inputs()
        >>> states = backbone(inputs["item_ids"], inputs["segment_ids"])
        >>> loss = NextItemObjective(backbone.item_embedding)(states, inputs["target_ids"])
        >>> list(Task(backbone, inputs, {"next_item": loss}).output)
        ['next_item']
    """

    record: TrainingRecord | None = None
    learns_new_items = False
    pretrainer_class: ClassVar[Any] = None

    def __init__(
        self,
        backbone: keras.layers.Layer,
        inputs: dict[str, Tensor],
        outputs: dict[str, Tensor],
        **kwargs: Any,
    ) -> None:
        is_trainable = kwargs.pop("trainable", True)
        super().__init__(inputs=inputs, outputs=outputs, **kwargs)
        for layer in () if is_trainable else sublayers(self):
            layer.trainable = False  # Keras's constructor would freeze none of them.
        named = (column for column in getattr(backbone, "schema", ()) if not column.is_automatic)
        for column in (column for column in named if column.name not in inputs):
            raise ValueError(
                f"The backbone reads the column {column.name!r}. Make the inputs with "
                "`batch_inputs(schema=backbone.schema)`, and give the backbone "
                "`columns=backbone.columns_in(inputs)`."
            )
        # A part of the backbone is enough: S3-Rec's `aap` alone trains only the item vectors.
        shares_weights = {*map(id, backbone.weights)} & {*map(id, self.weights)}
        if not (shares_weights or backbone in self.layers):
            raise ValueError("No output comes from this backbone, so it would never be trained.")
        self.backbone = backbone
        for kind in (HierarchicalPredictor, DomainAttention):
            if len(self._heads(kind)) > 1:
                raise ValueError(f"A task ranks by its `{kind.__name__}`, so it can have but one.")
        self.trackers = [] if LAYERS_CAN_TRACK else [keras.metrics.Mean(name) for name in outputs]

    @property
    def catalog(self) -> Catalog:
        """The items that the model knows."""
        catalog: Catalog = self.backbone.catalog
        return catalog

    @property
    def schema(self) -> Schema:
        """The extra event columns that the model is trained with, and reads in requests."""
        return tuple(c for c in getattr(self.backbone, "schema", ()) if c.name in self.input)

    @property
    def scoring_head(self) -> Callable[[Tensor], Tensor] | None:
        """The function that turns the backbone's states into queries for scoring, or None."""
        return next((head.item_queries for head in self._heads(HierarchicalPredictor)), None)

    @property
    def domain_attention(self) -> DomainAttention | None:
        """The layer that adapts those queries to a domain that is asked for, or None."""
        return next(iter(self._heads(DomainAttention)), None)

    def adapt(self, log: EventLog) -> None:
        """Learn what needs no gradients, such as counts, from a log. `fit` calls this first."""

    def default_callbacks(
        self, log: EventLog, batch_size: int, seed: int
    ) -> list[keras.callbacks.Callback]:
        """Return the model's own callbacks, which `kseqrec.train` adds to each training phase."""
        return []

    def calibrate(self, validation: Holdout, exclude_seen: Seen) -> "Metrics":
        """Fit anything that needs held-out targets after training; return validation metrics."""
        from kseqrec.ranking import evaluate  # Loads all of ranking.

        return evaluate(self, validation, exclude_seen=exclude_seen)

    def describe(self) -> dict[str, Any]:
        """Return extra entries for the training report, as JSON-serialisable values."""
        return {}

    def for_catalog(self, catalog: Catalog) -> Self:
        """Return an uncompiled copy for `catalog`. A plain `Task` requires the same items."""
        if catalog.items != self.catalog.items:
            raise ValueError(
                "This model was built for other items, and cannot be rebuilt. Use the log's own "
                "catalogue, or make the model a subclass of `SequentialRecommender`."
            )
        copy = type(self).from_config(self.get_config())
        copy.set_weights(self.get_weights())
        return copy

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        width = None if reads_visits(self.backbone) else self.backbone.max_length
        check_shapes(inputs, width, reads_packed(self.backbone))
        with replicas.together(self):
            if training and isinstance(self.backbone, Backbone) and "target_ids" in inputs:
                self.backbone.count_targets(inputs["target_ids"])
            undated = dict.fromkeys((TIME, REQUEST_TIME), ops.zeros_like(inputs["item_ids"]))
            used = {name: (undated | dict(inputs))[name] for name in self.input}
            return super().call(used, training=training, mask=mask)

    @property
    def losses(self) -> list[Tensor]:
        """The losses that the objectives added in the last call, on this replica only."""
        return replicas.own_losses(self, super().losses)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        for tracker in self.trackers:
            tracker.update_state(y_pred[tracker.name])
        logs = super().compute_metrics(x, y, y_pred, sample_weight)
        # Keras averages workers' logs along their first axis, which a scalar lacks.
        return (
            {name: log[None] for name, log in logs.items()}
            if replicas.spans_workers(self)
            else logs
        )

    def compile(self, optimizer: Any = "adam", **kwargs: Any) -> None:
        """Compile as Keras does, but with XLA on a CPU too, and with `LazyAdam` for "adam"."""
        if replicas.count_of(self) > 1:
            kwargs["jit_compile"] = False  # XLA cannot compile a step that spans devices.
        elif keras.backend.backend() != "torch" and not kwargs.get("run_eagerly"):
            kwargs.setdefault("jit_compile", True)
        super().compile(optimizer=LazyAdam() if optimizer == "adam" else optimizer, **kwargs)
        # Variables made during the first step would have TensorFlow trace it twice.
        if self.optimizer is not None and not self.optimizer.built:
            self.optimizer.build(self.trainable_variables)

    def compile_from_config(self, config: Config) -> None:
        # Keras skips this for a model with its own `compile`, and drops the optimiser.
        self.compile(**keras.saving.deserialize_keras_object(config))

    def fit(
        self, x: Any = None, *args: Any, adapt: bool = True, **kwargs: Any
    ) -> keras.callbacks.History:
        """Train the model as Keras does, on one device or several.

        A loss that is NaN or infinite raises `Diverged`.

        Args:
            x: Batches from `to_dataset`, optionally transformed with tf.data.
            *args: Passed to `keras.Model.fit`.
            adapt: Whether to check the batches first, and pass their events to the `adapt` method.
            **kwargs: Passed to `keras.Model.fit`.

        Returns:
            The Keras `History` of the run.
        """
        refuse_forked_child()
        check_shares(x, replicas.count_of(self))
        log = self._adapt_to(x, kwargs) if adapt else None
        if not isinstance(callbacks := kwargs.get("callbacks"), keras.callbacks.CallbackList):
            guards = [StopOnDivergence(), StopWhenScheduleEnds()]
            kwargs["callbacks"] = keras.tree.flatten([guards, callbacks or []])
        try:
            with replicas.own_randomness(self):
                # Keras warns that a dataset must shuffle itself.
                return super().fit(x, *args, **{"shuffle": False, **kwargs})
        finally:
            if self.record is not None:
                self.record = self.record.after_fit(self, log)

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Return the losses as Keras does. For ranking metrics, use `kseqrec.evaluate`."""
        self._check_first_batch(x)
        return super().evaluate(x, *args, **kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """Return each objective's loss per batch. For recommendations, use `kseqrec.recommend`."""
        self._check_first_batch(x)
        return super().predict(x, *args, **kwargs)

    def predict_step(self, *args: Any) -> Any:
        # Keras joins the batches' outputs along their first axis, which a loss lacks.
        result = super().predict_step(*args)
        outputs, *state = result if isinstance(result, tuple) else [result]  # JAX adds its state.
        outputs = {name: ops.reshape(x, ops.shape(x) or (1,)) for name, x in outputs.items()}
        return (outputs, *state) if state else outputs

    def train_on_batch(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """Run one training step, after checking that the batch matches the model's catalogue."""
        check_catalog(x, self.catalog)
        return super().train_on_batch(x, *args, **kwargs)

    def save(self, filepath: str | PathLike[str], overwrite: bool = True, **kwargs: Any) -> None:
        """Save as Keras does, but write a local `.keras` file atomically and refuse NaN weights."""
        require_finite(self)
        if (
            str(filepath).startswith(("gs://", "hf://"))
            or not overwrite
            or not str(filepath).endswith(".keras")
        ):
            super().save(filepath, overwrite, **kwargs)
            return
        with writing(local_path(filepath)) as draft:
            super().save(draft, **kwargs)

    def as_tested(self) -> "Task":
        """Return the model whose test metrics are in the report, from before its refit.

        If there is no such copy, or the weights have changed since the refit, return this model.
        """
        record = self.record
        if not (record and record.tested and record.weights in (None, digest_of_weights(self))):
            return self
        tested = self.from_bytes(record.tested[0])
        tested.record = record.tested[1]
        return tested

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Load a model from the result of `to_bytes`."""
        with TemporaryDirectory() as folder:
            Path(folder, MODEL_FILE).write_bytes(content)
            model: Self = load(folder)
        return model

    def to_bytes(self) -> bytes:
        """Return the content of the model's .keras file."""
        with TemporaryDirectory() as folder:
            self.save(file := Path(folder, MODEL_FILE))
            return file.read_bytes()

    def save_assets(self, dir_path: str) -> None:
        """Write the format version and the training record into a model file's assets."""
        write_stamp(Path(dir_path))
        if self.record is not None:
            write_public(self.record, Path(dir_path))

    def load_assets(self, dir_path: str | None) -> None:
        """Check the format version and read the training record from a model file's assets."""
        if dir_path:
            check_stamp(Path(dir_path), "The model")
            self.record = read_public(Path(dir_path))

    def get_config(self) -> Config:
        graph = keras.Model(self.input, self.output, name=self.name)
        return {"graph": keras.saving.serialize_keras_object(graph), "backbone": self.backbone.name}

    @classmethod
    def from_config(cls, config: Config) -> Self:
        # `load_model` opens this scope, but a plain `from_config` must keep weights tied too.
        with ObjectSharingScope():
            graph = keras.saving.deserialize_keras_object(config["graph"])
        return cls(graph.get_layer(config["backbone"]), graph.input, graph.output, name=graph.name)

    def _check_first_batch(self, data: Any) -> None:
        check_catalog(batch := next(batches_in(data, 1), None), self.catalog)
        if reads_visits(self.backbone):
            check_visits(batch, self.backbone.max_length)

    def _adapt_to(self, data: Any, arguments: dict[str, Any]) -> EventLog | None:
        """Return the events of the batches, if the model or its record has a use for them."""
        self._check_first_batch(data)
        if type(self).adapt is Task.adapt and self.record is None:
            return None
        steps = arguments.get("steps_per_epoch")
        log = log_of_batches(data, self.catalog, steps and steps * arguments.get("epochs", 1))
        if log is not None:
            self.adapt(log)
        return log

    def _heads(self, kind: type[_Head]) -> list[_Head]:
        own = set(sublayers(self.backbone))  # Those have already acted on its states.
        others = (layer for layer in sublayers(self) if layer not in own)
        return [layer for layer in others if isinstance(layer, kind)]
