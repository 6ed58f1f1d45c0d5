"""Test figures of `kseqrec.train` with its defaults and no refit, beside the baselines.

    python -m benchmarks.default_model Beauty.txt --items Beauty_item2attributes.json

It takes the command line's flags for reading a log. `--without` shows what an input adds.
"""

import argparse
import json
import time

import pandas as pd

import kseqrec
from kseqrec.cli import flags
from kseqrec.data import EventLog
from kseqrec.layers import common
from kseqrec.schema import TIME, TYPE

METRICS = ["hr@10", "recall@10", "ndcg@10", "hr@20", "mrr@20"]
INPUTS = {"types": TYPE, "times": TIME, "text": "names", "second-step": None}


def without(log: EventLog, inputs: list[str]) -> EventLog:
    dropped, parts = [INPUTS[name] for name in inputs], json.loads(log.catalog.to_json())
    parts["schema"] = [column for column in log.catalog.schema if column.name not in dropped]
    kept = {name: part for name, part in parts.items() if name not in dropped}
    return log.with_catalog(kseqrec.Catalog(**kept)) if inputs else log


def main(args: argparse.Namespace) -> None:
    if args.large_table:
        common.LARGE_TABLE = args.large_table
    data = (
        kseqrec.read_split(args.events, args.test, **flags.reading_options(args))
        if args.test
        else without(flags.read_log(args), args.without)
    )
    options = {name: getattr(args, name) for name in ("split", "mixed_precision", "exclude_seen")}
    options["second_step"], rows = "second-step" not in args.without, []
    for seed in args.seeds:
        started = time.perf_counter()
        record = kseqrec.train(data, refit=False, seed=seed, **options).record
        assert record is not None
        report, seconds = record.report, time.perf_counter() - started
        print(f"Seed {seed}, {seconds:.0f} s: {report['verdict']['text']}", flush=True)
        rows += report["comparison"]
        rows += [
            {"name": key, **report[key]} for key in ("test_bare", "validation") if key in report
        ]
    by_name = pd.DataFrame(rows).groupby("name", sort=False)[METRICS]
    print(f"{report['split']['description']} {report['split']['scored_targets']:,} targets.")
    print(by_name.agg(["mean", "std"]).round(4).to_string())
    for group in report["slices"]["item_popularity"]:
        print(f"{group['group']}: {group['targets']:,} targets, HR@10 {group['hr@10']:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    flags.add_events(parser)
    flags.add_reading(parser)
    flags.add_seen(parser)
    parser.add_argument("--split", choices=["time", "last"])
    parser.add_argument("--test", help="a ready split's test events")
    parser.add_argument("--without", nargs="+", choices=INPUTS, default=[])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--mixed-precision", action="store_true")
    parser.add_argument("--large-table", type=int, help="rows; try a large catalogue's ways on any")
    main(parser.parse_args())
