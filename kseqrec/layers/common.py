"""What every layer here shares: registration, initial weights and configs."""

import inspect
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self, TypeVar

import keras
from keras import ops

from kseqrec.catalog import Catalog
from kseqrec.internals import own_copy
from kseqrec.schema import Column

Tensor = Any  # Symbolic, or whichever type the backend uses.
Shape = tuple[int | None, ...]
Columns = Mapping[str, Tensor]  # Extra event columns, each (batch, time), by name.
Config = dict[str, Any]

# Up to this many rows, updating a whole embedding table costs less than running the encoder.
# The shapes of the sampler's and the optimiser's saved state depend on this value.
LARGE_TABLE = 2**15

_HAS_SLICES = keras.backend.backend() == "tensorflow"
_Class = TypeVar("_Class", bound=type)


def serializable(cls: _Class) -> _Class:
    """Register a class, so that `keras.saving.load_model` finds it."""
    keras.saving.register_keras_serializable(package="kseqrec")(cls)
    return cls


def small_normal() -> keras.initializers.Initializer:
    """Return the initialiser of embeddings and projections, as in BERT."""
    return keras.initializers.TruncatedNormal(stddev=0.02)


def as_ids(x: Tensor) -> Tensor:
    """Return indices as int32. Floats are refused, since mixed precision rounds them."""
    if keras.backend.is_float_dtype(x.dtype):
        raise ValueError('Ids must be integers; use `keras.Input(..., dtype="int32")`.')
    return ops.cast(x, "int32")


def as_rows(x: Tensor) -> Tensor:
    """Merge all axes but the last."""
    return ops.reshape(x, (-1, ops.shape(x)[-1]))


def scatter_rows(values: Tensor, columns: Tensor, width: Tensor) -> Tensor:
    """Return (rows, width): each row's `values` added up in their `columns`."""
    num_rows = ops.shape(values)[0]
    cells = ops.arange(num_rows, dtype="int32")[:, None] * width + columns
    sums = ops.segment_sum(ops.ravel(values), ops.ravel(cells), num_rows * width)
    return ops.reshape(sums, (num_rows, width))


def is_large(table: Tensor) -> bool:
    """Return whether a table is so large that a training step should update only the rows used."""
    return len(table.shape) == 2 and table.shape[0] > LARGE_TABLE


def read_rows(variable: Tensor, ids: Tensor) -> Tensor:
    """Return rows of a TensorFlow variable. Outside XLA, `ops.take` would copy all of it first."""
    variable = variable.value if isinstance(variable, keras.Variable) else variable
    return own_copy(variable).sparse_read(ids)


def look_up(table: Tensor, ids: Tensor) -> Tensor:
    """Return rows of a learned table. On TensorFlow, a large table gets a sparse gradient."""
    if is_large(table) and isinstance(table, keras.Variable) and _HAS_SLICES:
        return read_rows(table, ids)
    # The reshape moves no data. Without it TensorFlow hands the optimiser one slice per look-up,
    # and Keras's Adam squares each slice rather than their sum, in two passes over the table.
    return ops.take(ops.reshape(table, tuple(table.shape)), ids, axis=0)


def copy_rows(
    source: Tensor, old_keys: Sequence[Hashable], target: Tensor, new_keys: Sequence[Hashable]
) -> None:
    """Copy rows from `source` to `target` by key, leaving unmatched rows as they are.

    The keys name each table's last rows; any rows before those are reserved.
    """
    before, after = ops.convert_to_numpy(source), ops.convert_to_numpy(target).copy()
    row_of = {key: row for row, key in enumerate(old_keys, len(before) - len(old_keys))}
    first = len(after) - len(new_keys)
    matches = {row: row_of[key] for row, key in enumerate(new_keys, first) if key in row_of}
    after[list(matches)] = before[list(matches.values())]
    target.assign(after)


def accepts(layer: keras.layers.Layer, argument: str) -> bool:
    """Return whether a layer's `call` names that argument."""
    return argument in inspect.signature(layer.call).parameters


def reads_packed(backbone: keras.layers.Layer) -> bool:
    """Return whether a backbone, ours or a user's, keeps the histories of a packed row apart."""
    return bool(getattr(backbone, "reads_packed", accepts(backbone, "segment_ids")))


def reads_visits(backbone: object) -> bool:
    """Return whether a backbone, ours or a user's, pools each visit into one position."""
    return bool(getattr(backbone, "reads_visits", False))


def takes_packed_rows(backbone: keras.layers.Layer) -> bool:
    """Return whether a backbone can read the packed rows that its catalogue's logs give."""
    return reads_visits(backbone) if backbone.catalog.has_visits else reads_packed(backbone)


class Layer(keras.layers.Layer):
    """A base layer that implements `get_config` and `from_config` from a list of names.

    List the constructor's arguments in `config_keys`, and store each in an attribute of the same
    name. Values may be catalogues, columns and other layers. A subclass lists only the names that
    it adds.

    Examples:
        >>> class Scale(Layer):
        ...     config_keys = ("factor",)
        ...     def __init__(self, factor, **kwargs):
        ...         super().__init__(**kwargs)
        ...         self.factor = factor
        >>> Scale(2.0).get_config()["factor"]
        2.0
    """

    config_keys: tuple[str, ...] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        inherited = (key for base in cls.__bases__ for key in getattr(base, "config_keys", ()))
        cls.config_keys = tuple(dict.fromkeys([*inherited, *cls.config_keys]))

    def get_config(self) -> Config:
        """Return the layer's config, including every attribute named in `config_keys`."""
        config: Config = super().get_config()
        for key in self.config_keys:
            value = getattr(self, key)
            if isinstance(value, Catalog):
                value = value.to_json()
            elif isinstance(value, Column):
                value = vars(value)
            config[key] = keras.saving.serialize_keras_object(value)
            if isinstance(value, keras.layers.Layer):
                # Keras marks a shared layer only once it meets it again, too late for a nested
                # config. It would then load as two layers, whose weights drift apart.
                config[key]["shared_object_id"] = id(value)
        return config

    def add_table(self, name: str, shape: tuple[int, ...], dtype: str = "float32") -> Tensor:
        """Return a new weight of zeros, which is saved with the layer but gets no gradients."""
        return self.add_weight(shape, "zeros", dtype, trainable=False, name=name)

    @classmethod
    def from_config(cls, config: Config) -> Self:
        """Create a layer from the result of `get_config`."""
        arguments = {
            key: keras.saving.deserialize_keras_object(value) for key, value in config.items()
        }
        if "catalog" in arguments:
            arguments["catalog"] = Catalog.from_json(arguments["catalog"])
        if isinstance(arguments.get("column"), dict):
            arguments["column"] = Column(**arguments["column"])
        return cls(**arguments)
