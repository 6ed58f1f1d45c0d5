"""The rows of one or more tables of events, under their roles' names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kseqrec import limits
from kseqrec.data import paper_format
from kseqrec.data.cells import BadCell, as_text
from kseqrec.data.columns import Misfit, find_column, matching_columns
from kseqrec.data.delimited import NoHeader
from kseqrec.data.tables import Source, Table, is_path, naming, open_table
from kseqrec.options import ReadOptions

_ROWS_PER_TABLE = 2**40  # A row's label holds its table's number and its own.
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])?"


class EventTables:
    """Several tables end to end. Each may have its own format and its own names for the columns.

    Attributes:
        rows: `user` and `item`; `time`, `order` and `event` where there are such columns.
        extras: The same rows' domain and category columns, under their own names.
        columns: The names of all the first table's columns.
        title_lines: How many lines of text stand above the headers.
    """

    def __init__(self, sources: Sequence[Source], options: ReadOptions) -> None:
        if not sources:
            raise ValueError("No table of events was given.")
        paths = [Path(source).resolve() for source in sources if is_path(source)]
        if doubled := [path for path in paths if paths.count(path) > 1]:
            raise ValueError(f"{doubled[0].name} is given twice, which would double its events.")
        self._sources, self._options = sources, options
        self._places: list[tuple[str, dict[str, Any]]] = []
        self.columns: list[Any] = []
        self.title_lines = 0
        parts = [self._read(number, source) for number, source in enumerate(sources)]
        limits.EVENTS.check(sum(len(rows) for rows, _ in parts), "The log")
        self.rows = self._join([rows for rows, _ in parts])
        self.extras = pd.concat([extras for _, extras in parts])

    def table_numbers(self, positions: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return which of the tables each of these rows is from."""
        return self.rows.index[positions].to_numpy(np.int64) // _ROWS_PER_TABLE

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Start an error's message with its files, or with its cell's file, line and column."""
        try:
            yield
        except BadCell as error:
            number, row = divmod(int(error.row), _ROWS_PER_TABLE)
            unit, names = self._places[number]
            with naming(self._sources[number]):
                raise ValueError(f"{unit} {row}, column {names[error.column]!r}: {error}") from None
        except ValueError:
            with naming(*self._sources):
                raise

    def _read(self, number: int, source: Source) -> tuple[pd.DataFrame, pd.DataFrame]:
        options = self._options
        with naming(source):
            table, names = self._open(source)
            extras = {
                name: found[0]
                for role, name in options.taxonomy
                if (found := matching_columns(table.columns, role, name))
            }
            frame = table.read([*names.values(), *extras.values()])
            if number:
                frame.index += number * _ROWS_PER_TABLE
            rows = pd.DataFrame({role: frame[name] for role, name in names.items()}, copy=False)
            if table.unit == paper_format.UNIT:  # A later file carries the histories on.
                rows["order"] = rows.index
            if "clock" in rows:
                rows["time"] = _join_date_and_clock(rows["time"], rows.pop("clock"), names)
        self._places.append((table.unit, names))
        self.title_lines += table.title_lines
        self.columns = self.columns or table.columns
        return rows, frame[list(extras.values())].set_axis(list(extras), axis="columns")

    def _open(self, source: Source) -> tuple[Table, dict[str, Any]]:
        options = self._options
        if not options.columns and paper_format.is_paper_format(source):
            table = paper_format.open_histories(Path(source))
            return table, {name: name for name in table.columns}
        try:
            rate_header = partial(_rate_header, options)
            table = open_table(source, options.encoding, rate_header, options.columns)
        except NoHeader as start:
            raise Misfit(
                f"No header names the item column; the file starts with {start}. If it has no "
                "header, name its columns in their order, as in `columns=['user', 'item', "
                "'rating', 'timestamp']`. Otherwise name the item column with `item=`, and "
                "any others of unusual names with `user=` and `time=`.",
                "item",
            ) from None
        return table, _columns_by_role(table.columns, options)

    def _join(self, frames: list[pd.DataFrame]) -> pd.DataFrame:
        for source, frame in zip(self._sources, frames, strict=True):
            if lacking := {role for other in frames for role in other} - {*frame, "event"}:
                with naming(source):
                    raise ValueError(f"It has no {lacking.pop()} column, unlike the other tables.")
        for role in frames[0]:
            if len({frame[role].dtype for frame in frames if role in frame}) > 1:
                for frame in (frame for frame in frames if role in frame):
                    frame[role] = as_text(frame[role])
        return pd.concat(frames)


def _rate_header(options: ReadOptions, cells: list[str]) -> int:
    has = {role: matching_columns(cells, role, getattr(options, role)) for role in ("user", "item")}
    return 1 + bool(has["user"]) if has["item"] else 0


def _columns_by_role(columns: list[Any], options: ReadOptions) -> dict[str, Any]:
    names = {role: find_column(columns, role, getattr(options, role)) for role in ("user", "item")}
    if options.order:
        names["order"] = find_column(columns, "order", options.order)
    free = [column for column in columns if column not in names.values()]
    times = matching_columns(free, "time", options.time)
    clocks = matching_columns(times, "time", "time") or matching_columns(times, "time", "eventtime")
    if options.time is None and len(times) == 2 and len(clocks) == 1:
        names["time"], names["clock"] = times[times[0] == clocks[0]], clocks[0]
    elif options.time or times or not options.order:
        names["time"] = find_column(times or columns, "time", options.time)
    needs_types = options.event or options.predict or options.keep_types
    if needs_types or len(matching_columns(free, "event")) == 1:
        names["event"] = find_column(columns, "event", options.event)
    if names["user"] == names["item"]:
        raise ValueError(f"Column {names['user']!r} cannot hold both the users and the items.")
    return names


def _join_date_and_clock(dates: pd.Series, clocks: pd.Series, names: dict[str, Any]) -> pd.Series:
    clocks = as_text(clocks)
    if not clocks.dropna().str.fullmatch(_CLOCK).all():
        find_column([names["time"], names["clock"]], "time")  # Asks the user to pick one.
    return as_text(dates) + " " + clocks
