"""The event types, and the extra columns that `features=` names."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kseqrec import limits
from kseqrec.io.cells import as_labels, as_numbers
from kseqrec.schema import TYPE, Column

_FEW_VALUES = 32  # Numbers with no more distinct values, such as ratings, are treated as labels.


def as_item_labels(cells: pd.Series) -> pd.Series:
    """Return an items table's column as labels. Numbers of many values become their deciles."""
    labels = as_labels(cells).dropna()
    numbers = as_numbers(labels).dropna()
    if numbers.nunique() <= _FEW_VALUES or len(numbers) < 0.9 * len(labels):
        return labels
    return numbers.rank(pct=True).map(lambda share: f"decile {math.ceil(10 * share)}")


def read_types(texts: pd.Index, codes: NDArray[Any]) -> tuple[Column, NDArray[Any]]:
    """Return the column of event types, the commonest first, and the events' stored values."""
    labels = as_labels(pd.Series(texts))
    counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(texts))).groupby(labels).sum()
    commonest = counts[counts > 0].sort_values(ascending=False, kind="stable")
    column = Column(TYPE, commonest.index[: limits.LABELS.most].tolist())
    return column, np.append(column.encode(labels), np.int32(0))[codes]


def read_feature(table: pd.DataFrame, name: str, rows: NDArray[Any]) -> tuple[Column, NDArray[Any]]:
    """Return a column of the schema, and the stored values of these rows."""
    codes, labels = pd.factorize(as_labels(table[f"={name}"].iloc[rows]), sort=True)
    numbers = as_numbers(pd.Series(labels))
    if len(labels) > _FEW_VALUES and np.isfinite(numbers).all():
        return Column.named_after(name, None), np.append(numbers, np.nan).astype(np.float32)[codes]
    limits.LABELS.check(len(labels), f"The column {name!r}")
    return Column.named_after(name, labels.tolist()), (codes + 1).astype(np.int32)
