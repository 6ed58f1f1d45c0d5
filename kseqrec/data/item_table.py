"""Items' attributes and names, from a table with a row for each item."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from kseqrec.data.tables import (
    Source,
    as_labels,
    as_text,
    find_column,
    matching_columns,
    read_table,
)

logger = logging.getLogger(__name__)


def read_items(source: Source, known: list[str], item: str | None) -> pd.DataFrame:
    """Return the rows of the `known` items, indexed by id."""
    table = read_table(source, item)
    id_column = find_column(table.columns, "item", item)
    ids = as_text(table[id_column])
    table = table.drop(columns=id_column).set_axis(pd.Index(ids))[ids.isin(known).to_numpy()]
    if not len(table):
        raise ValueError(
            f"None of its items has an event: it has ids such as {ids.head(3).tolist()}, and "
            f"the events have {known[:3]}. Spell the ids alike in both."
        )
    return table


def attributes_in(table: pd.DataFrame, columns: Sequence[str] | None) -> dict[str, list[str]]:
    """Return each item's attributes. Several rows of one item add up."""
    if columns is None:
        unused = ("", *matching_columns(list(table), "name")[:1])
        values = {column: _values(table[column]) for column in table if column not in unused}
        values = {column: cells for column, cells in values.items() if _is_shared(cells)}
        logger.info("Attribute columns: %s", list(values))
    else:
        chosen = [find_column(table.columns, "attributes", name) for name in columns]
        values = {column: _values(table[column]) for column in chosen}

    attributes = defaultdict(list)
    for column, cells in values.items():
        for owner, value in cells.items():
            attributes[str(owner)].append(f"{column}={value}")
    return attributes


def names_in(table: pd.DataFrame) -> dict[Any, str]:
    """Return what the items are called, if a column says so."""
    columns = matching_columns(list(table), "name")
    return as_text(table[columns[0]]).dropna().to_dict() if columns else {}


def _values(cells: pd.Series) -> pd.Series:
    """Return one row for each value; a cell may hold a list, or values joined by "|"."""
    return as_labels(as_text(cells.explode()).str.split("|").explode()).dropna()


def _is_shared(values: pd.Series) -> bool:
    """Tell a category from a description or a link: most of its values recur in other items."""
    per_item = values.rename("value").rename_axis("item").reset_index().drop_duplicates()
    return bool(per_item["value"].duplicated(keep=False).mean() >= 0.5)
