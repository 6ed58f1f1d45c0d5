"""Name the next items for each user of a log, or for one history.

The result is CSV with the columns user, rank, item and score. Files are read as they were in
training, unless flags say otherwise; filters by date and count are not repeated.
"""

import argparse
from pathlib import Path

import kseqrec
from kseqrec.cli import flags
from kseqrec.cli.output import tell_of, write_table

USAGE = "DIR (EVENTS... | --history ID,ID,...) [-k N] [--out FILE] [more options]"


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_model(parser)
    flags.add_events(parser, "*")
    add = parser.add_argument
    add("--history", metavar="ID,...", type=flags.comma_list, help="one user's items, oldest first")
    add("-k", metavar="N", type=flags.at_least_one, default=10, help="items for each; default: 10")
    add("--names", action="store_true", help="add a column with the items' names")
    add("--in-domain", metavar="NAME", help="recommend only this domain's items")
    add("--out", metavar="FILE", type=Path, help="a .csv, .parquet or .jsonl file; default: stdout")
    flags.add_seen(parser)
    flags.add_reading(parser, with_items=False)


def run(args: argparse.Namespace) -> None:
    if bool(args.events) == (args.history is not None):
        raise ValueError("Give either a log of events or --history, as in --history sku-1,sku-9.")
    if args.out is not None:
        _check_out(args.out, args.events)
    model = kseqrec.load(args.folder)
    if args.events:
        unwanted = ("since", "until", "min_user_events", "min_item_events")
        tell_of(histories := flags.read_log_for(model, args, *unwanted))
    table = kseqrec.recommend(
        model,
        histories if args.events else [args.history],
        args.k,
        exclude_seen=args.exclude_seen,
        domain=args.in_domain,
    )
    catalog = model.backbone.catalog
    if not catalog.encode(histories.catalog.items if args.events else args.history).any():
        raise ValueError(
            "The model knows none of these items, so it has nothing to go on. Its ids are spelled "
            f"like {list(catalog.items[:3])}."
        )
    write_table(
        table.assign(name=table["item"].map(catalog.name_of)) if args.names else table, args.out
    )


def _check_out(out: Path, events: list[str]) -> None:
    if out.is_dir():
        raise IsADirectoryError(f"{out} is a folder. Name a file in --out, such as {out}/next.csv.")
    if out.suffix == ".keras" or out.resolve() in {Path(path).resolve() for path in events}:
        raise FileExistsError(f"Writing to {out} would destroy an input. Name another in --out.")
