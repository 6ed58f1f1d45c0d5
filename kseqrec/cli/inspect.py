"""Show a log's statistics, and how `train` would split it."""

import argparse
import json

import kseqrec
from kseqrec.cli import flags
from kseqrec.cli.output import print_rows

USAGE = "EVENTS... [--items FILE] [--json] [more options]"


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_events(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    flags.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    log = flags.read_log(args)
    summary = kseqrec.data.summarize(log)
    try:
        split = kseqrec.data.choose_split(log.skipping_reloads())
        plan = f"{split.description} {kseqrec.data.seen_choice(split.train).reason}"
    except ValueError as obstacle:
        plan = str(obstacle)
    if args.json:
        print(json.dumps({**summary, "training": plan}, indent=2))
    else:
        print_rows([*kseqrec.data.summary.summary_rows(summary), ("Training", plan)])
