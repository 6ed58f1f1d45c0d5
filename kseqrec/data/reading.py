"""`read_events`: from a user's files or DataFrames to an event log."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kseqrec.catalog import Catalog
from kseqrec.data import paper_format
from kseqrec.data.event_log import EventLog
from kseqrec.data.item_table import attributes_in, names_in, read_items
from kseqrec.data.ordering import order_events
from kseqrec.data.ragged import offsets_of
from kseqrec.data.tables import Source, as_text, find_column, naming, read_table
from kseqrec.data.taxonomy import categories_in, domains_in
from kseqrec.data.times import parse_times


def read_events(
    events: Source,
    items: Source | None = None,
    attributes: Sequence[str] | None = None,
    *,
    domain: str | None = None,
    hierarchy: Sequence[str] | None = None,
    user: str | None = None,
    item: str | None = None,
    time: str | None = None,
    time_format: str | None = None,
    seed: int = 0,
) -> EventLog:
    """Read who took which item when. No event is left out, and ids are kept as text.

    Args:
        events: A DataFrame; a CSV, TSV, JSON lines or Parquet file; or a .txt file in the papers'
            format, with a user and then that user's items on each line.
        items: A table with a row for each item. With the papers' format, it may also be their
            JSON object from items to attributes.
        attributes: Which columns of `items` describe an item; a cell may join several values with
            "|". By default, each column most of whose values recur.
        domain: The column, of `items` or else of `events`, that names an item's shop or service.
        hierarchy: The columns, likewise, of an item's categories, coarsest first. A lone column
            may hold whole paths: lists, or names joined by ">" or "|".
        user: The user column, if its name is not a usual one.
        item: The item column of both tables, likewise.
        time: The time column, likewise. Any number that grows with time will do.
        time_format: A `strptime` format, for dates that could be read in two ways.
        seed: For shuffling events of one time, where the file has sorted them by item id.

    Example:
        >>> table = pd.DataFrame({"user": "u1", "item": ["c", "b", "a"], "timestamp": [3, 2, 1]})
        >>> read_events(table).history("u1")
        ['a', 'b', 'c']
    """
    if isinstance(attributes, str):
        attributes = [attributes]
    if isinstance(hierarchy, str):
        hierarchy = [hierarchy]
    if attributes and items is None:
        raise ValueError("`attributes` names columns of the items table; pass that as `items=`.")

    def catalog_of(known: list[str], *tables: pd.DataFrame) -> Catalog:
        parts: dict[str, Any] = {}
        is_json = isinstance(items, str | Path) and Path(items).suffix.lower() == ".json"
        if is_json and paper_format.is_paper_format(events):
            parts["attributes"] = paper_format.read_attribute_map(Path(str(items)))
        elif items is not None:
            with naming(items):
                rows = read_items(items, known, item)
                parts = {"attributes": attributes_in(rows, attributes), "names": names_in(rows)}
            tables = (rows, *tables)
        if domain is not None:
            parts["domains"] = domains_in(tables, domain, known)
        if hierarchy:
            parts["categories"] = categories_in(tables, hierarchy)
        return Catalog(known, **parts)

    if paper_format.is_paper_format(events):
        histories = paper_format.read_histories(Path(events))
        known = sorted({item_id for history in histories.values() for item_id in history})
        return EventLog.from_histories(histories, catalog_of(known))

    with naming(events):
        table = read_table(events, item)
        user_cells, item_cells, time_cells = (
            table[find_column(table.columns, role, name)]
            for role, name in (("user", user), ("item", item), ("time", time))
        )
        if table.empty:
            raise ValueError("There are no events below the header.")
        user_numbers, users = pd.factorize(_filled(as_text(user_cells)), sort=True)
        item_ids = _filled(as_text(item_cells))
        item_numbers, distinct_items = pd.factorize(item_ids)
        times = parse_times(_filled(time_cells), time_format)

    catalog = catalog_of(distinct_items.tolist(), table.set_axis(pd.Index(item_ids)))
    indices = catalog.encode(distinct_items)[item_numbers]
    order = order_events(user_numbers, times, indices, catalog, seed)
    offsets = offsets_of(np.bincount(user_numbers))
    return EventLog(catalog, users.to_numpy(object), offsets, indices[order], times[order])


def _filled(cells: pd.Series) -> pd.Series:
    if len(gaps := cells.index[cells.isna()]):
        raise ValueError(
            f"Column {cells.name!r} is empty in {len(gaps):,} of {len(cells):,} rows, first in "
            f"data row {gaps[0]}. Fill those rows in or remove them."
        )
    return cells
