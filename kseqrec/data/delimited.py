"""CSV files and their relatives: where the header is, what separates cells, and the cells."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from kseqrec import limits
from kseqrec.data.columns import Misfit

# Rates a line's cells: the higher, the surer that it is the header. 0 is no header.
HeaderTest = Callable[[list[str]], int]

_SEPARATORS = ("::", "\t", ",", ";", "|", " ")
_SAMPLE_LINES = 50
_MAX_CELL = 2**24

csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))


def open_text(path: Path, encoding: str) -> IO[str]:
    """Open a text file, gzipped or not."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding=encoding)


def lines_of(file: IO[str]) -> Iterator[str]:
    """Yield a file's lines, without the byte order mark that Windows puts first."""
    yield file.readline().removeprefix("\ufeff")
    yield from file


class NoHeader(ValueError):
    """No line names the columns. The message shows how the file starts."""


class DelimitedFile:
    """A text table. Its cells stay text, so that an id such as 007 keeps its spelling.

    Args:
        path: The file.
        encoding: Its encoding.
        rate_header: Finds the header. Lines above that are a title.
        names: The columns, in case there is no header. A last name "..." stands for the rest.
    """

    def __init__(
        self, path: Path, encoding: str, rate_header: HeaderTest, names: Sequence[str] | None
    ) -> None:
        self.path, self.encoding = path, encoding
        with open_text(path, encoding) as file:
            self._sample = list(islice(lines_of(file), _SAMPLE_LINES))
        filled = [number for number, line in enumerate(self._sample) if line.strip()]
        if not filled:
            raise ValueError("The file is empty.")
        if "\0" in self._sample[0]:
            raise UnicodeError  # UTF-16 without its mark, or no text at all.

        # Among a headerless file's rows, a cell such as "movie" must not make a header.
        rating, header, self._separator = max(
            (
                (rate_header(_cells(self._sample[number], separator)), number, separator)
                for number in (filled[:1] if names else filled)
                for separator in _SEPARATORS[:-1]
                if separator in self._sample[number]
            ),
            key=lambda candidate: candidate[0],
            default=(0, 0, ""),
        )
        self._skipped, self.title_lines = 0, 0
        if rating > bool(names):
            self._skipped = header + 1
            self.columns = _cells(self._sample[header], self._separator)
            self.title_lines = self._count_title_lines(header)
        elif names:
            self._separator, self.columns = _fit_names([self._sample[n] for n in filled], names)
        else:
            raise NoHeader(repr(self._sample[filled[0]].rstrip()[:80]))

    def read(self, columns: Sequence[str]) -> pd.DataFrame:
        """Return some of the columns, indexed by line number."""
        places = [place for place, name in enumerate(self.columns) if name in columns]
        limits.EVENTS.check(num_lines := self._count_lines(), "It")
        table = self._read_regular(places, num_lines)
        table = self._read_row_by_row(places) if table is None else table
        return table.set_axis([self.columns[place] for place in places], axis="columns")

    def _read_regular(self, places: list[int], num_lines: int) -> pd.DataFrame | None:
        """Read at Arrow's speed if each line is one whole row, as programs write them."""
        if re.search(re.escape(self._separator) + ' +"', "".join(self._sample)):
            return None  # Arrow would keep such quotes as part of the cell.
        stride = len(self._separator)  # To Arrow, "::" is two colons around an empty cell.
        names = [str(place) for place in range((len(self.columns) - 1) * stride + 1)]
        wanted = [names[place * stride] for place in places]
        with suppress(pa.ArrowInvalid, OSError), self._bytes() as file:
            table = pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(
                    column_names=names, skip_rows=self._skipped, encoding=self.encoding
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator[0],
                    quote_char=stride == 1 and '"',
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.large_string()), include_columns=wanted
                ),
            )
            # A quote that is left open swallows the lines after it, without an error.
            if (last := self._skipped + len(table)) == num_lines:
                frame: pd.DataFrame = table.to_pandas()
                return frame.set_axis(pd.RangeIndex(self._skipped + 1, last + 1))
        return None

    def _read_row_by_row(self, places: list[int]) -> pd.DataFrame:
        """Read what people type and what spans lines, or name the line that cannot be read."""
        width, line = len(self.columns), self._skipped + 1
        numbers: list[int] = []
        columns: list[list[str]] = [[] for _ in places]
        with open_text(self.path, self.encoding) as file:
            rows = _rows(islice(lines_of(file), self._skipped, None), self._separator, strict=True)
            try:
                for cells, lines_read in rows:
                    if any(map(str.strip, cells[width:])):
                        raise ValueError(
                            f"Line {line} has {len(cells)} cells, but there are {width} columns. "
                            f"Put double quotes around a cell that holds {self._separator!r}."
                        )
                    cells += [""] * (width - len(cells))
                    for column, place in zip(columns, places, strict=True):
                        column.append(cells[place])
                    numbers.append(line)
                    line = self._skipped + lines_read + 1
            except csv.Error:
                raise ValueError(
                    f"Line {line} opens a quote that does not close at the end of its cell. Close "
                    'it, and write a quote within a quoted cell as "".'
                ) from None
        return pd.DataFrame(dict(enumerate(columns)), index=numbers, dtype="str")

    def _count_title_lines(self, header: int) -> int:
        above = [_cells(line, self._separator) for line in self._sample[:header]]
        widths = [width for cells in above if (width := sum(map(bool, cells)))]
        if widths.count(len(self.columns)) > 1 and len(self.columns) > 2:
            raise ValueError(
                f"The header is on line {header + 1}, below rows of data. Move it to the top."
            )
        return len(widths)

    def _count_lines(self) -> int:
        count, last = 0, b"\n"
        # What cannot be decoded or unpacked is named when the rows are read.
        with (
            suppress(OSError),
            pa.transcoding_input_stream(self._bytes(), self.encoding, "utf-8") as file,
        ):
            for last in iter(partial(file.read, 2**20), b""):
                count += last.count(b"\n")
        return count + (not last.endswith(b"\n"))

    def _bytes(self) -> pa.NativeFile:
        return pa.input_stream(self.path, "gzip" if self.path.suffix.lower() == ".gz" else None)


def _rows(
    lines: Iterable[str], separator: str, strict: bool = False
) -> Iterator[tuple[list[str], int]]:
    """Yield each row's cells, and how many lines have been read."""
    if len(separator) > 1:  # Such files know no quoting.
        return ((line.rstrip("\n").split(separator), n) for n, line in enumerate(lines, 1))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((cells, reader.line_num) for cells in reader)


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(_rows([line], separator))[0]]


def _fit_names(lines: list[str], names: Sequence[str]) -> tuple[str, list[str]]:
    """Return the separator that most often gives a cell for each name, and all columns' names."""
    is_open = names[-1] == "..."
    given = list(names[:-1] if is_open else names)
    fits = Counter(
        (separator, width)
        for separator in _SEPARATORS
        for width in (len(_cells(line, separator)) for line in lines)
        if width == len(given) or (is_open and width > len(given))
    )
    if 2 * max(fits.values(), default=0) <= len(lines):
        raise Misfit(
            f"The rows do not have one cell for each of {given}; the first is "
            f"{lines[0].rstrip()[:80]!r}. Name every column, or end the names with '...'.",
            "columns",
        )
    (separator, width), _ = fits.most_common(1)[0]
    return separator, given + [f"column {n}" for n in range(len(given) + 1, width + 1)]
