"""The files of the S3-Rec paper's benchmarks."""

import json
import re
from pathlib import Path

import pandas as pd

from kseqrec.data.tables import Source, Table, is_path, naming, table_of

UNIT = "Event"  # What an error counts in, as a line holds many.


def is_paper_format(source: Source) -> bool:
    """Tell whether this is a .txt file that starts with nothing but integers and spaces."""
    if not (is_path(source) and Path(source).suffix.lower() == ".txt" and Path(source).is_file()):
        return False
    with open(source, encoding="utf-8-sig", errors="replace") as lines:
        return bool(re.fullmatch(r"\s*\d+( +\d+)+\s*", next(filter(str.strip, lines), "")))


def read_histories(path: Path) -> dict[str, list[str]]:
    """Read lines that each hold a user, then that user's items, oldest first."""
    histories: dict[str, list[str]] = {}
    for user, *items in filter(None, map(str.split, path.read_text("utf-8-sig").splitlines())):
        if user in histories:
            raise ValueError(
                f"User {user} has several lines, so this is not the papers' format of one history "
                "a line. Name its columns, as in `columns=['user', 'item', 'timestamp']`."
            )
        histories[user] = items
    return histories


def open_histories(path: Path) -> Table:
    """Open such a file as a table of `user`, `item` and `order`."""
    events = pd.Series(read_histories(path)).explode().dropna().astype("str")
    columns = {"user": events.index, "item": events.array, "order": range(len(events))}
    return table_of(pd.DataFrame(columns, index=pd.RangeIndex(1, len(events) + 1)), UNIT)


def read_attribute_map(path: Path) -> dict[str, list[object]]:
    """Read a JSON object from items to lists of attributes."""
    with naming(path):
        mapping = json.loads(path.read_text("utf-8-sig"))
        if not isinstance(mapping, dict) or not all(isinstance(v, list) for v in mapping.values()):
            raise ValueError('Expected an object from items to attributes, as in {"4": [1, 2]}.')
    return mapping
