"""The flags that several commands share, and the logs that they describe."""

import argparse
import csv
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import kseqrec
from kseqrec.options import ReadOptions

if TYPE_CHECKING:
    from kseqrec.data import EventLog
    from kseqrec.models import Task

PUBLIC = "public:"

_TITLES = {
    "items": "what is known about the items",
    "layout": "how the files are written",
    "events": "what the events mean",
    "filters": "filters (each says what it removed)",
}


def comma_list(text: str) -> list[str]:
    """Split at commas, as a line of CSV is."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [])]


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
        help=f"CSV, TSV, JSON lines or Parquet files; or a public set, such as {PUBLIC}beauty",
    )
    parser.add_argument("--local-copy", metavar="DIR", help="holds a public set's original files")


def add_seen(parser: argparse.ArgumentParser, default: str = "as chosen in training") -> None:
    """Add the two flags that override the seen filter."""
    add = parser.add_mutually_exclusive_group().add_argument
    choice: dict[str, Any] = {"dest": "exclude_seen", "action": "store_const"}
    add("--include-seen", const=False, help="let lists hold what a user has taken", **choice)
    add("--exclude-seen", const=True, help=f"leave that out; default: {default}", **choice)


def add_reading(parser: argparse.ArgumentParser, with_items: bool = True) -> None:
    """Add a flag for each of `ReadOptions`. One that is not given is None."""
    titles = {name: title for name, title in _TITLES.items() if with_items or name != "items"}
    groups = {name: parser.add_argument_group(title) for name, title in titles.items()}
    if with_items:
        groups["items"].add_argument("--items", metavar="FILE", help="a row for each item")
        groups["items"].add_argument(
            "--attributes",
            metavar="COL,...",
            type=comma_list,
            help="its columns to learn from; default: those whose values recur",
        )
    for option in (one for one in fields(ReadOptions) if one.metadata["group"] in groups):
        metavar = option.metadata["metavar"]
        kind = comma_list if metavar.endswith("...") else int if metavar == "N" else str
        value = {"metavar": metavar, "type": kind} if metavar else {"action": "store_true"}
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


def read_log_for(model: "Task", args: argparse.Namespace, *unwanted: str) -> "EventLog":
    """Read a log as the model's own was read, apart from the `unwanted` options and the flags."""
    stored = model.record.read_options if model.record else {}
    earlier = {name: value for name, value in stored.items() if name not in unwanted}
    if name := _public_name(args):
        options = {**earlier, **reading_options(args)}
        return kseqrec.datasets.load(name, args.local_copy, **options)
    return kseqrec.data.read_again(args.events, earlier, **reading_options(args))


def _public_name(args: argparse.Namespace) -> str | None:
    if len(args.events) == 1 and args.events[0].startswith(PUBLIC):
        return str(args.events[0].removeprefix(PUBLIC))
    if args.local_copy:
        raise ValueError(f"--local-copy goes with a public set, such as {PUBLIC}beauty.")
    return None
