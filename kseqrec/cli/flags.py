"""The flags that several commands share, and the logs that they describe."""

import argparse
import csv
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import kseqrec
from kseqrec.cli.output import tell_of
from kseqrec.ids import names_a_file
from kseqrec.options import ReadOptions

if TYPE_CHECKING:
    from kseqrec.catalog import Catalog
    from kseqrec.data import EventLog
    from kseqrec.models import Task

PUBLIC = "public:"

_TITLES = {
    "items": "what is known about the items",
    "vectors": "ready-made item vectors",
    "layout": "how the files are written",
    "events": "what the events mean",
    "filters": "filters (each says what it removed)",
}


def comma_list(text: str) -> list[str]:
    """Split at commas, as a line of CSV is."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [])]


@dataclass(frozen=True)
class FileName(os.PathLike[str]):
    """A file among a flag's ids. Unlike a `Path`, it leaves a URL as it is."""

    text: str

    def __fspath__(self) -> str:
        return self.text


def id_list(text: str) -> list[str | FileName]:
    """Split ids at commas. A file's name is never taken for an id."""
    parts = [text] if os.path.exists(text) else comma_list(text)
    return [FileName(part) if names_a_file(part) else part for part in parts]


def at_least_one(text: str) -> int:
    """Read a count."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def add_model(parser: argparse.ArgumentParser) -> None:
    """Add the model's folder."""
    parser.add_argument("folder", metavar="DIR", help="a folder that `kseqrec train` wrote")


def add_events(parser: argparse.ArgumentParser, count: str = "+") -> None:
    """Add the log's files."""
    parser.add_argument(
        "events",
        nargs=count,
        metavar="EVENTS",
        help=f"files, folders or URLs; - for standard input; or a set such as {PUBLIC}beauty",
    )
    add_local_copy(parser)


def add_local_copy(parser: argparse.ArgumentParser) -> None:
    """Add the flag for a local copy of a public dataset."""
    parser.add_argument("--local-copy", metavar="DIR", help="holds a public set's original files")


def add_histories(parser: argparse.ArgumentParser) -> None:
    """Add the two ways to give histories."""
    add_events(parser, "*")
    parser.add_argument(
        "--history",
        metavar="IDS",
        type=id_list,
        action="append",
        help="one user's items, oldest first; repeat the flag to give one visit each time",
    )


def add_lists(parser: argparse.ArgumentParser) -> None:
    """Add the flags for the number of recommendations and for item names."""
    add = parser.add_argument
    add("-k", metavar="N", type=at_least_one, default=10, help="items for each; default: 10")
    add("--names", action="store_true", help="add a column with the items' names")


def add_available(parser: argparse.ArgumentParser) -> None:
    """Add the flag for the items in stock."""
    meaning = "the items in stock, one id on each line or as a table; others are in no answer"
    parser.add_argument("--available", metavar="FILE", help=meaning)


def add_out(parser: argparse.ArgumentParser) -> None:
    """Add the file for a table of results."""
    meaning = "a .csv, .parquet or .jsonl file; default: stdout"
    parser.add_argument("--out", metavar="FILE", help=meaning)


def add_seen(parser: argparse.ArgumentParser, default: str = "as chosen in training") -> None:
    """Add the two flags that include or exclude seen items."""
    add = parser.add_mutually_exclusive_group().add_argument
    choice: dict[str, Any] = {"dest": "exclude_seen", "action": "store_const"}
    add(
        "--include-seen",
        const=False,
        help="let lists hold all that a user has taken, and count reloads as targets",
        **choice,
    )
    add("--exclude-seen", const=True, help=f"leave that out; default: {default}", **choice)


def add_reading(parser: argparse.ArgumentParser, with_items: bool = True) -> None:
    """Add a flag for each of `ReadOptions`. One that is not given is None."""
    left_out = () if with_items else ("items", "vectors")
    titles = {name: title for name, title in _TITLES.items() if name not in left_out}
    groups = {name: parser.add_argument_group(title) for name, title in titles.items()}
    if with_items:
        groups["items"].add_argument("--items", metavar="FILE", help="a row for each item")
        groups["items"].add_argument(
            "--attributes",
            metavar="COL,...",
            type=comma_list,
            help="its columns to learn from; default: those of labels that recur",
        )
    for option in (one for one in fields(ReadOptions) if one.metadata["group"] in groups):
        metavar = option.metadata["metavar"]
        kind = comma_list if metavar.endswith("...") else int if metavar == "N" else str
        switch = {"action": argparse.BooleanOptionalAction}
        value: dict[str, Any] = {"metavar": metavar, "type": kind} if metavar else {**switch}
        if metavar == "IDS":
            value |= {"type": id_list, "action": "extend"}
        elif metavar == "CONDITION":
            value |= {"action": "append"}
        groups[option.metadata["group"]].add_argument(
            "--" + option.name.replace("_", "-"),
            help=option.metadata["help"].replace("%", "%%"),
            default=None,
            **value,
        )


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `read_events` that the flags give."""
    names = ("items", "attributes", *(option.name for option in fields(ReadOptions)))
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def read_log(args: argparse.Namespace) -> "EventLog":
    """Read the log that the flags describe."""
    if name := _public_name(args):
        return kseqrec.datasets.load(name, args.local_copy, **reading_options(args))
    return kseqrec.read_events(args.events, **reading_options(args))


def inherited_options(model: "Task", args: argparse.Namespace, *unwanted: str) -> dict[str, Any]:
    """Return how the model's own log was read, as far as that applies to this command."""
    if (record := getattr(model, "record", None)) is None:
        return {}
    stored: dict[str, Any] = record.options_for_newer_log(*unwanted)
    if getattr(args, "items", None):
        stored |= record.item_options
    elif hasattr(args, "items"):
        stored |= {n: v for n, v in record.item_options.items() if n in ("domain", "hierarchy")}
    return stored


def read_log_for(model: "Task", args: argparse.Namespace, *unwanted: str) -> "EventLog":
    """Read a log as the model's own was read, apart from the `unwanted` options and the flags."""
    earlier, options = inherited_options(model, args, *unwanted), reading_options(args)
    if name := _public_name(args):
        dropped = [*earlier.get("drop_users", ()), *options.get("drop_users", ())]
        options |= {"drop_users": dropped} if dropped else {}
        return kseqrec.datasets.load(name, args.local_copy, **(earlier | options))
    return kseqrec.data.read_again(args.events, earlier, **options)


def read_histories(model: "Task", args: argparse.Namespace) -> "EventLog | list[list[Any]]":
    """Read the histories given by the flags of `add_histories`, without the training filters."""
    from kseqrec.record.training_record import TRAINING_FILTERS

    if bool(args.events) == (args.history is not None):
        raise ValueError("Give either a log of events or --history, as in --history sku-1,sku-9.")
    if not args.events:
        visits = [read_id_flag(model, args, "history", ids) for ids in args.history]
        return visits if len(visits) == 1 else [visits]
    tell_of(log := read_log_for(model, args, *TRAINING_FILTERS))
    require_known(model.backbone.catalog, log.catalog.items)
    return log


def read_id_flag(model: "Task", args: argparse.Namespace, name: str, given: Any = None) -> Any:
    """Return a flag's ids, given directly or in files. A filter may have a list for each user."""
    from kseqrec.io.id_lists import ids_in
    from kseqrec.ranking.requests import filter_of

    if (given := getattr(args, name) if given is None else given) is None:
        return None
    catalog, inherited = model.backbone.catalog, inherited_options(model, args)
    # A list inherits the log's column names, but not its encoding, which could garble it silently.
    options = {n: inherited.get(n) for n in ("user", "item")} | reading_options(args)
    reading = ReadOptions(
        options["user"], options["item"], encoding=options.get("encoding") or "utf-8"
    )
    if name == "available":
        return ids_in(given, name, reading)
    parts = [_id_or_file(part, catalog) for part in given]
    if name in ("history", "sources") or not any(isinstance(part, FileName) for part in parts):
        return ids_in(parts, name, reading)
    return filter_of(parts[0] if len(parts) == 1 else parts, name, catalog, reading)


def _id_or_file(part: str | FileName, catalog: "Catalog") -> str | FileName:
    if not isinstance(part, FileName) or part.text not in catalog:
        return part
    if os.path.exists(part.text):
        raise ValueError(
            f"{part.text!r} is both an item and a file. Write ./{part.text} for the file, or run "
            "the command in another folder."
        )
    return part.text


def require_known(catalog: "Catalog", items: Sequence[str]) -> None:
    """Raise an error if the model knows none of the ids, as with another shop's."""
    if not catalog.encode(items).any():
        raise ValueError(
            "The model knows none of these items, so it has nothing to go on. Its ids are spelled "
            f"like {list(catalog.items[:3])}."
        )


def _public_name(args: argparse.Namespace) -> str | None:
    if len(args.events) == 1 and args.events[0].startswith(PUBLIC):
        return str(args.events[0].removeprefix(PUBLIC))
    if args.local_copy:
        raise ValueError(f"--local-copy goes with a public set, such as {PUBLIC}beauty.")
    return None
