"""Items' attributes and names, from a table with a row for each item."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pandas as pd

from kseqrec.io.cells import BadCell, as_id_column, as_labels, as_text, with_lists
from kseqrec.io.columns import find_column, matching_columns
from kseqrec.io.features import as_item_labels
from kseqrec.io.sources import Source, expand, naming
from kseqrec.io.tables import Table, open_tables
from kseqrec.io.times import is_date
from kseqrec.options import ReadOptions

_FLAG = r"(?i)true|false|yes|no|[tfyn]"
_NUMBER = (
    r"(?i)\W*(usd|eur|gbp|chf)?\W*\d[\d.,' ]*(e[+-]?\d+)?\W*([km]\+?|usd|eur|gbp|chf|out of.*)?"
)
_CODE_COLUMN = r"(?i)(\W|_|(?-i:(?=[A-Z])))(id|code)s?(:\w+)?$"


def id_columns_in(columns: list[Any], role: str, options: ReadOptions) -> list[Any]:
    """Return the columns that may hold the ids of the items, or of the users."""
    # In a table of users with other columns, `id` may just be a row number.
    names = (getattr(options, role), None, "id")[: 2 if role == "user" and len(columns) > 1 else 3]
    found = (matching_columns(columns, role, name) for name in names)
    return next(filter(None, found), [])


def tables_by_id(
    source: Source, options: ReadOptions, names: Sequence[str] | None, role: str = "item"
) -> Iterator[tuple[Table, pd.Series, pd.DataFrame]]:
    """Yield each table, its ids, and the other columns of the rows that have an id."""
    for one in expand(source):
        for table in open_tables(one, options, partial(_rate_header, role, options), names):
            with locating(table):
                rows = table.read()
                found = id_columns_in(list(rows), role, options)
                column = (
                    found[0] if len(found) == 1 else find_column(rows, role, getattr(options, role))
                )
                rows = rows.loc[:, ~rows.columns.duplicated()]
                ids = as_id_column(rows.pop(column)).dropna()
            yield table, ids, rows.loc[ids.index]


@contextmanager
def locating(table: Table) -> Iterator[None]:
    """Start an error's message with the table's name, and with any cell's line and column."""
    with naming(table.name):
        try:
            yield
        except BadCell as error:
            raise ValueError(
                f"{table.unit} {error.row}, column {error.column!r}: {error}"
            ) from None


def require_overlap(ids: pd.Index, known: pd.Index) -> None:
    """Refuse a table that describes none of the `known` items."""
    if ids.intersection(known).empty:
        raise ValueError(
            f"None of its items has an event: it has ids such as {ids[:3].tolist()}, and "
            f"the events have {known[:3].tolist()}. Spell the ids alike in both."
        )


def attributes_in(
    table: pd.DataFrame, columns: Sequence[str] | None, features: Sequence[Any] = ()
) -> tuple[dict[str, list[str]], list[Any]]:
    """Return each item's attributes, merged over its rows, and the columns that gave them."""
    if columns is None:
        unused = ("", *matching_columns(list(table), "name")[:1])
        values = {column: _values(table[column]) for column in table if column not in unused}
        values = {name: cells for name, cells in values.items() if _are_labels(cells, table[name])}
    else:
        chosen = [
            column
            for name in columns
            for column in [c for c in table if str(c).startswith(f"{name}.")]
            or [find_column(table.columns, "attributes", name)]
        ]
        values = {column: _values(table[column]) for column in chosen}
    values |= {column: as_item_labels(table[column]) for column in features}

    attributes = defaultdict(list)
    for column, cells in values.items():
        codes, distinct = pd.factorize(cells)
        names = [f"{column}={value}" for value in distinct]  # Shared strings save memory.
        for item, code in zip(cells.index.tolist(), codes.tolist(), strict=True):
            attributes[item].append(names[code])
    return attributes, list(values)


def _rate_header(role: str, options: ReadOptions, cells: list[str]) -> int:
    """Score a header, so that a workbook's sheet of items beats its sheet of events."""
    return bool(id_columns_in(cells, role, options) or matching_columns(cells, role, "id")) * (
        2 + (not matching_columns(cells, "user"))
    )


def _values(cells: pd.Series) -> pd.Series:
    """Return one row for each value; a cell may hold a list, or values joined by "|"."""
    between = " " if str(cells.name).endswith(":token_seq") else "|"  # RecBole's lists.
    text = as_text(with_lists(as_text(cells.explode()).dropna()).explode())
    if text.str.contains(between, regex=False).any():
        text = text.str.split(between, regex=False).explode()
    return as_labels(text).dropna()


def _are_labels(values: pd.Series, cells: pd.Series) -> bool:
    """Return whether a column holds categories, not descriptions, links, numbers, dates or flags.

    The last three are often computed from the log, and would leak its future into training.
    """
    pairs = values.rename("value").rename_axis("item").reset_index().drop_duplicates()
    if not pairs["value"].duplicated(keep=False).mean() >= 0.5:
        return False
    if len(values) > len(cells) or re.search(_CODE_COLUMN, str(cells.name)):
        return True  # Several tags to an item, or a category's number.
    is_mark = values.nunique() == 1 and len(values) < len(cells)  # Such as "x", or else nothing.
    is_measure = values.str.fullmatch(_NUMBER) | is_date(values)
    return not (is_mark or values.str.fullmatch(_FLAG).all() or is_measure.mean() > 0.5)
