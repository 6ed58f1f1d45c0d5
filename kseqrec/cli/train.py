"""Train a model, test it against baselines, and save it with a report.

The log is split by time if it has real times and enough later events, and otherwise by each
user's last visit. Training stops early when the validation metric stalls. After the test, the
model is refitted on all events.

With --from, files are read as they were for the earlier model, unless flags say otherwise.

Ctrl-C keeps the best model so far. After that or a kill, the same command with --resume continues.
Training uses all GPUs, and all workers that TF_CONFIG names.
"""

import argparse
import os
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kseqrec
from kseqrec.cli import flags
from kseqrec.cli.output import print_rows, tell_of
from kseqrec.files import local_path
from kseqrec.settings import MODELS, RunSettings
from kseqrec.time_limit import TimeLimit

if TYPE_CHECKING:
    from kseqrec.data import EventLog, Split
    from kseqrec.models import Task

USAGE = "EVENTS... --out DIR [--items FILE] [more options]"


def add_flags(parser: argparse.ArgumentParser) -> None:
    meaning = "go on from this model, on a newer log"
    parser.add_argument("--from", dest="start", metavar="DIR", help=meaning)
    meaning = "the model and training that give a paper's figures; goes with --model"
    parser.add_argument("--preset", type=str.lower, choices=["paper"], help=meaning)
    add = parser.add_argument_group("running").add_argument
    add("--resume", action="store_true", help="go on with the unfinished run in --out, if any")
    add("--max-time", metavar="SPAN", help="for the whole run, such as 90s, 15m or 1h30m")
    add("--max-length", metavar="N", type=flags.at_least_one, help="events read; default: 50")
    add("--batch-size", metavar="N", type=flags.at_least_one, help="rows, for all replicas")
    add("--learning-rate", metavar="RATE", type=float, help="at its peak; default: 0.005")
    meaning = "compute in bfloat16; default: on GPUs that have it"
    add("--mixed-precision", action=argparse.BooleanOptionalAction, help=meaning)
    add_shared_flags(parser)


def add_shared_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `tune` has too."""
    flags.add_events(parser)
    add = parser.add_argument
    add("--out", metavar="DIR", required=True, help="for model.keras and the report")
    add("--overwrite", action="store_true", help="replace a model that is already there")
    add("--model", type=str.lower, choices=list(MODELS), help="default: kseqrec")
    add("--epochs", metavar="N", type=flags.at_least_one, help="at most; default: up to 40")
    add("--no-refit", dest="refit", action="store_false", help="save the model as it was tested")
    flags.add_seen(parser, "left out if under a tenth of training events are repeats")
    ways = parser.add_argument_group("splitting")
    either = ways.add_mutually_exclusive_group().add_argument
    either("--split", choices=["time", "last"], help="default: time, if the log allows it")
    either("--test", metavar="FILE", nargs="+", help="ready-split test events; EVENTS are to train")
    ways.add_argument("--validation", metavar="FILE", nargs="+", help="goes with --test")
    flags.add_reading(parser)


def run(args: argparse.Namespace) -> None:
    args.max_time, args.out = TimeLimit.of(args.max_time), local_path(args.out)
    options = shared_options(args)
    if "TF_CONFIG" in os.environ:
        kseqrec.workflows.default_strategy()  # Before anything else uses TensorFlow.
    earlier = None if args.start is None else kseqrec.load(args.start)
    if earlier is not None and args.items and args.all_items is None:
        args.all_items = True
    data = read(args, earlier)  # Before `train` loads TensorFlow, so a mistake shows soon.
    workflows = kseqrec.workflows
    try:
        model = workflows.train(data, args.out, start_from=earlier, resume=args.resume, **options)
    except workflows.Interrupted as interrupted:
        show_result(interrupted.model, interrupted.folder or args.out)
        print("To finish the run, give the same command with --resume.")
        raise
    show_result(model, args.out)


def shared_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the run's settings that the flags give, once they are checked, and `overwrite`."""
    names = (*(one.name for one in fields(RunSettings)), "max_length", "preset")
    given = {name: value for name in names if (value := getattr(args, name, None)) is not None}
    RunSettings.of(**given)
    return {**given, "overwrite": args.overwrite}


def show_result(model: "Task", out: Path) -> None:
    """Print the test metrics and the verdict."""
    assert model.record is not None
    report = model.record.report
    names = ["hr@10", *["recall@10"] * model.catalog.has_visits, "ndcg@10"]
    tables = {f"{report['split']['scored_targets']:,} test targets": report["comparison"]}
    if baskets := report.get("open_basket"):
        tables[f"{baskets['targets']:,} open baskets"] = baskets["comparison"]
    rows = []
    for title, comparison in ((title, table) for title, table in tables.items() if table):
        rows += [("", ""), (title, "".join(f"{name.upper():11}" for name in names))]
        rows += [
            (one["name"], "".join(f"{one[name]:<11.4f}" for name in names)) for one in comparison
        ]
    if rows:
        print_rows(rows[1:])
    print(f"\n{report['verdict']['text']}\n{report['refit_note']}")
    if report["cut_short"]:
        from kseqrec.report.page import CUT_SHORT

        print(CUT_SHORT[report["cut_short"]])
    print(f"The model is in {out}. Open {out / 'report.html'} in a browser.")


def read(args: argparse.Namespace, earlier: "Task | None" = None) -> "EventLog | Split":
    """Read the log, or its ready-split parts."""
    if args.test:
        from kseqrec.io.reading import read_split_again

        inherited = {} if earlier is None else flags.inherited_options(earlier, args)
        files = args.events, args.validation, args.test
        split = read_split_again(*files, flags.reading_options(args), inherited)
        tell_of(split.log)
        return split
    if args.validation:
        raise ValueError("--validation goes with --test; add the file of test events.")
    tell_of(log := flags.read_log(args) if earlier is None else flags.read_log_for(earlier, args))
    return log
