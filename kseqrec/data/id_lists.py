"""A list of item ids, such as the stock, from a file or a table."""

import csv
import re
from pathlib import Path

import pandas as pd

from kseqrec.data.cells import as_text
from kseqrec.data.delimited import NoHeader, lines_of, open_text
from kseqrec.data.id_checks import check_rounding
from kseqrec.data.item_table import id_column_of, id_columns_in, open_items
from kseqrec.data.tables import Source, naming
from kseqrec.options import ReadOptions

_STOCK_COLUMN = re.compile(r"(?i)avail|stock|quantity|qty|inventory|on.?hand|active|status")
_NONE_LEFT = (
    r"(?i)0+([.,]0*)?|-[\d.,]+|false|f|no|n|out.?of.?stock|sold.?out|(un|not.?)available"
    r"|inactive|discontinued|disabled|archived|deleted|draft"
)


def read_ids(source: Source, item: str | None = None, encoding: str = "utf-8") -> list[str]:
    """Return the distinct ids of a file with one on each line, or of a table's item column.

    Args:
        source: A file or a frame, as for `read_events`.
        item: The column, if its name is not a usual one.
        encoding: That of a text file.
    """
    options = ReadOptions(item=item, encoding=encoding)
    with naming(source):
        try:
            table = open_items(source, options)
        except NoHeader:
            ids = _one_on_each_line(Path(source), options)
        else:
            column = id_column_of(table.columns, options)
            stocks = [name for name in table.columns if _STOCK_COLUMN.search(str(name))]
            rows = table.read([*dict.fromkeys([column, *stocks])])
            ids = as_text(rows.pop(column)).dropna()
            for name, cells in rows.items():
                _refuse_sold_out(as_text(cells).loc[ids.index], str(name), table.unit)
        check_rounding(ids.value_counts(), "item", str)
        if not len(ids):
            raise ValueError("There is no id in it.")
    return list(ids.unique())


def _one_on_each_line(path: Path, options: ReadOptions) -> pd.Series:
    with open_text(path, options.encoding) as file:
        # Only the quotes are undone: a comma in a lone column is part of the id.
        lines = ["".join(next(csv.reader([line], delimiter="\0"), [])) for line in lines_of(file)]
    ids = as_text(pd.Series(lines, dtype="str")).dropna()
    return ids[1:] if id_columns_in(ids[:1].tolist(), options) else ids


def _refuse_sold_out(cells: pd.Series, column: str, unit: str) -> None:
    """Every row counts as available, so a table that says otherwise would be misread."""
    for row, cell in cells[cells.str.fullmatch(_NONE_LEFT) | cells.isna()].fillna("")[:1].items():
        raise ValueError(
            f"{unit} {row}, column {column!r}: {cell!r} suggests that the item is not available, "
            "but every row counts. Keep only the rows of available items, or remove the column."
        )
