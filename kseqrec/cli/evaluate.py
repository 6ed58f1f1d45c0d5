"""Evaluate a model on those events of a log that it was not trained on.

Give it whole histories, since later events are predicted from earlier ones. Files are read as they
were in training, unless flags say otherwise. If the model was trained on all events, its stored
test metrics are shown.
"""

import argparse
import json
import logging

import kseqrec
from kseqrec.cli import flags
from kseqrec.cli.output import metric_rows, print_rows, tell_of

USAGE = "DIR EVENTS... [--json] [more options]"

logger = logging.getLogger(__name__)


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_model(parser)
    flags.add_events(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    flags.add_seen(parser)
    flags.add_reading(parser, with_items=False)


def run(args: argparse.Namespace) -> None:
    model = kseqrec.load(args.folder)
    if getattr(model, "record", None) is None:
        raise ValueError(
            f"{args.folder} is not from `kseqrec train`, so nothing says which events it has "
            "learned from. Score it in Python, on the split that it was trained with."
        )
    tell_of(log := flags.read_log_for(model, args))
    try:
        metrics = kseqrec.evaluate(model, log, exclude_seen=args.exclude_seen)
        values = dict(metrics)
        logger.info(f"Scored {metrics.num_targets:,} targets, against the whole catalogue.")
        if share := metrics.unknown_share:
            logger.info(f"{share:.1%} of their items have no training event to predict.")
    except kseqrec.ranking.NothingToEvaluate as reason:
        report = model.record.report
        if not (values := report["test"]):
            raise
        logger.info(
            "%s\nThese are the stored metrics of its own test. %s %s",
            *(reason, report["exclude_seen_reason"], report["refit_note"]),
        )
    if args.json:
        print(json.dumps(values, indent=2))
    else:
        print_rows(metric_rows(values))
