"""The schema: the columns that an event has beside its item, such as a device or a price."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kseqrec.ids import respelled

NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"  # Other text is a missing number.
TYPE, TIME, REQUEST_TIME = "event_type", "time", "request_time"
REQUEST_DOMAIN = "request_domain_id"  # In histories to rank for; 0 if no domain is asked for.
# Columns, batch entries and request fields share one name space.
_RESERVED = re.compile(
    rf"\w+_ids?|(target_)?times|is_positive|is_reload|self|columns|{TYPE}|{TIME}|{REQUEST_TIME}|"
    r"history|at|k|exclude_seen|excluded|allowed|domain|category|"
)
EPOCH = 978_307_200  # The start of 2001, a Monday, from which 32 bits reach 68 years each way.


def as_seconds(times: NDArray[np.datetime64]) -> NDArray[np.int32]:
    """Return dates as a model reads them: seconds since `EPOCH`, with 0 for a missing one."""
    seconds = times.astype("datetime64[s]").view(np.int64) - EPOCH * ~np.isnat(times)
    is_held = (seconds > -(2**31)) & (seconds < 2**31)
    return np.where(is_held, seconds + (seconds == 0), 0).astype(np.int32)


@dataclass(frozen=True)
class Column:
    """An extra column of the events, such as a device or a price, with labels or numbers.

    A label is stored as an int32 index from 1, and a missing or unknown one as 0. A number is
    stored as a float32, and a missing one as NaN. The column "time" holds int32 seconds since 2001,
    and 0 for a missing time.

    Args:
        name: The column's name in logs, batches and served requests.
        labels: The labels that it can hold, or None if it holds numbers.

    Examples:
        >>> Column("device", ["phone", "tv"]).encode(["TV", "fridge", None]).tolist()
        [2, 0, 0]
    """

    name: str
    labels: Sequence[str] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", None if self.labels is None else tuple(self.labels))

    @classmethod
    def named_after(cls, heading: str, labels: Sequence[str] | None) -> Self:
        """Return the column for a table's heading, under a name that TensorFlow accepts."""
        name = re.sub(r"[^\x00-\x7f]", lambda letter: f"{ord(letter[0]):x}", heading.lower())
        name = re.sub(r"\W+", "_", name).strip("_")
        return cls(f"{name}_value" if _RESERVED.fullmatch(name) else name, labels)

    @property
    def is_time(self) -> bool:
        """Whether the column holds the events' times."""
        return self.name == TIME

    @property
    def is_automatic(self) -> bool:
        """Whether the column is read without being asked for, so that a model may ignore it."""
        return self.name in (TYPE, TIME)

    @property
    def dtype(self) -> str:
        """The type of the stored values."""
        return "float32" if self.labels is None and not self.is_time else "int32"

    @property
    def missing(self) -> float:
        """The stored value for an event that has none."""
        return np.nan if self.dtype == "float32" else 0

    def encode(self, values: Iterable[object]) -> NDArray[Any]:
        """Return values as they are stored. Labels match in any letter case."""
        texts = [respelled(str(value)).lower() for value in values]
        if self.labels is None:
            is_number = re.compile(NUMBER).fullmatch
            return np.array([text if is_number(text) else "nan" for text in texts], np.float32)
        indices = {label.lower(): index for index, label in enumerate(self.labels, 1)}
        return np.array([indices.get(text, 0) for text in texts], np.int32)

    def decode(self, values: NDArray[Any]) -> list[str]:
        """Return stored values as text, with "" for a missing one."""
        if self.labels is None:
            return ["" if np.isnan(value) else respelled(str(value)) for value in values]
        return [self.labels[index - 1] if index else "" for index in values]

    def translate(self, values: NDArray[Any], source: "Column") -> NDArray[Any]:
        """Turn the stored values of another log's column into this column's."""
        if source.labels == self.labels:
            return values
        distinct, places = np.unique(values, return_inverse=True)
        return self.encode(source.decode(distinct))[places]


Schema = tuple[Column, ...]


def entries_of(schema: Schema) -> dict[str, str]:
    """Return the names and types of the inputs that a model with these columns takes."""
    entries = {column.name: column.dtype for column in schema}
    return entries | ({REQUEST_TIME: "int32"} if TIME in entries else {})


def merged(earlier: Schema, newer: Schema) -> Schema:
    """Return the columns of both. An earlier column keeps its kind, and gains any new labels."""
    columns = {column.name: column for column in earlier}
    for column in newer:
        labels = (known := columns.setdefault(column.name, column)).labels
        if labels is not None and column.labels is not None:
            indices = zip(column.labels, known.encode(column.labels), strict=True)
            new = [label for label, index in indices if not index]
            columns[column.name] = Column(column.name, [*labels, *new])
    return tuple(columns.values())
