"""`read_events`: from a user's files or data frames to an event log."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kseqrec.data.copies import copies_across
from kseqrec.data.event_log import EventLog, Origin, are_visits_common
from kseqrec.data.sorting import count_earlier
from kseqrec.data.splits import TEST, TRAIN, VALIDATION, Split, split_as_given
from kseqrec.histories import Histories
from kseqrec.ids import names_a_file
from kseqrec.io.columns import OptionMismatch
from kseqrec.io.event_tables import EventTables
from kseqrec.io.features import read_feature, read_types
from kseqrec.io.filters import Selection
from kseqrec.io.id_lists import ids_in
from kseqrec.io.item_catalog import read_catalog
from kseqrec.io.ordering import join_baskets, order_events
from kseqrec.io.sources import Source, expand
from kseqrec.options import ReadOptions
from kseqrec.schema import TIME, Column

_FEW_TARGETS = 0.1  # As a share of the events that could be predicted if all had an order.

logger = logging.getLogger(__name__)


def read_events(
    events: Source,
    items: Source | None = None,
    attributes: Sequence[str] | None = None,
    **options: Any,
) -> EventLog:
    """Read a log of which user interacted with which item, and when.

    Ids stay text, and no event is left out unless an option asks for that.

    Args:
        events: A CSV, Parquet, JSON or Excel file; a folder, glob, archive or URL of such files; a
            pandas or Polars frame; a `tf.data.Dataset` of dictionaries; or a list of those.
        items: A table with a row for each item.
        attributes: The columns of `items` that describe an item. By default, these are the columns
            of labels whose values recur.
        **options: Column names, event types, filters and more; see `ReadOptions`.

    Returns:
        An `EventLog` with each user's history, oldest event first.

    Examples:
        >>> import pandas as pd
        >>> table = pd.DataFrame({"user": "u1", "item": ["c", "b", "a"], "timestamp": [3, 2, 1]})
        >>> read_events(table).history("u1")
        ['a', 'b', 'c']
    """
    return _read_parts({TRAIN: events}, {"items": items, "attributes": attributes, **options})[0]


def read_split(
    train: Source,
    test: Source,
    validation: Source | None = None,
    items: Source | None = None,
    attributes: Sequence[str] | None = None,
    **options: Any,
) -> Split:
    """Read a log that is already split into training, validation and test events.

    Each validation or test event is a target, which is predicted from its user's earlier events.

    Args:
        train: The training events, in any form that `read_events` takes.
        test: The test events.
        validation: The validation events, if there are any.
        items: A table with a row for each item.
        attributes: The columns of `items` that describe an item; the default is as in
            `read_events`.
        **options: Column names, event types, filters and more; see `ReadOptions`.

    Returns:
        A `Split` in which every event stays in the part that it came from.

    Examples:
        >>> import pandas as pd
        >>> table = pd.DataFrame({"user": "u1", "item": ["a", "b", "c"], "timestamp": [1, 2, 3]})
        >>> read_split(table[:2], table[2:]).test.targets
        ['c']
    """
    given = {"items": items, "attributes": attributes, **options}
    return read_split_again(train, validation, test, given, {})


def read_split_again(
    train: Source,
    validation: Source | None,
    test: Source,
    given: Mapping[str, Any],
    earlier: Mapping[str, Any],
) -> Split:
    """Read a log that is already split, reusing earlier options as `read_again` does."""
    parts = {TRAIN: train, VALIDATION: [] if validation is None else validation, TEST: test}
    return split_as_given(*_read_parts(parts, given, earlier))


def read_again(events: Source, earlier: Mapping[str, Any], **options: Any) -> EventLog:
    """Read a newer log in the way that an earlier one was read.

    A column name or format that does not fit the newer log is dropped, with a message. A filter is
    never dropped, and users that were dropped before stay dropped.

    Args:
        events: The newer log, in any form that `read_events` takes.
        earlier: The earlier log's arguments, such as a model's `record.read_options`.
        **options: Arguments that take the place of the earlier ones.

    Returns:
        An `EventLog`.

    Examples:
        >>> import pandas as pd
        >>> table = pd.DataFrame({"who": ["u1", "u2"], "item": "a", "timestamp": 1})
        >>> read_again(table, {"user": "who", "drop_users": ["u2"]}).users.tolist()
        ['u1']
    """
    return _read_parts({TRAIN: events}, options, earlier)[0]


def _read_parts(
    parts: Mapping[int, Source], given: Mapping[str, Any], earlier: Mapping[str, Any] | None = None
) -> tuple[EventLog, NDArray[np.int8]]:
    """Return the log and each event's part. `given` options override `earlier` ones."""
    inherited = {name: value for name, value in (earlier or {}).items() if name not in given}
    dropped_users, mismatches = (earlier or {}).get("drop_users", []), []
    if inherited:  # A pipe can be read only once.
        parts = {part: list(expand(source)) for part, source in parts.items()}
    while True:
        try:
            result = _read(parts, {**inherited, **given}, inherited, dropped_users)
            break
        except OptionMismatch as mismatch:
            mismatches.append(mismatch)
            is_layout = mismatch.option in ReadOptions.names("layout")
            if not is_layout or inherited.pop(mismatch.option, None) is None:
                raise mismatches[0] from None
    shown = {n: "" if n.startswith("drop_") else repr(v) for n, v in (earlier or {}).items()}
    for message, names in {
        "Read as in training, with %s.": list(inherited),
        "Training had %s, which does not fit this log.": [one.option for one in mismatches],
    }.items():
        if names:
            logger.info(message, ", ".join(f"`{name}={shown[name]}`" for name in names))
    return result


def _read(
    parts: Mapping[int, Source],
    arguments: dict[str, Any],
    inherited: Mapping[str, Any],
    dropped_users: list[str],
) -> tuple[EventLog, NDArray[np.int8]]:
    items, attributes = arguments.pop("items", None), arguments.pop("attributes", None)
    attributes = [attributes] if isinstance(attributes, str) else attributes
    options = _with_id_lists(ReadOptions(**arguments), dropped_users)
    if items is None and (attributes or options.text or options.item_columns or options.all_items):
        raise ValueError(
            "`attributes=`, `text=`, `item_columns=` and `all_items=` describe an items table; "
            "add `items=`."
        )
    tables = EventTables(parts, options)
    with tables.locating():
        kept = Selection(tables, options, [*dropped_users, *inherited.get("drop_items", ())])
        for option in {"predict", "keep_types"} - set(inherited):
            _check_types(option, getattr(options, option), kept)
        is_positive = kept.is_of_type(options.predict) if options.predict else None

    of_events = [name for name in options.features or () if f"={name}" in tables.rows]
    of_items = [name for name in options.features or () if name not in of_events]
    if "features" in inherited and items is None:  # A request may lack any of them.
        of_items = []
    catalog, item_columns, is_whole = read_catalog(
        kept, tables, options, items, attributes, of_items
    )
    with tables.locating():
        features = dict(read_feature(tables.rows, name, kept.rows) for name in of_events)
    if len({column.name for column in features}) < len(of_events):
        raise ValueError(f"`features={options.features}` has two of the same name. Rename one.")
    if "event" in kept.values:
        features |= dict([read_types(kept.texts["event"], kept.values["event"])])
    tables.rows = tables.rows[[]]  # Their text is most of the memory, and is no longer needed.
    pa.default_memory_pool().release_unused()
    item_ids = catalog.encode(kept.texts["item"].tolist())[kept.values["item"]]
    event_parts = np.zeros(len(item_ids), np.int8)
    if len(parts) > 1:
        event_parts = np.array(tables.parts, np.int8)[tables.table_numbers(kept.rows)]
    has_baskets = join_baskets(kept, is_named=options.basket is not None)
    moments = [kept.values[role] for role in ("time", "order", "basket") if role in kept.values]
    contents = [item_ids, *features.values()]
    if is_positive is not None:
        contents.insert(1, is_positive)
    order, tied, follows = order_events(
        kept.values["user"], event_parts if len(parts) > 1 else None, moments, contents, options
    )
    alike = [values[tied] for values in (*kept.values.values(), event_parts)]
    with tables.locating():
        _refuse_overlap(alike, tables.table_numbers(kept.rows[tied]), len(order))
    if options.finds_visits:  # A visit is a set, so it has an item once, whatever the types.
        alike = [np.cumsum(~follows)[follows | np.append(follows[1:], False)], item_ids[tied]]
        alike += [] if is_positive is None else [is_positive[tied]]
    if len(copies := tied[count_earlier(*alike) > 0]):
        # As targets they would teach a model to echo the last item, and inflate its metrics.
        is_positive = np.ones(len(order), bool) if is_positive is None else is_positive
        is_positive[copies] = False
    num_joined = int(follows.sum()) - len(copies) if options.finds_visits else 0
    has_dates = "time" in kept.values and kept.values["time"].dtype.kind == "M"
    schema = (*features, *[Column(TIME)] * has_dates)
    catalog = catalog.with_schema(schema, are_visits_common(num_joined, len(order)))
    lengths = kept.counts("user")
    num_later_visits = len(order) - int(follows.sum()) - len(lengths)

    removed = {"lines above the header": tables.title_lines, **kept.removed}
    origin = Origin(
        options,
        attributes=None if attributes is None else list(attributes),
        num_rows=tables.title_lines + len(tables.rows),
        removed={reason: count for reason, count in removed.items() if count or "`" in reason},
        type_counts=kept.type_counts(),
        columns={"events": tables.uses(), "items": item_columns},
        copies=len(copies),
        notes=[],
        has_whole_table=is_whole,
        lacks_order=options.ties == "auto"
        and not has_baskets
        and num_later_visits < _FEW_TARGETS * (num_later_visits + num_joined),
    )
    columns = {"item_ids": item_ids, "times": kept.values.get("time"), "is_positive": is_positive}
    columns |= {column.name: values for column, values in features.items()}
    rows = Histories({name: own for name, own in columns.items() if own is not None}, None)
    log = EventLog(
        catalog, lengths.index.to_numpy(object), rows.take(order, lengths.to_numpy()), origin
    )
    if options.finds_visits and follows.any():
        log = log.with_columns(visit_ids=np.cumsum(~follows, dtype=np.int32))
    log.check_lengths()
    return log, event_parts[order] if len(parts) > 1 else event_parts


def _with_id_lists(options: ReadOptions, dropped_users: list[str]) -> ReadOptions:
    """Return the options with plain lists of ids to drop, read from any files."""
    lists: dict[str, Any] = {}
    for role, earlier in (("user", dropped_users), ("item", [])):
        value = getattr(options, name := f"drop_{role}s")
        value = [value] if isinstance(value, str) and not names_a_file(value) else value
        lists[name] = list(dict.fromkeys([*earlier, *ids_in(value, name, options, role)])) or None
    return replace(options, **lists)


def _check_types(option: str, types: Sequence[str] | None, kept: Selection) -> None:
    for name in types or ():
        if not kept.is_of_type([name]).any():
            raise ValueError(
                f"`{option}=` names the event type {name!r}, but no event that is kept has it. "
                f"The types are {kept.texts['event'][:20].tolist()}."
            )


def _refuse_overlap(keys: list[NDArray[Any]], tables: NDArray[Any], num_events: int) -> None:
    by_table = np.argsort(tables, kind="stable")
    keys, tables = [key[by_table] for key in keys], tables[by_table]
    # If a log was cut in the middle of a day, a real repeat can look like an overlap.
    if (count := copies_across(keys, tables).sum()) > num_events / 1000:
        raise ValueError(
            f"The tables overlap: {count:,} rows have the user, item and time of a row in an "
            "earlier table. Keep one of each with `drop_duplicates=True`."
        )
