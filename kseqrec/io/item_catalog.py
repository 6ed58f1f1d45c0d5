"""The catalogue of a log, from its events and from what the user's tables say about the items."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from kseqrec.catalog import Catalog
from kseqrec.io import paper_format
from kseqrec.io.cells import as_text
from kseqrec.io.columns import find_column, matching_columns
from kseqrec.io.event_tables import EventTables
from kseqrec.io.filters import Selection
from kseqrec.io.item_table import attributes_in, require_overlap, tables_by_id
from kseqrec.io.item_vectors import add_vectors
from kseqrec.io.sources import Source, expand, naming
from kseqrec.io.taxonomy import categories_in, domains_in
from kseqrec.options import ReadOptions


def read_catalog(
    kept: Selection,
    tables: EventTables,
    options: ReadOptions,
    items: Source | None,
    attributes: Sequence[str] | None,
    features: Sequence[str],
) -> tuple[Catalog, dict[str, str], bool]:
    """Return the catalogue, the use of each column of the items table, and if it has all rows."""
    known, rows, uses = kept.counts("item").index, pd.DataFrame(), {}
    parts: dict[str, Any] = {}
    if tables.is_paper_format and str(items).lower().endswith(".json"):
        parts["attributes"] = paper_format.read_attribute_map(next(expand(items)))
        rows = pd.DataFrame(index=pd.Index(list(parts["attributes"]), dtype="str"))
    elif items is not None:
        found = list(tables_by_id(items, options, options.item_columns))
        rows = pd.concat([own.set_axis(pd.Index(ids)) for _, ids, own in found])
        with naming(found[0][0].name):
            require_overlap(rows.index, known)
    if options.all_items:
        # Only the item filters apply to items that join through the items table.
        unwanted = pd.Index([*kept.rare_items, *(options.drop_items or ())], dtype="str")
        known = known.union(rows.index.difference(unwanted))
    rows = rows[is_kept := known.get_indexer(rows.index) >= 0]
    for name in features:
        find_column([*rows, *tables.columns], "features", name)  # Raises if neither table has it.
    if items is not None and not parts:
        with naming(found[0][0].name):
            numbers = [find_column(rows, "features", name) for name in features]
            texts = [find_column(rows, "text", name) for name in options.text or ()]
            parts["attributes"], columns = attributes_in(rows, attributes, numbers)
        uses = dict.fromkeys(rows, "") | dict.fromkeys(columns, "attributes")
        if texts:
            cells = pd.concat([as_text(rows[column].explode()) for column in texts]).dropna()
            parts["texts"] = cells.groupby(level=0).agg(" ".join).to_dict()
            uses |= dict.fromkeys(texts, "text")
        for column in matching_columns(list(rows), "name")[:1]:
            parts["names"], uses[column] = as_text(rows[column]).dropna().to_dict(), "name"

    in_events = {f"={name}": name for _, name in options.taxonomy if f"={name}" in tables.rows}
    for role, name in options.taxonomy:
        if matching_columns(list(rows), role, name):
            uses[find_column(rows, role, name)] = role
        elif name not in in_events.values():
            find_column([*rows, *tables.columns], role, name)  # Raises: it is missing.
    described = [rows]
    if in_events:
        of_events = tables.rows[list(in_events)].rename(columns=in_events).iloc[kept.rows]
        described.append(of_events.set_axis(kept.texts["item"][kept.values["item"]]))
    if options.domain is not None:
        parts["domains"] = domains_in(described, options.domain, known.tolist())
    if options.hierarchy:
        parts["categories"] = categories_in(described, options.hierarchy)
    catalog, vectors = Catalog(known.tolist(), **parts), options.item_vectors
    catalog = catalog if vectors is None else add_vectors(catalog, vectors, options)
    by_name = {str(column): use for column, use in uses.items() if column != ""}
    return catalog, by_name, items is not None and bool(is_kept.all())
