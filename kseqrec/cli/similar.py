"""Name the items that are most like some items.

The result is CSV with the columns source, rank, item and score, which is a cosine.
"""

import argparse

import kseqrec
from kseqrec.cli import flags
from kseqrec.cli.output import check_out, with_names, write_table

USAGE = "DIR [ID...] [-k N] [--available FILE] [--out FILE] [--names]"


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_model(parser)
    parser.add_argument("sources", nargs="*", metavar="ID", help="default: every item")
    flags.add_lists(parser)
    flags.add_available(parser)
    flags.add_out(parser)


def run(args: argparse.Namespace) -> None:
    check_out(args)
    model = kseqrec.load(args.folder)
    catalog = model.backbone.catalog
    sources = args.sources or catalog.items
    flags.require_known(catalog, sources)
    table = kseqrec.similar(model, sources, args.k, available=flags.read_available(args, model))
    write_table(with_names(table, catalog) if args.names else table, args.out)
