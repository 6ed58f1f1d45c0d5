"""The cells of a column as text, and the error that points at one."""

import ast
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_BETWEEN_QUOTES = re.compile(r"""(['"])\s+(['"])""")  # NumPy prints a list without commas.


class BadCell(ValueError):
    """A cell that cannot be used. Whoever knows the table puts its file and line in front."""

    def __init__(self, row: Any, column: Any, problem: str) -> None:
        super().__init__(problem)
        self.row, self.column = row, column


def refuse(bad_cells: pd.Series, problem: str) -> None:
    """Raise for the first of these cells, if there are any."""
    if len(bad_cells):
        raise BadCell(bad_cells.index[0], bad_cells.name, f"{str(bad_cells.iloc[0])!r} {problem}")


def as_text(cells: pd.Series) -> pd.Series:
    """Return cells as trimmed text, and empty ones as missing."""
    if pd.api.types.is_float_dtype(cells):
        cells = cells.convert_dtypes()  # One gap makes pandas hold the id 7 as 7.0.
    text = cells.astype("str").str.strip()
    return text.mask(is_empty) if (is_empty := text == "").any() else text


def as_labels(cells: pd.Series) -> pd.Series:
    """Return cells as text. Spellings that differ in case or spacing become the commonest one."""
    text = as_text(cells)
    spellings = text.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    usual = spellings.to_series().groupby(label_keys(spellings)).transform("first")
    return text.map(usual).astype("str")


def label_keys(labels: pd.Index) -> pd.Index:
    """Return what is left of labels without their letter case and spacing."""
    return labels.str.normalize("NFKC").str.casefold().str.split().str.join(" ")


def as_codes(cells: pd.Series) -> tuple[NDArray[np.int32], pd.Index]:
    """Return each cell's place among the sorted, distinct texts (-1 if empty), and those."""
    if cells.dtype == object and pd.api.types.infer_dtype(cells).startswith("mixed"):
        is_nested = cells.map(pd.api.types.is_list_like)
        refuse(cells[is_nested], "is not one value. Give each event a row, with plain ids.")
    numbers = as_plain_integers(cells)  # They hash three times as fast as their text.
    codes: NDArray[Any]
    if numbers is not None and numbers.max() < len(numbers):  # Running numbers need no hashing.
        is_used = np.zeros(len(numbers), bool)
        is_used[numbers] = True
        codes = (np.cumsum(is_used[: numbers.max() + 1], dtype=np.int32) - 1).take(numbers)
        distinct: Any = np.flatnonzero(is_used)
    else:
        codes, distinct = pd.factorize(cells if numbers is None else numbers)
    # Only the distinct values are trimmed and sorted, which is far less work.
    places, texts = pd.factorize(as_text(pd.Series(distinct)), sort=True)
    return np.append(places, -1).astype(np.int32)[codes], texts


def as_plain_integers(cells: pd.Series) -> pd.Series | None:
    """Return text as integers if those spell it back exactly, as they do 7 but not 007 or +7."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return None
    text = pa.array(cells)
    if text.null_count or not pc.all(pc.ascii_is_decimal(text)).as_py():
        return None
    if pc.any(pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 1))).as_py():
        return None
    with suppress(pa.ArrowInvalid):  # Beyond 64 bits.
        numbers = text.cast(pa.int64()).to_numpy()
        return pd.Series(numbers, cells.index, name=cells.name, copy=False)
    return None


def is_among(ids: pd.Index, others: list[str]) -> NDArray[np.bool_]:
    """Return `ids.isin(others)`, without converting the others one by one."""
    found = pc.is_in(pa.array(ids, pa.large_string()), pa.array(others, pa.large_string()))
    return np.asarray(found, bool)


def spelled_collection(text: str) -> Any:
    """Return the list or mapping that a cell spells out, if it does."""
    if text.startswith(("[", "{", "(")):
        with suppress(ValueError, SyntaxError, TypeError):
            value = ast.literal_eval(_BETWEEN_QUOTES.sub(r"\1, \2", text))
            return value if pd.api.types.is_list_like(value) else None
    return None
