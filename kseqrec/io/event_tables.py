"""The rows of one or more event tables, with columns renamed to their roles."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kseqrec import limits
from kseqrec.io import paper_format
from kseqrec.io.cells import BadCell, as_id_column, as_text, refuse, with_lists
from kseqrec.io.roles import Roles, find_roles, rate_header
from kseqrec.io.sources import File, Source, expand, naming
from kseqrec.io.tables import Table, open_tables
from kseqrec.options import ReadOptions

_ROWS_PER_TABLE = 2**40  # A row's index label encodes its table's number and its own.


class EventTables:
    """Several tables, concatenated. Each may have its own format and column names.

    Args:
        sources: The tables of each part of a split, by the part's number.
        options: How to read them.

    Attributes:
        rows: A column for each role. A cell that held a list of items has become several rows.
        roles: Each table's roles.
        parts: Each table's part.
        columns: The names of all columns of all tables.
        title_lines: How many lines of text stand above the headers.
    """

    def __init__(self, sources: Mapping[int, Source], options: ReadOptions) -> None:
        self._options = options
        self._places: list[tuple[str, str]] = []  # Each table's name, and what its index counts.
        self._layouts: dict[tuple[Any, ...], Roles | None] = {}  # Roles, by column names.
        self.roles: list[Roles] = []
        self.parts: list[int] = []
        self.columns: dict[Any, None] = {}
        self.title_lines, frames = 0, []
        for part, table in self._tables(sources):
            with naming(table.name):
                frames.append(self._read(table))
            self.parts.append(part)
        if not frames:
            raise ValueError("No table of events was given.")
        limits.EVENTS.check(sum(map(len, frames)), "The log")
        with self.locating():
            self.rows = self._join(frames)

    @property
    def is_paper_format(self) -> bool:
        """Whether the first table is in the format of the S3-Rec paper's files."""
        return bool(self._places[0][1] == paper_format.UNIT)

    def uses(self) -> dict[str, str]:
        """Return what each column is used for, or "" for a column that is left alone."""
        named = {f"={name}": role for role, name in self._options.taxonomy}
        named |= {f"={name}": "feature" for name in self._options.features or ()}
        uses = {
            str(column): named.get(role, "where" if role.startswith("=") else role)
            for roles in self.roles
            for role, column in reversed(roles.items())
            if role not in ("rating", "quantity")
        }
        return {str(column): "" for column in self.columns if column != ""} | uses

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
            (name, unit), column = self._places[number], self.roles[number][error.column]
            raise ValueError(f"{name}: {unit} {row}, column {column!r}: {error}") from None
        except ValueError:
            others = f" and {len(self._places) - 1:,} more" * (len(self._places) > 1)
            with naming(self._places[0][0] + others):
                raise

    def _tables(self, sources: Mapping[int, Source]) -> Iterator[tuple[int, Table]]:
        options, paths = self._options, set()
        for part, source in ((key, one) for key in sources for one in expand(sources[key])):
            if isinstance(source, File) and isinstance(source.content, str):
                if (path := os.path.realpath(source.content)) in paths:
                    raise ValueError(
                        f"{source.name} is given twice, which would double its events."
                    )
                paths.add(path)
            if isinstance(source, File) and "/part-" in source.name and not source.open().read(1):
                continue  # Spark writes a file for a task that had no rows.
            if not options.columns and paper_format.is_paper_format(source):
                yield part, paper_format.open_histories(source)
            else:
                tables = open_tables(
                    source, options, partial(rate_header, options), options.columns
                )
                yield from ((part, table) for table in tables)

    def _read(self, table: Table) -> pd.DataFrame:
        roles = self._layouts.get(layout := (*table.columns, *table.partitions))
        if table.unit == paper_format.UNIT:
            roles = {"user": "user", "item": "item"}
        elif roles is None:
            head = table.read(limit=200)
            for name in map(str, (self._options.user, self._options.item, self._options.time)):
                if name not in head and name.partition(".")[0] in table.columns:
                    head[name] = None  # A nested field that only later rows have.
            partitions = [name for name in table.partitions if name not in table.columns]
            roles = find_roles(head, partitions, self._options)
            self.columns |= dict.fromkeys(head)
            self._layouts[layout] = roles if len(head) else None
        frame = table.read(list(roles.values()))
        rows = pd.DataFrame({role: frame[name] for role, name in roles.items()}, copy=False)
        rows.index += len(self.roles) * _ROWS_PER_TABLE
        if table.unit == paper_format.UNIT:  # A later file continues the histories.
            rows["order"] = rows.index
        if "clock" in rows:
            rows["time"] = as_text(rows["time"]) + " " + as_text(rows.pop("clock"))
        self.roles.append(roles)
        self.title_lines += table.title_lines
        self._places.append((table.name, table.unit))
        return rows

    def _join(self, frames: list[pd.DataFrame]) -> pd.DataFrame:
        users = {str(roles["user"]) for roles in self.roles}
        if len({"session" in name.lower() for name in users}) > 1 and self._options.user is None:
            raise ValueError(
                f"The tables would mix users and sessions: {sorted(users)}. Name them alike."
            )
        needed = {role for frame in frames for role in frame} & {"time", "order"}
        for (name, _), frame in zip(self._places, frames, strict=True):
            if lacking := needed - set(frame):
                raise ValueError(f"{name} has no {lacking.pop()} column, unlike the other tables.")
        for role in {role for frame in frames for role in frame}:
            if len({frame[role].dtype for frame in frames if role in frame}) > 1:
                for frame in (frame for frame in frames if role in frame):
                    is_id = role in ("user", "item", "basket") and frame[role].dtype != object
                    frame[role] = (as_id_column if is_id else as_text)(frame[role])
        rows = pd.concat(frames)
        rows["item"] = with_lists(rows["item"])
        return _exploded(rows) if rows["item"].dtype == object else rows


def _exploded(rows: pd.DataFrame) -> pd.DataFrame:
    """Give each element of a list of items a row, and unpack parallel lists such as times."""

    def lengths(cells: pd.Series) -> pd.Series:
        return cells.map(lambda cell: len(cell) if pd.api.types.is_list_like(cell) else -1)

    if (counts := lengths(rows["item"])).max() < 0:
        return rows
    is_mapping = rows["item"].map(pd.api.types.is_dict_like)
    refuse(rows["item"][is_mapping], "is not one value. Name a field in it.")
    lists = {role: with_lists(cells) for role, cells in rows.items()}
    alike = {}
    for role, cells in lists.items():
        own = lengths(cells)
        if own.max() >= 0 and (own.eq(counts) | own.lt(0)).all():
            filled = zip(cells, own, counts, strict=True)
            alike[str(role)] = [cell if size == n else [cell] * n for cell, size, n in filled]
    return rows.assign(
        **{role: pd.Series(own, rows.index, object) for role, own in alike.items()}
    ).explode(list(alike))
