"""One way to read a table, whether it is a file, a frame or a `tf.data.Dataset`."""

import gzip
import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from kseqrec import limits
from kseqrec.data.columns import Misfit
from kseqrec.data.delimited import DelimitedFile, HeaderTest, lines_of, open_text
from kseqrec.data.tf_frames import frame_of_dataset

# A path, a pandas or Polars frame, an Arrow table, or a `tf.data.Dataset` of dictionaries.
Source = Any

_UNPACK_FIRST = (".zip", ".7z", ".tar", ".bz2", ".xz", ".zst")
_SAVE_AS_CSV = (".xlsx", ".xls", ".ods", ".numbers")


@dataclass(frozen=True)
class Table:
    """Its columns are known at once, so that only the wanted ones need to be read.

    Attributes:
        columns: Their names.
        read: Returns some of them, indexed by line or row number, from 1.
        unit: What that index counts.
        title_lines: How many lines of text stand above the header.
    """

    columns: list[Any]
    read: Callable[[list[Any]], pd.DataFrame]
    unit: str = "Row"
    title_lines: int = 0


def is_path(source: Source) -> bool:
    """Tell a file's name from a table in memory."""
    return isinstance(source, str | PathLike)


@contextmanager
def naming(*sources: Source) -> Iterator[None]:
    """Start the message of any error about a table's content with where the table came from."""
    origin = ", ".join(str(one) if is_path(one) else type(one).__name__ for one in sources)
    try:
        yield
    except UnicodeError:
        raise Misfit(
            f"{origin}: This is not text in the encoding that was expected. Save it as UTF-8, or "
            "name its own: `encoding='latin-1'`, `encoding='cp1252'` or `encoding='utf-16'`.",
            "encoding",
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{origin}: It is no whole gzip file ({error}). Copy it again.") from None
    except Misfit as error:
        raise Misfit(f"{origin}: {error}", error.option) from None
    except ValueError as error:
        raise ValueError(f"{origin}: {error}") from None


def open_table(
    source: Source, encoding: str, rate_header: HeaderTest, names: Sequence[str] | None
) -> Table:
    """Open a table by its type or suffix. The other arguments are `DelimitedFile`'s."""
    if not is_path(source):
        return table_of(_as_frame(source))
    path = Path(source)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name the files in it, as in {path}/*.")
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind in _UNPACK_FIRST + _SAVE_AS_CSV:
        fix = "Unpack it first" if kind in _UNPACK_FIRST else "Save the sheet as CSV"
        raise ValueError(f"A {kind} file cannot be read. {fix}.")
    if kind in (".parquet", ".pq"):
        parquet = pyarrow.parquet.ParquetFile(path)
        limits.EVENTS.check(parquet.metadata.num_rows, "It")
        return Table(parquet.schema_arrow.names, lambda some: _from_arrow(parquet.read(some)))
    if kind in (".json", ".jsonl", ".ndjson"):
        return table_of(_read_json_lines(path, encoding), "Line")
    text = DelimitedFile(path, encoding, rate_header, names)
    return Table(text.columns, text.read, "Line", text.title_lines)


def table_of(frame: pd.DataFrame, unit: str = "Row") -> Table:
    """Wrap a frame that is indexed by line or row number."""
    return Table(list(frame), lambda some: frame.loc[:, frame.columns.isin(some)], unit)


def _as_frame(source: Source) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame) or hasattr(source, "__arrow_c_stream__"):
        limits.EVENTS.check(getattr(source, "shape", [0])[0], "It")
    if isinstance(source, pd.DataFrame):
        has_named_index = any(name not in (None, *source) for name in source.index.names)
        return _numbered(source.reset_index() if has_named_index else source)
    if hasattr(source, "element_spec"):
        return _numbered(frame_of_dataset(source))
    if hasattr(source, "__arrow_c_stream__"):
        return _from_arrow(pa.table(source))
    raise TypeError(
        f"A {type(source).__name__} cannot be read. Pass a path, a pandas or Polars DataFrame, an "
        "Arrow table or a tf.data.Dataset."
    )


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    # As floats, which is how pandas holds integers with a gap, long ids would be rounded.
    def keep_integers(kind: pa.DataType) -> pd.ArrowDtype | None:
        return pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None

    return _numbered(table.to_pandas(ignore_metadata=True, types_mapper=keep_integers))


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _read_json_lines(path: Path, encoding: str) -> pd.DataFrame:
    """Numbers stay as they are spelled, and keys and types may vary from line to line."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str).decode
    columns: dict[str, list[Any]] = defaultdict(list)
    numbers: list[int] = []
    with open_text(path, encoding) as file:
        for number, line in enumerate(lines_of(file), 1):
            try:
                record = decode(line.strip() or "{}").items()
            except (json.JSONDecodeError, AttributeError):
                raise ValueError(
                    f"Line {number} is not one JSON object: {line.strip()[:80]!r}. Write each "
                    'record on a line of its own, as in {"user": "u1", "item": "a", "time": 1}.'
                ) from None
            for key, value in record:
                if gap := len(numbers) - len(column := columns[key]):
                    column += [None] * gap
                column.append(value)
            numbers.append(number)
    full = {key: cells + [None] * (len(numbers) - len(cells)) for key, cells in columns.items()}
    return pd.DataFrame(full, index=numbers)
