"""The commands' output. Users' text is escaped so that no terminal or spreadsheet runs it."""

import argparse
import glob
import logging
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from kseqrec.files import local_path, writing
from kseqrec.options import as_flags

if TYPE_CHECKING:
    import pandas as pd

    from kseqrec.catalog import Catalog
    from kseqrec.data import EventLog

# What a spreadsheet would run. A plain negative number is harmless, and is left as it is.
_FORMULA = r"'*\s*[=+@-]"
_NUMBER = r"-\d+(\.\d+)?"

logger = logging.getLogger(__name__)


def printable(text: str) -> str:
    """Escape the control characters that a terminal would act on."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def print_rows(rows: Iterable[tuple[str, str]]) -> None:
    """Print labels and values in two columns."""
    rows = list(rows)
    width = max(len(label) for label, _ in rows)
    for label, value in rows:
        print(printable(as_flags(f"{label:{width}}  {value}".rstrip())))


def metric_rows(metrics: Mapping[str, float]) -> list[tuple[str, str]]:
    """Format metrics for `print_rows`."""
    return [(name, f"{value:.4f}") for name, value in metrics.items()]


def tell_of(log: "EventLog") -> None:
    """Say what was read, and what was left out."""
    from kseqrec.data.summary import column_rows

    users, items = len(log.users), len(log.catalog)
    logger.info(f"Read {len(log):,} events of {users:,} users on {items:,} items.")
    for label, names in column_rows(log.origin.columns if log.origin else {}):
        logger.info("%s: %s.", label, names)
    for reason, count in log.origin.removed.items() if log.origin else ():
        logger.info("Removed %s rows: %s.", f"{count:,}", reason)


def with_names(table: "pd.DataFrame", catalog: "Catalog") -> "pd.DataFrame":
    """Add a column with each item's name."""
    return table.assign(name=table["item"].map(catalog.name_of))


def check_out(args: argparse.Namespace) -> None:
    """Refuse an --out that is no file, or that is one of the command's inputs."""
    if args.out is None:
        return
    args.out = out = local_path(args.out)
    if out.is_dir():
        raise IsADirectoryError(f"{out} is a folder. Name a file in --out, such as {out}/next.csv.")
    if out.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ValueError(f"{out.suffix} cannot be written. Spreadsheets open a .csv file too.")
    lists = [value for value in vars(args).values() if isinstance(value, list)]
    lists += getattr(args, "history", None) or []
    files = [part for some in lists for part in some if isinstance(part, os.PathLike)]
    named = [*getattr(args, "events", ()), *files, *filter(None, [args.available])]
    inputs = [*named, *(file for name in named for file in glob.glob(os.fspath(name)))]
    inputs += Path(args.folder).glob("report.*")
    # A file within a folder of events would be read as events the next time.
    is_input = any(out.resolve().is_relative_to(Path(path).resolve()) for path in inputs)
    if out.suffix in (".keras", ".npz") or is_input:
        raise FileExistsError(f"Writing to {out} would destroy an input. Name another in --out.")


def write_table(table: "pd.DataFrame", path: Path | None) -> None:
    """Write CSV, or by the suffix Parquet or JSON lines, which hold every id exactly."""
    if path is None:
        _spreadsheet_safe(table).to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    with writing(path) as draft:
        if (suffix := path.suffix.lower()) == ".parquet":
            table.to_parquet(draft, index=False)
        elif suffix in (".jsonl", ".ndjson", ".json"):
            table.to_json(draft, orient="records", lines=True, force_ascii=False)
        else:
            _spreadsheet_safe(table).to_csv(
                draft, index=False, sep="\t" if ".tsv" in path.suffixes else ","
            )


def _spreadsheet_safe(table: "pd.DataFrame") -> "pd.DataFrame":
    """Put an apostrophe before text that would run as a formula, or that starts like such text."""
    safe = table.copy()
    for name, cells in table.select_dtypes(exclude=["number", "bool"]).astype("str").items():
        runs = cells.str.match(_FORMULA) & ~cells.str.fullmatch(_NUMBER)
        safe[name] = cells.mask(runs, "'" + cells)
    return safe
