"""`read_events`: from a user's files or frames to an event log."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from kseqrec.catalog import Catalog
from kseqrec.data import paper_format
from kseqrec.data.cells import is_among
from kseqrec.data.columns import Misfit, find_column, matching_columns
from kseqrec.data.copies import check_copies
from kseqrec.data.event_log import EventLog, Origin
from kseqrec.data.event_tables import EventTables
from kseqrec.data.filters import Selection
from kseqrec.data.item_table import attributes_in, names_in, read_items, require_overlap
from kseqrec.data.item_vectors import add_vectors
from kseqrec.data.ordering import order_events
from kseqrec.data.ragged import offsets_of
from kseqrec.data.splits import TEST, TRAIN, VALIDATION, Split, split_as_given
from kseqrec.data.tables import Source, is_path, naming
from kseqrec.data.taxonomy import categories_in, domains_in
from kseqrec.options import ReadOptions

Sources = Source | Sequence[Source]

logger = logging.getLogger(__name__)


def read_events(
    events: Sources,
    items: Source | None = None,
    attributes: Sequence[str] | None = None,
    **options: Any,
) -> EventLog:
    """Read who took which item when. Ids stay text, and no event is left out unless asked.

    Args:
        events: A CSV, TSV, JSON lines or Parquet file; a .txt file in the papers' format, with a
            user and then that user's items on each line; a pandas or Polars frame; a
            `tf.data.Dataset` of dictionaries; or a list of those.
        items: A table with a row for each item. With the papers' format, it may also be their
            JSON object from items to attributes.
        attributes: Which columns of `items` describe an item; a cell may join several values with
            "|". By default, each column most of whose values recur.
        **options: Column names, event types, filters and more; see `ReadOptions`.

    Example:
        >>> import pandas as pd
        >>> table = pd.DataFrame({"user": "u1", "item": ["c", "b", "a"], "timestamp": [3, 2, 1]})
        >>> read_events(table).history("u1")
        ['a', 'b', 'c']
    """
    return _read({TRAIN: events}, ReadOptions(**options), items, attributes)[0]


def read_split(
    train: Sources,
    test: Sources,
    validation: Sources | None = None,
    items: Source | None = None,
    attributes: Sequence[str] | None = None,
    **options: Any,
) -> Split:
    """Read a log that is split already. Each part is read as `read_events` reads, and stays whole.

    Each validation or test event is a target, ranked from its user's events in the earlier parts
    and those before it in its own.
    """
    parts = {TRAIN: train, VALIDATION: [] if validation is None else validation, TEST: test}
    return split_as_given(*_read(parts, ReadOptions(**options), items, attributes))


def read_again(events: Sources, earlier: Mapping[str, Any], **options: Any) -> EventLog:
    """Read a newer log with the arguments of an earlier one, unless `options` override them.

    An earlier column name or format that the newer log does not have is dropped, with a message.
    """
    inherited = {name: value for name, value in earlier.items() if name not in options}
    misfits: list[Misfit] = []
    while True:
        merged = {**inherited, **options}
        table = merged.pop("items", None), merged.pop("attributes", None)
        try:
            log, _ = _read({TRAIN: events}, ReadOptions(**merged), *table, known=inherited)
            break
        except Misfit as misfit:
            misfits.append(misfit)
            if inherited.pop(misfit.option, None) is None:
                raise misfits[0] from None
    for told, names in {
        "Read as in training, with %s.": inherited,
        "Training had %s, which does not fit this log.": [misfit.option for misfit in misfits],
    }.items():
        if names:
            logger.info(told, ", ".join(f"`{name}={earlier[name]!r}`" for name in names))
    return log


def _read(
    parts: Mapping[int, Sources],
    options: ReadOptions,
    items: Source | None = None,
    attributes: Sequence[str] | None = None,
    known: Mapping[str, Any] | None = None,
) -> tuple[EventLog, NDArray[np.int8]]:
    """Return the log, and each event's part. Event types in `known` options may be absent."""
    if items is None and (attributes or options.item_columns or options.all_items):
        raise ValueError(
            "`attributes=`, `item_columns=` and `all_items=` describe an items table; add `items=`."
        )
    attributes = [attributes] if isinstance(attributes, str) else attributes
    listed = {
        part: some if isinstance(some, list | tuple) else [some] for part, some in parts.items()
    }
    sources = [source for some in listed.values() for source in some]
    tables = EventTables(sources, options)
    with tables.locating():
        kept = Selection(tables.rows, options)
        for name in {"predict", "keep_types"} - set(known or ()):
            _check_types(name, getattr(options, name), kept)
        is_taken = kept.is_of_type(options.predict) if options.predict else None

    catalog = _catalog(kept, tables, options, sources[0], items, attributes)
    item_ids = catalog.encode(kept.texts["item"].tolist())[kept.values["item"]]
    keys = [kept.values[role] for role in ("user", "time", "order") if role in kept.values]
    event_parts = np.zeros(len(item_ids), np.int8)
    if len(parts) > 1:
        table_parts = np.array([part for part, some in listed.items() for _ in some], np.int8)
        keys.insert(1, event_parts := table_parts[tables.table_numbers(kept.rows)])
    order, tied, tie_notes = order_events(keys, item_ids, catalog, options.ties, options.seed)
    with tables.locating():
        alike = [values[tied] for values in (*kept.values.values(), event_parts)]
        copy_notes = check_copies(alike, tables.table_numbers(kept.rows[tied]), len(order))

    notes = [*kept.notes, *tie_notes, *copy_notes]
    for note in notes:
        warnings.warn(note, stacklevel=3)
    removed = {"lines above the header": tables.title_lines, **kept.removed}
    origin = Origin(
        options,
        attributes=None if attributes is None else list(attributes),
        num_rows=tables.title_lines + len(tables.rows),
        removed={reason: count for reason, count in removed.items() if count or "`" in reason},
        type_counts=kept.type_counts(),
        notes=notes,
    )
    lengths = kept.counts("user")
    log = EventLog(
        catalog,
        lengths.index.to_numpy(object),
        offsets_of(lengths.to_numpy()),
        item_ids[order],
        kept.values["time"][order] if "time" in kept.values else None,
        None if is_taken is None else is_taken[order],
        origin,
    )
    log.check_lengths()
    del tables, kept
    pa.default_memory_pool().release_unused()  # Or Arrow keeps several times the size of the file.
    return log, event_parts[order] if len(parts) > 1 else event_parts


def _check_types(option: str, types: Sequence[str] | None, kept: Selection) -> None:
    for name in types or ():
        if not kept.is_of_type([name]).any():
            raise ValueError(
                f"`{option}=` names the event type {name!r}, but no event that is kept has it. "
                f"The types are {kept.texts['event'][:20].tolist()}."
            )


def _catalog(
    kept: Selection,
    tables: EventTables,
    options: ReadOptions,
    first_source: Source,
    items: Source | None,
    attributes: Sequence[str] | None,
) -> Catalog:
    known = kept.counts("item").index.tolist()
    parts: dict[str, Any] = {}
    described = []
    is_json = is_path(items) and Path(str(items)).suffix.lower() == ".json"

    def unheard_of(ids: pd.Index) -> list[str]:
        """An item whose events the filters removed does not come back through the items table."""
        named = kept.texts["item"].append(pd.Index([*(options.drop_items or ())], dtype="str"))
        return ids.difference(named).tolist() if options.all_items else []

    if is_json and paper_format.is_paper_format(first_source):
        parts["attributes"] = paper_format.read_attribute_map(Path(str(items)))
        known += unheard_of(pd.Index(list(parts["attributes"]), dtype="str"))
    elif items is not None:
        with naming(items):
            rows = read_items(items, options)
            require_overlap(rows.index, known)
            known += unheard_of(rows.index)
            described.append(rows := rows[is_among(rows.index, known)])
            parts = {"attributes": attributes_in(rows, attributes), "names": names_in(rows)}

    available = [*(column for table in described for column in table), *tables.columns]
    for role, name in options.taxonomy:
        if not matching_columns([*available, *tables.extras], role, name):
            find_column(available, role, name)  # Says that there is none.
    if len(tables.extras.columns):
        item_ids = kept.texts["item"][kept.values["item"]]
        described.append(tables.extras.iloc[kept.rows].set_axis(item_ids))
    if options.domain is not None:
        parts["domains"] = domains_in(described, options.domain, known)
    if options.hierarchy:
        parts["categories"] = categories_in(described, options.hierarchy)
    catalog, vectors = Catalog(known, **parts), options.item_vectors
    return catalog if vectors is None else add_vectors(catalog, vectors, options)
