"""A catalogue's attributes and names, from a table with a row for each item."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence

import pandas as pd

from kseqrec.catalog import Catalog
from kseqrec.data.tables import Source, as_text, find_column, matching_columns, naming, read_table

logger = logging.getLogger(__name__)


def read_catalog(
    item_ids: Iterable[str], source: Source, attributes: Sequence[str] | None, item: str | None
) -> Catalog:
    """Return the catalogue of `item_ids`. Several rows of one item add up."""
    known = list(item_ids)
    with naming(source):
        table = read_table(source, item)
        columns = list(table.columns)
        id_column = find_column(columns, "item", item)
        ids = as_text(table[id_column])
        table = table.set_axis(pd.Index(ids))[ids.isin(known).to_numpy()]
        if table.empty:
            raise ValueError(
                f"None of its items has an event: it has ids such as {ids.head(3).tolist()}, and "
                f"the events have {known[:3]}. Spell the ids alike in both."
            )
        name_columns = matching_columns(columns, "name")[:1]
        if attributes is None:
            others = [c for c in columns if c not in (id_column, *name_columns, "")]
            chosen = [column for column in others if _is_shared(_values(table[column]))]
            logger.info("Attribute columns: %s", chosen)
        else:
            chosen = [find_column(columns, "attributes", name) for name in attributes]

    attributes_by_item = defaultdict(list)
    for column in chosen:
        for owner, value in _values(table[column]).items():
            attributes_by_item[str(owner)].append(f"{column}={value}")
    names = as_text(table[name_columns[0]]).dropna().to_dict() if name_columns else {}
    return Catalog(known, attributes_by_item, names)


def _values(cells: pd.Series) -> pd.Series:
    """Return one row for each value; a cell may hold a list, or values joined by "|"."""
    return as_text(as_text(cells.explode()).str.split("|").explode()).dropna()


def _is_shared(values: pd.Series) -> bool:
    """Tell a category from a description or a link: most of its values recur in other items."""
    per_item = values.rename("value").rename_axis("item").reset_index().drop_duplicates()
    return bool(per_item["value"].duplicated(keep=False).mean() >= 0.5)
