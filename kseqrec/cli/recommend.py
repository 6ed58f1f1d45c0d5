"""Recommend the next items for each user of a log, or for one history.

The result is CSV with the columns user, rank, item and score. Files are read as they were in
training, unless flags say otherwise; filters by date and count are not applied again. A user
without a known item gets popular items.
"""

import argparse
from typing import Any

import kseqrec
from kseqrec.cli import flags
from kseqrec.cli.output import check_out, with_names, write_table

USAGE = "DIR (EVENTS... | --history ID,ID,...) [-k N] [--out FILE] [more options]"


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_model(parser)
    flags.add_histories(parser)
    flags.add_lists(parser)
    flags.add_out(parser)
    parser.add_argument("--mark-popular", action="store_true", help="add the column is_popular")
    flags.add_available(parser)
    flags.add_seen(parser)
    meaning = "complete the last visit, rather than predict the next"
    parser.add_argument("--open-basket", action="store_const", const=True, help=meaning)
    parser.add_argument("--at", metavar="TIME", help="when the lists are for, such as 2024-06-01")
    add = parser.add_argument_group("which items").add_argument
    ids: dict[str, Any] = {"metavar": "IDS", "type": flags.id_list, "action": "extend"}
    add("--excluded", help="leave these out: ID,... or a file", **ids)
    add("--allowed", help="only these, likewise", **ids)
    add("--in-domain", metavar="NAME", help="only this domain's")
    add(
        "--in-category",
        metavar="NAME,...",
        type=flags.comma_list,
        help="only this category's; or its path",
    )
    add("--candidates", help="score all of these, seen or not", **ids)
    flags.add_reading(parser, with_items=False)


def run(args: argparse.Namespace) -> None:
    filters = {
        "exclude_seen": args.exclude_seen,
        "open_basket": args.open_basket,
        "excluded": args.excluded,
        "allowed": args.allowed,
        "domain": args.in_domain,
        "category": args.in_category,
    }
    if args.candidates is not None and any(value is not None for value in filters.values()):
        raise ValueError("--candidates scores all that it names. To filter them, use --allowed.")
    check_out(args)
    model = kseqrec.load(args.folder)
    histories, available = (
        flags.read_histories(model, args),
        flags.read_id_flag(model, args, "available"),
    )
    filters |= {name: flags.read_id_flag(model, args, name) for name in ("excluded", "allowed")}
    if args.candidates is None:
        table = kseqrec.recommend(
            model, histories, args.k, at=args.at, available=available, **filters
        )
    else:
        candidates = flags.read_id_flag(model, args, "candidates")
        table = kseqrec.score(model, histories, candidates, at=args.at, available=available)
    table = table if args.mark_popular else table.drop(columns="is_popular")
    write_table(with_names(table, model.backbone.catalog) if args.names else table, args.out)
