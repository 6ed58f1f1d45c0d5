"""Tables from files and DataFrames, and the columns in them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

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

_MAX_TITLE_ROWS = 20


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Start the message of any error about a table's content with where the table came from."""
    try:
        yield
    except (ValueError, duckdb.Error) as error:
        origin = "DataFrame" if isinstance(source, pd.DataFrame) else source
        # DuckDB goes on to suggest options of its own, which users cannot set.
        cause = re.split(r"Possible (?:fixes|Solution)|The search space used", str(error))[0]
        raise ValueError(f"{origin}: {cause.strip()}") from None


def read_table(source: Source, item_column: str | None) -> pd.DataFrame:
    """Return a table without its empty rows, indexed by row number from 1.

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
        table = _query("read_json(?, sample_size = -1, hive_partitioning = false)", path)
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


def _read_text(path: Path, item_column: str | None) -> pd.DataFrame:
    # The quote is fixed because DuckDB's sample of the file may happen to hold none.
    options = "header = false, all_varchar = true, quote = '\"', escape = '\"', comment = ''"
    cells = _query(f"read_csv(?, {options}, hive_partitioning = false)", path).apply(as_text)
    for number, row in enumerate(cells.head(_MAX_TITLE_ROWS).fillna("").to_numpy().tolist()):
        if matching_columns(row, "item", item_column):
            return cells.iloc[number + 1 :].set_axis(row, axis="columns")
    first = cells.iloc[0].tolist() if len(cells) else "nothing"
    raise ValueError(
        f"No header names the item column; the table starts with {first}. Add a header or name the "
        "column with `item=`, and check that all rows have the same number of cells."
    )


def _query(table_function: str, path: Path) -> pd.DataFrame:
    with duckdb.connect() as connection:
        rows = connection.sql(f"FROM {table_function}", params=[str(path)]).to_arrow_table()
    table: pd.DataFrame = rows.to_pandas()
    return table


def _plain(column: object) -> str:
    return re.sub(r":\w+$|[\W_]", "", str(column).lower())
