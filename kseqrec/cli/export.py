"""Write a model as the next numbered SavedModel version, for TF Serving."""

import argparse

import kseqrec
from kseqrec.cli import flags

USAGE = "DIR saved_models/NAME [--include-seen | --exclude-seen]"


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_model(parser)
    parser.add_argument("target", metavar="saved_models/NAME", help="versions there are left alone")
    flags.add_seen(parser)


def run(args: argparse.Namespace) -> None:
    print(kseqrec.export(kseqrec.load(args.folder), args.target, exclude_seen=args.exclude_seen))
