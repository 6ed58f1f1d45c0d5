"""Which rows of a log become events. Each row that does not is counted, under its reason."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kseqrec import limits
from kseqrec.data.cells import BadCell, as_codes, as_plain_integers, as_text, label_keys
from kseqrec.data.id_checks import check_placeholders, check_rounding
from kseqrec.data.sorting import count_earlier
from kseqrec.data.times import as_log_time, parse_numbers, parse_times
from kseqrec.options import ReadOptions

Marks = NDArray[np.bool_]

# How databases and data frames write a missing time.
_NO_TIME = ("NULL", "null", "\\N", "None", "NA", "NaT", "nan", "0000-00-00", "0000-00-00 00:00:00")


class Selection:
    """Apply the filters to the rows of `EventTables`, and parse those that stay.

    Attributes:
        rows: The positions of the rows that stay.
        values: Their values by role: times and numbers, or for text its place in `texts`.
        texts: The distinct users, items and event types, sorted.
        removed: How many rows each reason removed.
        notes: What the user should be told.
    """

    def __init__(self, table: pd.DataFrame, options: ReadOptions) -> None:
        self._table, self._options = table, options
        self.rows = np.arange(len(table))
        self.removed: Counter[str] = Counter()
        self._counts: dict[str, pd.Series] = {}
        roles = [role for role in ("user", "item", "event") if role in table]
        with ThreadPoolExecutor() as pool:  # Arrow lets go of the interpreter while it hashes.
            coded = pool.map(as_codes, (table[role] for role in roles))
            clocks = {role: _trimmed(table[role]) for role in ("time", "order") if role in table}
            self.values: dict[str, NDArray[Any]] = {}
            self.texts: dict[str, pd.Index] = {}
            for role, (codes, texts) in zip(roles, coded, strict=True):
                self.values[role], self.texts[role] = codes, texts

        self._gaps = {role: self.values[role] < 0 for role in ("user", "item")}
        self._gaps |= {role: cells.isna().to_numpy() for role, cells in clocks.items()}
        self._drop(np.all(list(self._gaps.values()), axis=0), "empty rows")
        self._filter_by_name()
        self._require_cells()
        for role, cells in clocks.items():
            cells = cells if len(cells) == len(self.rows) else cells.iloc[self.rows]
            is_time = role == "time"
            parsed = parse_times(cells, options.time_format) if is_time else parse_numbers(cells)
            self.values[role] = parsed
        self._filter_by_date()
        if options.drop_duplicates:
            reason = "copies, with `drop_duplicates=True`"
            self._drop(count_earlier(*self.values.values()) > 0, reason)
        self.notes = self._check_ids()
        self._filter_by_count()
        limits.ITEMS.check(len(self.counts("item")), "The log")

    def counts(self, role: str) -> pd.Series:
        """Return how many of the rows each user, item or event type has, if any."""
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
        return self._marks(
            "event", label_keys(self.texts["event"]).isin(label_keys(pd.Index(types)))
        )

    def _filter_by_name(self) -> None:
        options = self._options
        if options.keep_types:
            reason = f"event types other than `keep_types={options.keep_types}`"
            self._drop(~self.is_of_type(options.keep_types), reason)
        for role, ids in (("user", options.drop_users), ("item", options.drop_items)):
            if ids:
                is_named = self._marks(role, self.texts[role].isin(ids))
                # The reason reaches the report, which names no user.
                self._drop(is_named, f"named in `drop_{role}s={ids if role == 'item' else ''}`")

    def _require_cells(self) -> None:
        for role, gaps in self._gaps.items():
            is_empty = gaps[self.rows] if gaps.any() else gaps[: len(self.rows)]
            if self._options.drop_incomplete:
                self._drop(is_empty, f"no {role}, with `drop_incomplete=True`")
            elif is_empty.any():
                other = "name another column with `user=`, " if role == "user" else ""
                raise BadCell(
                    self._table.index[self.rows[is_empty.argmax()]],
                    role,
                    f"The {role} is empty, in {is_empty.sum():,} of {len(is_empty):,} rows. Fill "
                    f"it in, {other}or leave those rows out with `drop_incomplete=True`.",
                )

    def _filter_by_date(self) -> None:
        for name, side in (("since", "before"), ("until", "not before")):
            if (moment := getattr(self._options, name)) is None:
                continue
            if (times := self.values.get("time")) is None:
                raise ValueError(f"`{name}=` needs times, and this log has only an order.")
            is_before = times < as_log_time(moment, times)
            self._drop(is_before == (name == "since"), f"{side} `{name}={str(moment)!r}`")

    def _check_ids(self) -> list[str]:
        notes = []
        for role in ("user", "item"):
            counts = self.counts(role)

            def first_row(text: str, role: str = role) -> Any:
                is_it = self.values[role] == self.texts[role].get_loc(text)
                return self._table.index[self.rows[is_it.argmax()]]

            longest = counts.index[int(counts.index.str.len().argmax())]
            limits.ID_LENGTH.check(len(longest), f"The {role} id that starts with {longest[:40]!r}")
            check_rounding(counts, role, first_row)
            notes += check_placeholders(counts, role, first_row)
        return notes

    def _filter_by_count(self) -> None:
        least = {"user": self._options.min_user_events, "item": self._options.min_item_events}
        before = None
        while before != (before := len(self.rows)):  # Each filter can undo the other's minimum.
            for role, count in least.items():
                if count > 1:
                    is_rare = self._marks(role, np.bincount(self.values[role]) < count)
                    self._drop(is_rare, f"{role}s with fewer than `min_{role}_events={count}`")

    def _marks(self, role: str, by_text: Marks) -> Marks:
        return np.append(by_text, False).take(self.values[role])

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
