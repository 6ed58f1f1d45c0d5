"""Items' domains and category paths, from columns of the items or of the events.

Every table here is indexed by item id, and may have many rows for an item.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from kseqrec.catalog import NO_DOMAIN
from kseqrec.data.tables import as_labels, find_column, matching_columns

Tables = Sequence[pd.DataFrame]


def domains_in(tables: Tables, column: str, items: list[str]) -> dict[Any, str]:
    """Return each item's domain."""
    labels = _by_frequency(_column(tables, "domain", column))
    if len(torn := labels.index[labels.index.duplicated()].unique()):
        raise ValueError(
            f"An item belongs to one domain, but column {column!r} puts {len(torn):,} in several: "
            f"{torn[0]!r} is in {sorted(labels[torn[0]])}. If those are different items, start "
            "each id with its domain; otherwise give each item one domain in an items table."
        )
    if len(lacking := pd.Index(items).difference(labels.index)):
        warnings.warn(
            f"Column {column!r} gives no domain for {len(lacking):,} items, such as "
            f"{lacking[0]!r}. They form the domain {NO_DOMAIN!r}.",
            stacklevel=4,
        )
    return labels.to_dict()


def categories_in(tables: Tables, columns: Sequence[str]) -> dict[Any, list[str]]:
    """Return each item's path. Each column is one level; a lone column may hold whole paths."""
    levels = []
    for column in columns:
        labels = _by_frequency(_column(tables, "hierarchy", column))
        is_rarer = labels.index.duplicated()
        if len(torn := labels.index[is_rarer].unique()):
            warnings.warn(
                f"Column {column!r} differs between the rows of {len(torn):,} items, such as "
                f"{torn[0]!r}. Each takes its commonest value.",
                stacklevel=4,
            )
        levels.append(labels[~is_rarer])
    if len(levels) == 1:
        names = as_labels(levels[0].str.split(r"[|>]").explode())
    else:
        names = pd.concat(levels, axis=1, ignore_index=True).melt(ignore_index=False)["value"]
    paths: dict[Any, list[str]] = {}
    for item, name in names.fillna("").items():
        paths.setdefault(item, []).append(name)
    return paths


def _column(tables: Tables, role: str, name: str) -> pd.Series:
    """Return the filled cells of the first table that has the column. A list is joined by "|"."""
    for table in tables:
        if matching_columns(list(table), role, name):
            cells = table[find_column(table.columns, role, name)]
            if pd.api.types.is_object_dtype(cells):
                cells = cells.map(_joined)
            if (labels := as_labels(cells).dropna()).empty:
                raise ValueError(f"Column {name!r} is empty. Name another with `{role}=`.")
            return labels
    columns = [column for table in tables for column in table]
    raise ValueError(f"There is no column {name!r} for `{role}=`. The columns are {columns}.")


def _joined(cell: Any) -> Any:
    if not pd.api.types.is_list_like(cell):
        return cell
    return "|".join("" if pd.isna(name) else str(name) for name in cell)


def _by_frequency(labels: pd.Series) -> pd.Series:
    """Return each item's distinct labels, its commonest first."""
    pairs = pd.DataFrame({"item": labels.index, "label": labels.array})
    counts = pairs.groupby(["item", "label"]).size().sort_values(ascending=False, kind="stable")
    return counts.reset_index("label")["label"]
