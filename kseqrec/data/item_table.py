"""Items' attributes and names, from a table with a row for each item."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from kseqrec.data.cells import as_labels, as_text, is_among, spelled_collection
from kseqrec.data.columns import find_column, matching_columns
from kseqrec.data.delimited import NoHeader
from kseqrec.data.tables import Source, Table, open_table
from kseqrec.options import ReadOptions

logger = logging.getLogger(__name__)


def read_items(source: Source, options: ReadOptions) -> pd.DataFrame:
    """Return all rows that have an id, indexed by it."""
    try:
        table = open_items(source, options)
    except NoHeader as start:
        raise ValueError(
            f"No header names the item column; the file starts with {start}. If it has no header, "
            "name its columns in their order, as in `item_columns=['item', 'title', 'genres']`. "
            "Otherwise call the column of ids 'item'."
        ) from None
    id_column = id_column_of(table.columns, options)
    rows = table.read(table.columns)
    rows = rows.loc[:, ~rows.columns.duplicated()]
    ids = as_text(rows[id_column])
    return rows.drop(columns=id_column).set_axis(pd.Index(ids))[ids.notna().to_numpy()]


def require_overlap(ids: pd.Index, known: list[str]) -> None:
    """Refuse a table that describes none of the `known` items."""
    if not is_among(ids, known).any():
        raise ValueError(
            f"None of its items has an event: it has ids such as {ids[:3].tolist()}, and "
            f"the events have {known[:3]}. Spell the ids alike in both."
        )


def open_items(source: Source, options: ReadOptions) -> Table:
    """Open a table whose header names a column of item ids."""

    def rate_header(cells: list[str]) -> int:
        return 2 * bool(id_columns_in(cells, options))

    return open_table(source, options.encoding, rate_header, options.item_columns)


def id_columns_in(columns: list[Any], options: ReadOptions) -> list[Any]:
    """Return the columns that may hold the items' ids."""
    found = (matching_columns(columns, "item", name) for name in (options.item, None, "id"))
    return next(filter(None, found), [])


def id_column_of(columns: list[Any], options: ReadOptions) -> Any:
    """Return the one that does."""
    found = id_columns_in(columns, options)
    return found[0] if len(found) == 1 else find_column(columns, "item", options.item)


def attributes_in(table: pd.DataFrame, columns: Sequence[str] | None) -> dict[str, list[str]]:
    """Return each item's attributes. Several rows of one item add up."""
    if columns is None:
        unused = ("", *matching_columns(list(table), "name")[:1])
        values = {column: _values(table[column]) for column in table if column not in unused}
        values = {column: cells for column, cells in values.items() if _is_shared(cells)}
        logger.info("Attributes come from the columns %s; `attributes=` picks others.", [*values])
    else:
        chosen = [find_column(table.columns, "attributes", name) for name in columns]
        values = {column: _values(table[column]) for column in chosen}

    attributes = defaultdict(list)
    for column, cells in values.items():
        codes, distinct = pd.factorize(cells)
        names = [f"{column}={value}" for value in distinct]  # Shared, for a million items' sake.
        for owner, code in zip(cells.index.tolist(), codes.tolist(), strict=True):
            attributes[owner].append(names[code])
    return attributes


def names_in(table: pd.DataFrame) -> dict[Any, str]:
    """Return what the items are called, if a column says so."""
    columns = matching_columns(list(table), "name")
    return as_text(table[columns[0]]).dropna().to_dict() if columns else {}


def _values(cells: pd.Series) -> pd.Series:
    """Return one row for each value; a cell may hold a list, or values joined by "|"."""
    between = " " if str(cells.name).endswith(":token_seq") else "|"  # RecBole's lists.
    text = as_text(cells.explode()).dropna()
    if text.str.startswith("[").any():
        text = as_text(text.astype(object).map(_unspelled).explode())
    if text.str.contains(between, regex=False).any():
        text = text.str.split(between, regex=False).explode()
    return as_labels(text).dropna()


def _unspelled(text: str) -> Any:
    return values if isinstance(values := spelled_collection(text), list) else text


def _is_shared(values: pd.Series) -> bool:
    """Tell a category from a description or a link: most of its values recur in other items."""
    per_item = values.rename("value").rename_axis("item").reset_index().drop_duplicates()
    return bool(per_item["value"].duplicated(keep=False).mean() >= 0.5)
