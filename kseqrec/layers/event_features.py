"""Layers that turn an event's extra columns into vectors, which are added to its item's."""

from typing import Any, Self

import numpy as np
from keras import ops

from kseqrec.layers.common import (
    Layer,
    Shape,
    Tensor,
    copy_rows,
    look_up,
    serializable,
    small_normal,
)
from kseqrec.schema import Column


class EventFeature(Layer):
    """The base class of layers that embed one extra column of the events, such as the device.

    A `Backbone` takes a list of these, adds their vectors to the item vectors, and handles missing
    values. A subclass creates its weights in its constructor. Its `call` takes the column's values
    (batch, time) and returns vectors (batch, time, hidden_dim).

    Args:
        column: The column to read, such as `log.catalog.column("device")`.
        hidden_dim: Width of the vectors, which must match the backbone's.
        **kwargs: Passed to `keras.layers.Layer`, such as `name` or `dtype`.

    Examples:
        >>> class IsPhone(EventFeature):
        ...     def call(self, values):
        ...         return ops.repeat(ops.cast(values == 1, "float32")[..., None], 4, axis=-1)
        >>> tuple(IsPhone(Column("device", ["phone", "tv"]), 4)(ops.array([[1, 2]])).shape)
        (1, 2, 4)
    """

    config_keys: tuple[str, ...] = ("column", "hidden_dim")

    def __init__(self, column: Column, hidden_dim: int = 64, **kwargs: Any) -> None:
        super().__init__(**{"autocast": False, **kwargs})
        self.column = column
        self.hidden_dim = hidden_dim

    def for_column(self, column: Column) -> Self:
        """Return a copy for a column whose labels have changed. Known labels keep their weights."""
        copy = type(self).from_config({**self.get_config(), "column": vars(column)})
        copy(np.zeros((1, 1), column.dtype))  # Builds it.
        for old, new in zip(self.weights, copy.weights, strict=True):
            if self.column.labels and old.shape[:1] == (len(self.column.labels) + 1,):
                copy_rows(old, [None, *self.column.labels], new, [None, *(column.labels or ())])
            else:
                new.assign(old)
        return copy

    def compute_output_shape(self, values_shape: Shape) -> Shape:
        return (*values_shape, self.hidden_dim)


@serializable
class LabelEmbedding(EventFeature):
    """Embed a categorical event column, with one learned vector per label.

    A call takes label indices (batch, time) and returns vectors (batch, time, hidden_dim).

    Args:
        column: A column of labels, such as devices.
        hidden_dim: Width of the vectors.
        **kwargs: Passed to `keras.layers.Layer`, such as `name` or `dtype`.

    Examples:
        >>> tuple(LabelEmbedding(Column("device", ["phone", "tv"]), 8)(ops.array([[2, 1]])).shape)
        (1, 2, 8)
    """

    def __init__(self, column: Column, hidden_dim: int = 64, **kwargs: Any) -> None:
        super().__init__(column, hidden_dim, **kwargs)
        if column.labels is None:
            raise ValueError(f"The column {column.name!r} holds numbers; use `NumberEmbedding`.")
        shape = (len(column.labels) + 1, hidden_dim)
        self.vectors = self.add_weight(shape, small_normal(), name="vectors")
        self.built = True

    def call(self, values: Tensor) -> Tensor:
        return ops.cast(look_up(self.vectors, ops.cast(values, "int32")), self.compute_dtype)


@serializable
class NumberEmbedding(EventFeature):
    """Embed a numeric event column on a logarithmic scale.

    A call takes numbers (batch, time) and returns vectors (batch, time, hidden_dim). A value x
    becomes `a + sign(x) * log(1 + abs(x)) * b`, where a and b are learned vectors.

    Args:
        column: A column of numbers, such as prices.
        hidden_dim: Width of the vectors.
        **kwargs: Passed to `keras.layers.Layer`, such as `name` or `dtype`.

    Examples:
        >>> tuple(NumberEmbedding(Column("price"), 8)(ops.array([[0.5, 1200.0]])).shape)
        (1, 2, 8)
    """

    def __init__(self, column: Column, hidden_dim: int = 64, **kwargs: Any) -> None:
        super().__init__(column, hidden_dim, **kwargs)
        self.vectors = self.add_weight((2, hidden_dim), small_normal(), name="vectors")
        self.built = True

    def call(self, values: Tensor) -> Tensor:
        values = ops.cast(values, "float32")
        sizes = ops.cast(ops.sign(values) * ops.log1p(ops.abs(values)), self.compute_dtype)
        vectors = ops.cast(self.vectors, self.compute_dtype)
        return vectors[0] + sizes[..., None] * vectors[1]


@serializable
class TimeEmbedding(EventFeature):
    """Embed the wait from each event to the next request, and that request's hour and weekday.

    A call takes the events' times and the `request_times`, both (batch, time) and as the column
    "time" holds them. An event's request is the next event, or the live request for a history's
    last. The result is (batch, time, hidden_dim), and zero where a request's time is missing.

    Args:
        column: The column "time".
        hidden_dim: Width of the vectors.
        **kwargs: Passed to `keras.layers.Layer`, such as `name` or `dtype`.

    Examples:
        >>> times = ops.array([[60, 90]])
        >>> tuple(TimeEmbedding(Column("time"), 8)(times, request_times=times + 30).shape)
        (1, 2, 8)
    """

    def __init__(self, column: Column, hidden_dim: int = 64, **kwargs: Any) -> None:
        super().__init__(column, hidden_dim, **kwargs)
        # One row for each doubling of the wait, for each hour and for each weekday.
        self.vectors = self.add_weight((32 + 24 + 7, hidden_dim), "zeros", name="vectors")
        self.built = True

    def call(self, values: Tensor, request_times: Tensor | None = None) -> Tensor:
        asked = ops.zeros_like(values) if request_times is None else request_times
        waits = ops.log2(1 + ops.cast(ops.maximum(asked - values, 0), "float32"))
        rows = [ops.cast(waits, "int32"), 32 + asked // 3600 % 24, 56 + asked // 86_400 % 7]
        marks = sum(ops.one_hot(row, self.vectors.shape[0], dtype="float32") for row in rows)
        marks *= ops.cast(ops.not_equal(asked, 0), "float32")[..., None]
        return ops.cast(ops.matmul(marks, ops.cast(self.vectors, "float32")), self.compute_dtype)


def default_feature(column: Column, hidden_dim: int) -> EventFeature:
    """Return the default embedding layer for a column of labels, numbers or times."""
    kind = NumberEmbedding if column.labels is None else LabelEmbedding
    return (TimeEmbedding if column.is_time else kind)(column, hidden_dim)
