"""Summary statistics of a log, and the choice of whether to exclude seen items."""

from typing import Any, NamedTuple

import numpy as np

from kseqrec.arguments import Seen, seen_switch
from kseqrec.data.event_log import EventLog
from kseqrec.data.outliers import is_ordinary
from kseqrec.data.reloads import find_reloads, in_visit_before
from kseqrec.data.times import time_text

_MAX_NAMES = 20
# Above this repeat rate, excluding seen items would exclude too many correct answers.
_MAX_REPEAT_RATE = 0.1


def summarize(log: EventLog) -> dict[str, Any]:
    """Compute the statistics of a log that `kseqrec inspect` shows.

    Args:
        log: The log to describe.

    Returns:
        A JSON-ready dictionary with the log's sizes, its period, its rates of repeats and
        reloads, and the rows that were removed while reading it.

    Examples:
        >>> summary = summarize(EventLog.from_histories({"u1": ["a", "b", "a", "c"]}))
        >>> summary["events"], summary["items"], summary["repeat_rate"]
        (4, 3, 0.25)
    """
    catalog, lengths, origin = log.catalog, log.lengths, log.origin
    period = None if log.times is None else [time_text(log.times.min()), time_text(log.times.max())]
    types = dict(list(origin.type_counts.items())[:_MAX_NAMES]) if origin else {}
    return {
        "events": len(log),
        "users": len(log.users),
        "items": len(catalog),
        "rows": origin.num_rows if origin else len(log),
        "removed": origin.removed if origin else {},
        "columns": origin.columns if origin else {},
        "copies": origin.copies if origin else 0,
        "period": period,
        "history_lengths": {
            "median": float(np.median(lengths)),
            "longest": int(lengths.max()),
            "users_with_one_event": int(np.sum(lengths == 1)),
        },
        "repeat_rate": log.repeat_rate,
        "reload_rate": float(find_reloads(log).mean()),
        "visits": (num_visits := len(log) if log.visit_ids is None else len(log.visit_offsets) - 1),
        "tie_rate": 1 - num_visits / len(log),
        "event_types": types,
        "predicted_types": list(origin.options.predict or ()) if origin else [],
        "attributes": len(catalog.attributes),
        "items_with_attributes": int(np.count_nonzero(catalog.attribute_lists[1])),
        "domains": len(catalog.domains),
        "categories": sum(map(len, catalog.levels)) - len(catalog.domains),
        "notes": origin.notes if origin else [],
    }


def summary_rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """Return a summary as (label, text) rows for display."""
    lengths = summary["history_lengths"]
    rows = [(name.capitalize(), f"{summary[name]:,}") for name in ("events", "users", "items")]
    rows += column_rows(summary.get("columns", {}))  # A report of format 1 has none.
    if summary["removed"]:
        rows.append(("Rows read", f"{summary['rows']:,}"))
        rows += [("Removed", f"{count:,}: {why}") for why, count in summary["removed"].items()]
    rows += [
        ("Period", " to ".join(summary["period"] or ["none; only an order"])),
        (
            "Events per user",
            f"median {lengths['median']:g}, at most {lengths['longest']:,}; "
            f"{lengths['users_with_one_event']:,} users have only one",
        ),
        ("Repeats", f"{summary['repeat_rate']:.1%} of events take an item again"),
    ]
    if reloads := summary.get("reload_rate"):
        rows.append(("Reloads", f"{reloads:.1%} of events take an item again at once"))
    if (visits := summary.get("visits", summary["events"])) < summary["events"]:
        rows.append(
            ("Visits", f"{visits:,}, of {summary['events'] / visits:.1f} events on average")
        )
    if copies := summary.get("copies"):
        rows.append(
            ("Copies", f"{copies:,} events repeat another of their time, and are no targets")
        )
    if types := summary["event_types"]:
        predicted = ", ".join(summary["predicted_types"]) or "all; name some with `predict=`"
        rows.append(("Event types", ", ".join(f"{name} {n:,}" for name, n in types.items())))
        rows.append(("Types to predict", predicted))
    if summary["attributes"]:
        described = f"{summary['attributes']:,}, on {summary['items_with_attributes']:,} items"
        rows.append(("Attributes", described))
    extras = ("domains", "categories")
    return rows + [(name.capitalize(), f"{summary[name]:,}") for name in extras if summary[name]]


def column_rows(columns: dict[str, dict[str, str]]) -> list[tuple[str, str]]:
    """Return labelled lines that say which columns are used, and for what, and which are not."""
    rows = []
    for table, title in (("events", "Columns"), ("items", "Item columns")):
        uses = columns.get(table, {})
        used = [name if name == use else f"{name} ({use})" for name, use in uses.items() if use]
        unused = [name for name, use in uses.items() if not use]
        for label, names in (("used", used), ("not used", unused)):
            if names:
                more = f" and {len(names) - _MAX_NAMES:,} more" * (len(names) > _MAX_NAMES)
                rows.append((f"{title} {label}", ", ".join(names[:_MAX_NAMES]) + more))
    return rows


class SeenChoice(NamedTuple):
    """The decision whether recommendations exclude the items that a user has already seen.

    Attributes:
        exclude: Whether seen items are excluded; "last" for only those of the last visit.
        reason: A sentence that explains the decision.

    Examples:
        >>> seen_choice(EventLog.from_histories({"u1": ["a", "b"]})).reason
        'Seen items are left out: 0.0% of training events are repeats.'
    """

    exclude: Seen
    reason: str


def seen_choice(
    train: EventLog, asked: Seen | None = None, earlier: Seen | None = None
) -> SeenChoice:
    """Decide whether recommendations should exclude the items that a user has already seen.

    By default they are excluded if fewer than 10% of the training events are repeats, not
    counting reloads. Otherwise, the last item is excluded if taking it again is mostly a reload.

    Args:
        train: The training events.
        asked: An explicit choice, which overrides everything else.
        earlier: The choice of the model that training continues from. It overrides the default.

    Returns:
        A `SeenChoice` with the decision and its reason.

    Examples:
        >>> seen_choice(EventLog.from_histories({"u1": ["a", "b", "a"]})).exclude
        False
    """
    asked = None if asked is None else seen_switch(asked)
    why, excluded = (", as before", earlier) if asked is None else (", as asked", asked)
    log = train if excluded is False else train.skipping_reloads()
    rate = log.repeat_rate
    if excluded is None:
        why, excluded = "", rate < _MAX_REPEAT_RATE or ("last" if _mostly_reloads(log) else False)
    choice = {
        True: "left out",
        False: "recommended too",
        "last": "recommended too, but not the last",
    }
    reason = f"Seen items are {choice[excluded]}{why}: {rate:.1%} of training events are repeats."
    if (reloads := log.histories.columns.get("is_reload")) is not None:
        reason += f" Another {reloads.mean():.1%} are reloads, which are no targets."
    return SeenChoice(excluded, reason)


def _mostly_reloads(log: EventLog) -> bool:
    """Return whether an item of the visit before comes again as a reload more often than not."""
    if (is_reload := log.histories.columns.get("is_reload")) is None:
        return False
    again = in_visit_before(log) & is_ordinary(log.lengths)
    return bool(2 * np.sum(is_reload & again) > again.sum())
