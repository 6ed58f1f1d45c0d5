"""Test figures of `kseqrec.train` with its defaults and no refit, beside the baselines.

    python -m benchmarks.default_model Beauty.txt --items Beauty_item2attributes.json

It takes the command line's flags for reading a log.
"""

import argparse
import time

import pandas as pd

import kseqrec
from kseqrec.cli import flags
from kseqrec.layers import common


def main(args: argparse.Namespace) -> None:
    if args.large_table:
        common.LARGE_TABLE = args.large_table
    log, rows = flags.read_log(args), []
    for seed in args.seeds:
        started = time.perf_counter()
        options = {"split": args.split, "mixed_precision": args.mixed_precision}
        record = kseqrec.train(log, refit=False, seed=seed, **options).record
        assert record is not None
        report, seconds = record.report, time.perf_counter() - started
        print(f"Seed {seed}, {seconds:.0f} s: {report['verdict']['text']}", flush=True)
        rows += [*report["comparison"], {"name": "KSeqRec, validation", **report["validation"]}]
    by_name = pd.DataFrame(rows).groupby("name", sort=False)[["hr@10", "ndcg@10"]]
    print(f"{log}\n{report['split']['description']} {report['split']['scored_targets']:,} targets.")
    print(by_name.agg(["mean", "std"]).round(4).to_string())
    print({term: round(weight, 1) for term, weight in report["blend"].items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    flags.add_events(parser)
    flags.add_reading(parser)
    parser.add_argument("--split", choices=["time", "last"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--mixed-precision", action="store_true")
    parser.add_argument("--large-table", type=int, help="rows; try a large catalogue's ways on any")
    main(parser.parse_args())
