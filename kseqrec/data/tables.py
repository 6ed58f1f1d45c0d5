"""Tables from files and DataFrames, and the columns in them."""

import csv
import gzip
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.json

Source = str | PathLike[str] | pd.DataFrame

# The first two spellings of each win over the others.
SPELLINGS = {
    "user": "user userid uid customer customerid visitor visitorid client clientid household "
    "householdid member memberid reviewerid accountid",
    "item": "item itemid iid product productid sku asin article articleid movie movieid venueid "
    "trackid songid bookid videoid stockcode",
    "time": "timestamp unixreviewtime time ts date datetime eventtime eventtimestamp eventdate "
    "createdat orderdate purchasedate invoicedate transactiontimestamp",
    "name": "name title itemname productname movietitle",
}

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Start the message of any error about a table's content with where the table came from."""
    origin = "DataFrame" if isinstance(source, pd.DataFrame) else source
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(f"{origin}: This is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except pd.errors.ParserError as error:
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise ValueError(f"{origin}: {cause}. Check that line's quotes and separators.") from None
    except ValueError as error:
        raise ValueError(f"{origin}: {error}") from None


def read_table(source: Source, item_column: str | None) -> pd.DataFrame:
    """Return a table without its empty rows, indexed by data row from 1.

    The header of a text file is the first row that names the item column; rows above it are a
    title. The cells of a text file stay text, so that an id such as 007 keeps its spelling.
    """
    if isinstance(source, pd.DataFrame):
        table = source
    elif not (path := Path(source)).is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    elif (kind := Path(path.name.lower().removesuffix(".gz")).suffix) == ".parquet":
        table = pd.read_parquet(path)
    elif kind in (".json", ".jsonl", ".ndjson"):
        table = pyarrow.json.read_json(path).to_pandas()
    else:
        table = _read_text(path, item_column)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1)).dropna(how="all")


def find_column(columns: Iterable[Any], role: str, name: str | None = None) -> Any:
    """Return the column called `name`, or else the one that is spelled like `role`."""
    columns = list(columns)
    found = matching_columns(columns, role, name)
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f"Any of {found} could be the {role} column; pick one with `{role}=`.")
    if name is not None:
        raise ValueError(f"There is no column {name!r}. The columns are {columns}.")
    raise ValueError(
        f"There is no {role} column among {columns}. Add one, or name it with `{role}=`."
    )


def matching_columns(columns: list[Any], role: str, name: str | None = None) -> list[Any]:
    """Return the columns that fit best. Case, spaces and a ":type" suffix do not matter."""
    if name is not None and name in columns:
        return [column for column in columns if column == name]
    wanted = SPELLINGS[role].split() if name is None else [_plain(name)]
    matches = [column for column in columns if _plain(column) in wanted]
    return [column for column in matches if _plain(column) in wanted[:2]] or matches


def as_text(cells: pd.Series) -> pd.Series:
    """Return cells as trimmed text, and empty ones as missing."""
    if pd.api.types.is_float_dtype(cells):
        cells = cells.convert_dtypes()  # One gap makes pandas hold the id 7 as 7.0.
    text = cells.astype("str").str.strip()
    return text.mask(text == "")


def as_labels(cells: pd.Series) -> pd.Series:
    """Return cells as text. Spellings that differ in case or spacing become the commonest one."""
    text = as_text(cells)
    spellings = text.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    keys = spellings.str.normalize("NFKC").str.casefold().str.split().str.join(" ")
    return text.map(spellings.to_series().groupby(keys).transform("first")).astype("str")


def _read_text(path: Path, item_column: str | None) -> pd.DataFrame:
    title_lines, separator = _find_header(path, item_column)
    # With the header read as a row, a longer row is an error and a doubled name stays doubled.
    cells = pd.read_csv(
        path,
        sep=separator,
        skiprows=title_lines,
        header=None,
        dtype="str",
        na_filter=False,
        skipinitialspace=True,
        low_memory=False,
    ).apply(as_text)
    return cells.iloc[1:].set_axis(cells.iloc[0].fillna("").tolist(), axis="columns")


def _find_header(path: Path, item_column: str | None) -> tuple[int, str]:
    """Return how many lines precede the first that names the item column, and its separator."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        lines = list(islice(file, _MAX_TITLE_LINES))
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]
            if len(cells) > 1 and matching_columns(cells, "item", item_column):
                return number, separator
    raise ValueError(
        f"No header names the item column; the file starts with {''.join(lines[:1])[:80]!r}. Add a "
        "header with commas, semicolons or tabs between the names, or name the column with `item=`."
    )


def _plain(column: object) -> str:
    return re.sub(r":\w+$|[\W_]", "", str(column).lower())
