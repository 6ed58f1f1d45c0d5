"""Which column of a table of events plays which role."""

import re
from contextlib import suppress
from typing import Any

import pandas as pd

from kseqrec.io.cells import as_numbers, as_text
from kseqrec.io.columns import OptionMismatch, find_column, matching_columns
from kseqrec.io.conditions import Condition
from kseqrec.io.times import CLOCK, is_date, parse_times
from kseqrec.options import ReadOptions

# From a role to a column. A column that an option names has the role f"={name}".
Roles = dict[str, Any]

_ACT_AT = r"(?i)^(?!updated|modified|deleted|loaded|ingested|synced)[a-z]+ed[_ ]?at$"
_TIME_WORD = r"(?i)date|time|day|(_|\b|(?-i:(?=[A-Z])))(at|on|ts|when)$"


def rate_header(options: ReadOptions, cells: list[str]) -> int:
    """Return 2 for a header with a user and an item column, 1 for an item column alone, or 0."""

    def has(role: str, name: str | None) -> bool:
        return bool(matching_columns(cells, role, name)) or str(name).partition(".")[0] in cells

    return has("item", options.item) * (1 + has("user", options.user))


def find_roles(head: pd.DataFrame, partitions: list[str], options: ReadOptions) -> Roles:
    """Return the roles of a table, given its first rows. Where two columns fit, ask the user."""
    columns = list(head)
    roles = {role: find_column(columns, role, getattr(options, role)) for role in ("user", "item")}
    if roles["user"] == roles["item"]:
        raise ValueError(f"Column {roles['user']!r} cannot hold both the users and the items.")
    if options.order:
        roles["order"] = find_column(columns, "order", options.order)
    free = [column for column in columns if column not in roles.values()]
    if options.time or matching_columns(free, "time") or not options.order:
        roles |= _time_roles(head, list(head) if options.time else free, partitions, options.time)
    needs_types = options.event or options.predict or options.keep_types
    if needs_types or len(matching_columns(free, "event")) == 1:
        roles["event"] = find_column(columns, "event", options.event)
    if options.basket and not options.finds_visits:
        problem = f"`ties={options.ties!r}` gives all events an order, so leave out `basket=`."
        raise OptionMismatch(problem, "basket")
    if options.basket:
        roles["basket"] = find_column(columns, "basket", options.basket)
    elif options.finds_visits and (baskets := matching_columns(free, "basket")):
        roles["basket"] = baskets[0]  # An order and its invoice join the same events.

    for role, name in options.taxonomy:
        if matching_columns(columns, role, name):
            roles[f"={name}"] = find_column(columns, role, name)
    for name in (n for n in options.features or () if matching_columns(columns, "features", n)):
        roles[f"={name}"] = find_column(columns, "features", name)
        if roles[f"={name}"] == roles["user"]:
            raise ValueError("`features=` cannot be the users, as a model stores their labels.")
    conditions = Condition.all_of(options)
    filtered = {one.column: find_column(columns, "where", one.column) for one in conditions}
    if roles["user"] in filtered.values():
        raise ValueError(
            "A model remembers `where=`, so it must not name users. Use `drop_users=` for that."
        )
    # These two are checked for negative values, unless a condition says which values to keep.
    explained = [filtered[one.column] for one in conditions if not one.is_negated]
    for role in ("rating", "quantity"):
        if (found := matching_columns(free, role)) and found[0] not in explained:
            roles[role] = found[0]
    return roles | {f"={name}": column for name, column in filtered.items()}


def _time_roles(
    head: pd.DataFrame, free: list[Any], partitions: list[str], name: str | None
) -> Roles:
    """Return the time column, and also a time-of-day column if the first holds only dates."""
    texts = {column: as_text(cells).dropna() for column, cells in head.items() if column in free}
    clocks = [
        column
        for column, text in texts.items()
        if "time" in str(column).lower() and len(text) and text.str.fullmatch(CLOCK).all()
    ]
    others = [column for column in free if column not in clocks]
    own = [column for column in others if column not in partitions]
    # A partition is only the day of a finer time, if the file has one.
    found = matching_columns(own, "time", name) or matching_columns(others, "time", name)
    time = find_column(found or head, "time", name)
    has_clock = as_text(head[time]).str.contains(r"\d:\d\d|^\d{9}").any()
    if len(clocks) == 1 and not has_clock and time not in clocks:
        return {"time": time, "clock": clocks[0]}
    is_doubtful = time in partitions or "." in str(time) or not _holds_dates(head[time], True)
    is_weak = not has_clock or matching_columns([time], "time", "created_at")
    for other in (column for column in own if column != time and name is None):
        is_rival = is_doubtful or (is_weak and re.search(_ACT_AT, str(other)))
        if is_rival and _holds_dates(head[other], bool(re.search(_TIME_WORD, str(other)))):
            raise ValueError(
                f"Either {time!r} or {other!r} could be the time column, and {other!r} holds "
                "dates. Pick one with `time=`."
            )
    return {"time": time}


def _holds_dates(cells: pd.Series, may_be_numbers: bool) -> bool:
    """Return whether cells hold dates. Long numbers may be ids, so they need `may_be_numbers`."""
    if (text := as_text(cells).dropna()).empty:
        return False
    if as_numbers(text).notna().mean() < 0.5:
        return bool(is_date(text).mean() > 0.5)
    with suppress(ValueError):
        return may_be_numbers and parse_times(text).dtype.kind == "M"
    return may_be_numbers
