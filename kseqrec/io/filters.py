"""The filters that decide which rows become events. Removed rows are counted by reason."""

import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kseqrec import limits
from kseqrec.data.sorting import count_earlier
from kseqrec.data.times import as_log_time, time_text
from kseqrec.ids import loosely, refuse_near_misses
from kseqrec.io.cells import BadCell, as_codes, as_numbers, as_plain_integers, as_text, label_keys
from kseqrec.io.conditions import Condition
from kseqrec.io.event_tables import EventTables
from kseqrec.io.id_checks import find_bad_id
from kseqrec.io.times import parse_numbers, parse_times, strays
from kseqrec.options import ReadOptions

Marks = NDArray[np.bool_]

_NO_TIME = ("NA", "0000-00-00", "0000-00-00 00:00:00")

logger = logging.getLogger(__name__)


class Selection:
    """Apply the filters to the rows of `EventTables`, and parse those that stay.

    Args:
        tables: The rows.
        options: The filters.
        inherited: The ids that were dropped from an earlier log. This one need not have them.

    Attributes:
        rows: The positions of the rows that stay.
        values: Their values by role: times and numbers, or for text its place in `texts`.
        texts: The distinct users, items, event types and baskets, sorted.
        removed: How many rows each reason removed.
        rare_items: The items that `min_item_events` removed.
    """

    def __init__(self, tables: EventTables, options: ReadOptions, inherited: list[str]) -> None:
        self._tables, self._table, self._options = tables, tables.rows, options
        self._counts: dict[str, pd.Series] = {}
        self.rows, self.removed = np.arange(len(table := tables.rows)), Counter[str]()
        self.rare_items: list[str] = []
        roles = [role for role in ("user", "item", "event", "basket") if role in table]
        with ThreadPoolExecutor() as pool:  # Arrow releases the GIL while it hashes.
            coded = pool.map(as_codes, (table[role] for role in roles))
            clocks = {role: _trimmed(table[role]) for role in ("time", "order") if role in table}
            codes, texts = zip(*coded, strict=True)
        self.values: dict[str, NDArray[Any]] = dict(zip(roles, codes, strict=True))
        self.texts: dict[str, pd.Index] = dict(zip(roles, texts, strict=True))
        del codes
        gaps = {role: self.values[role] < 0 for role in ("user", "item")}
        gaps |= {role: cells.isna().to_numpy() for role, cells in clocks.items()}
        self._drop(np.all(list(gaps.values()), axis=0), "empty rows")
        self._filter_by_value(inherited)
        for role, is_empty in gaps.items():
            other = "name another column with `user=`, " * (role == "user")
            problem = f"The {role} is empty, in {{count}} rows. Fill it in, {other}or leave"
            self._drop_incomplete(self._kept(is_empty), role, f"no {role}", problem)
        for role, cells in clocks.items():
            is_time, cells = role == "time", self._kept(cells)
            parsed = parse_times(cells, options.time_format) if is_time else parse_numbers(cells)
            self.values[role] = parsed
        self._filter_by_date()
        self._refuse_negatives()
        if options.drop_duplicates:
            is_copy = count_earlier(*self.values.values()) > 0
            self._drop(is_copy, "copies, with `drop_duplicates=True`")
        for role in ("user", "item"):
            if found := find_bad_id(self.counts(role), role):
                self._refuse(
                    self.values[role] == self.texts[role].get_loc(found[0]), role, found[1]
                )
        self._filter_by_count()
        limits.ITEMS.check(len(self.counts("item")), "The log")

    def counts(self, role: str) -> pd.Series:
        """Return the number of rows of each user, item or event type that has any."""
        if role not in self._counts:
            counts = np.bincount(self.values[role] + 1, minlength=len(self.texts[role]) + 1)[1:]
            self._counts[role] = pd.Series(counts, self.texts[role])[counts > 0]
        return self._counts[role]

    def type_counts(self) -> dict[str, int]:
        """Return how many of the rows each event type has, the commonest first."""
        if "event" not in self.values:
            return {}
        counts = self.counts("event").sort_values(ascending=False, kind="stable")
        names = counts.index.to_series().groupby(label_keys(counts.index)).transform("first")
        return {str(name): int(n) for name, n in counts.groupby(names, sort=False).sum().items()}

    def is_of_type(self, types: Any) -> Marks:
        """Mark the rows of these event types, in any letter case."""
        if "event" not in self.values:
            raise ValueError("The papers' format has no event types.")
        is_named = label_keys(self.texts["event"]).isin(label_keys(pd.Index(types)))
        return self._marks("event", is_named)

    def _filter_by_value(self, inherited: list[str]) -> None:
        options = self._options
        if options.keep_types:
            reason = f"event types other than `keep_types={options.keep_types}`"
            self._drop(~self.is_of_type(options.keep_types), reason)
        for role, name in (("user", "drop_users"), ("item", "drop_items")):
            if ids := getattr(options, name):
                is_named = self.texts[role].isin(ids)
                if len(unknown := pd.Index(ids).difference(self.texts[role])):
                    known = {loosely(text): text for text in self.texts[role].tolist()}
                    new, old = unknown.difference(inherited), unknown.intersection(inherited)
                    refuse_near_misses(new, ids, known, name)
                    # An id that was dropped before stays dropped in another spelling too.
                    is_named |= self.texts[role].isin([known.get(loosely(text)) for text in old])
                    if len(new):
                        logger.warning("`%s=` names ids without events: %s", name, list(new[:5]))
                # The reason reaches the model's report, which must name no user.
                self._drop(self._marks(role, is_named), f"named in `{name}=`")
        for condition in Condition.all_of(options):
            if (role := f"={condition.column}") not in self._table:
                raise ValueError("The papers' format has no columns for `where=`.")
            holds = condition.holds_for(self._kept(self._table[role]))
            self._drop(~holds, f"not meeting `where={str(condition)!r}`")

    def _filter_by_date(self) -> None:
        for name, side in (("since", "before"), ("until", "not before")):
            if (moment := getattr(self._options, name)) is None:
                continue
            if (times := self.values.get("time")) is None:
                raise ValueError(f"`{name}=` needs times, and this log has only an order.")
            is_before = times < as_log_time(moment, times)
            self._drop(is_before == (name == "since"), f"{side} `{name}={str(moment)!r}`")
        if "time" not in self.values or self.values["time"].dtype.kind != "M":
            return
        for name, bound in zip(
            ("since", "until"),
            strays(self.values["time"], len(self.texts["user"]) >= 10),
            strict=True,
        ):
            if bound is not None and getattr(self._options, name) is None:
                times = self.values["time"]
                is_far = (times < bound) == (name == "since")
                cell = str(self._kept(self._table["time"]).iloc[int(is_far.argmax())])
                problem = (
                    f"{cell!r} is far from the other times, which run from "
                    f"{time_text(times[~is_far].min())} to {time_text(times[~is_far].max())}. "
                    "That holds for {count} rows. It may be cut short, mistyped or in another "
                    f"unit. Correct it, confirm it with a `{name}=` that includes it, or leave"
                )
                self._drop_incomplete(is_far, "time", "a time far from the others", problem)

    def _refuse_negatives(self) -> None:
        """Reject negative ratings and quantities, which would be learned as interest."""
        for role in {"rating", "quantity"} & set(self._table):
            cells = self._table[role]
            if cells.dtype == "str" and not cells.str.contains("[-(\u2212]").any():
                continue
            cells = self._kept(cells)
            if cells.dtype == "str":  # Negatives may be written (5), 5- or with a Unicode minus.
                cells = cells.str.replace("^[(\u2212](.*?)\\)?$|^(.*)-$", r"-\1\2", regex=True)
            if (numbers := as_numbers(cells).astype(float)).min() < 0:
                column = next(roles[role] for roles in self._tables.roles if role in roles)
                self._refuse(
                    (numbers < 0).to_numpy(),
                    role,
                    f"The {role} is negative in {(numbers < 0).sum():,} rows, and every row counts "
                    f"as interest in its item. Leave such rows out with `where='{column} > 0'`, or "
                    f"keep them with `where='{column} >= {numbers.min():g}'`.",
                )

    def _filter_by_count(self) -> None:
        least = {"user": self._options.min_user_events, "item": self._options.min_item_events}
        before = None
        while before != (before := len(self.rows)):  # Each filter can undo the other's minimum.
            for role, count in least.items():
                if count > 1:
                    rare = self.counts(role).index[self.counts(role) < count]
                    self.rare_items += rare.tolist() if role == "item" else []
                    reason = f"{role}s with fewer than `min_{role}_events={count}`"
                    self._drop(self._marks(role, self.texts[role].isin(rare)), reason)

    def _kept(self, values: Any) -> Any:
        """Given a value for each row of the table, return the values of the kept rows."""
        return values if len(values) == len(self.rows) else values.take(self.rows)

    def _marks(self, role: str, by_text: Marks) -> Marks:
        return np.append(by_text, False).take(self.values[role])

    def _refuse(self, marks: Marks, role: str, problem: str) -> None:
        raise BadCell(self._table.index[self.rows[marks.argmax()]], role, problem)

    def _drop_incomplete(self, marks: Marks, role: str, reason: str, problem: str) -> None:
        if self._options.drop_incomplete:
            self._drop(marks, f"{reason}, with `drop_incomplete=True`")
        elif marks.any():
            problem = problem.replace("{count}", f"{marks.sum():,} of {len(marks):,}")
            self._refuse(marks, role, f"{problem} those rows out with `drop_incomplete=True`.")

    def _drop(self, marks: Marks, reason: str) -> None:
        self.removed[reason] += int(count := np.count_nonzero(marks))
        if count:
            self.rows, self._counts = self.rows[~marks], {}
            self.values = {role: values[~marks] for role, values in self.values.items()}
        if not len(self.rows):
            if set(+self.removed) <= {"empty rows"}:
                raise ValueError("There are no events below the header.")
            causes = "; ".join(f"{count:,} {why}" for why, count in (+self.removed).items())
            raise ValueError(
                f"No event is left of {len(self._table):,} rows. Removed: {causes}. Loosen that."
            )


def _trimmed(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "iufM":
        return cells
    if (numbers := as_plain_integers(cells)) is not None:
        return numbers
    text = as_text(cells)
    return text.mask(is_gap) if (is_gap := text.isin(_NO_TIME)).any() else text
