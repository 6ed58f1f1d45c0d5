"""Run a paper's tables on the public sets, and print our figures beside the published ones.

    python recipes/reproduce.py s3rec --sets beauty lastfm --ablation
    python recipes/reproduce.py cl4srec --sets beauty sports
    python recipes/reproduce.py cgrec

Each run is `kseqrec train --preset paper --no-refit`, and takes minutes to half an hour. For its
metrics in full ranking, S3-Rec is fine-tuned further, with early stopping by that ranking. After an
interruption, the same command goes on where it stopped. Delete --out to start anew.

CGRec's logs are not public, so its studies run on the demo set, with no published figures.
"""

import argparse
import time
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import cgrec_cross_domain
import common
import keras
import pandas as pd

import kseqrec
from kseqrec.callbacks import RankingMetrics
from kseqrec.cli import flags
from kseqrec.data import Split
from kseqrec.datasets.s3rec_builder import SOURCE, STEMS
from kseqrec.models import S3Rec
from kseqrec.models.s3rec import TASK_WEIGHTS
from kseqrec.workflows import batch_size_for

VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "s3rec": {"S3-Rec": {}, "no pre-training": {"pretraining": False}},
    "cl4srec": {"CL4SRec": {}, "no contrast": {"contrastive_weight": 0}},
}
ABLATION = {f"no {task}": {"pretraining": {"task_weights": {task: 0}}} for task in TASK_WEIGHTS}
METRICS = ["full hr@10", "full ndcg@10", "sampled hr@10", "sampled ndcg@10"]
# S3-Rec's and its SASRec's sampled metrics are from Zhou et al. (2020), and their full ones from
# the authors' repository. CL4SRec's and its SASRec's are from Qin et al. (ICSRec, 2024).
PUBLISHED = {
    ("beauty", "S3-Rec"): (0.0647, 0.0327, 0.5506, 0.3732),
    ("sports", "S3-Rec"): (0.0385, 0.0204, 0.5614, 0.3538),
    ("lastfm", "S3-Rec"): (0.0743, 0.0427, 0.5835, 0.3583),
    ("beauty", "no pre-training"): (0.0605, 0.0318, 0.4696, 0.3156),
    ("sports", "no pre-training"): (None, None, 0.4622, 0.2869),
    ("lastfm", "no pre-training"): (None, None, 0.4706, 0.2755),
    ("beauty", "CL4SRec"): (0.0642, 0.0345, None, None),
    ("sports", "CL4SRec"): (0.0369, 0.0191, None, None),
    ("beauty", "no contrast"): (0.0624, 0.0342, None, None),
    ("sports", "no contrast"): (0.0333, 0.0177, None, None),
}
WITH_FIXED_NEGATIVES = ["lastfm"]


def main(args: argparse.Namespace) -> None:
    if args.paper == "cgrec":
        study = ["--preset", "paper", "--study", "alone", "ablation", "--out", args.out / "cgrec"]
        study += ["--seeds", len(args.seeds), *["--epochs", args.epochs] * bool(args.epochs)]
        cgrec_cross_domain.main(cgrec_cross_domain.parse_args([*map(str, study)]))
        return
    variants, rows = VARIANTS[args.paper] | (ABLATION if args.ablation else {}), []
    for name in args.sets:
        for seed in args.seeds:
            for variant, settings in variants.items():
                print(f"{name}, seed {seed}: {variant}", flush=True)
                folder = args.out / name / f"{variant}-{args.epochs or 'full'}-{seed}"
                run = partial(measure, args, name, folder, seed=seed, **settings)
                metrics = common.run_once(folder.with_suffix(".json"), run)
                if args.paper == "s3rec":
                    run = partial(measure_for_full_ranking, args, name, folder, seed)
                    metrics |= common.run_once(folder.with_suffix(".full.json"), run)
                rows.append({"set": name, "model": variant, **metrics})
    print(f"\nTest metrics: the mean and deviation of seeds {args.seeds}, (and the published one).")
    print(tabulate(pd.DataFrame(rows)).to_string())


def measure(args: argparse.Namespace, name: str, folder: Path, **settings: Any) -> dict[str, float]:
    split, started = split_of(name, args.local_copy), time.monotonic()
    settings |= {"model": args.paper, "preset": "paper", "epochs": args.epochs, "refit": False}
    model = kseqrec.train(split, folder, resume=True, exclude_seen=True, **settings)
    metrics = {"minutes": (time.monotonic() - started) / 60}
    for ranking, negatives in ("full", None), ("sampled", negatives_of(name, args.local_copy)):
        found = kseqrec.evaluate(model, split.test, k=10, negatives=negatives)
        metrics |= {f"{ranking} {metric}": value for metric, value in found.items()}
    return metrics


def measure_for_full_ranking(
    args: argparse.Namespace, name: str, folder: Path, seed: int
) -> dict[str, float]:
    """Fine-tune further and stop by full ranking, as the authors do for their full metrics."""
    keras.utils.set_random_seed(seed)
    split, model = split_of(name, args.local_copy), kseqrec.load(folder)
    paper, train = replace(S3Rec.paper, monitor="ndcg@20", negatives=None), split.train
    batches = train.with_catalog(model.catalog).to_dataset(batch_size_for(train), seed=seed)
    model.compile(paper.optimizer((epochs := args.epochs or paper.epochs) * len(batches)))
    stopping = RankingMetrics(split.validation.sample(10_000), **paper.stopping)
    model.record = None  # It says that validation targets were used, so they would be skipped.
    model.fit(batches, epochs=epochs, callbacks=[stopping], verbose=0)
    return {f"full {n}": value for n, value in kseqrec.evaluate(model, split.test, k=10).items()}


@cache
def split_of(name: str, local_copy: str | None) -> Split:
    return kseqrec.datasets.load(name, local_copy).leave_one_out()


def negatives_of(name: str, local_copy: str | None) -> int | dict[str, list[str]]:
    """Return each user's 99 negatives from the authors' repository, or else draw as many."""
    if name not in WITH_FIXED_NEGATIVES:
        return 99
    lists = kseqrec.read_events(f"{local_copy or SOURCE.rstrip('/')}/{STEMS[name]}_sample.txt")
    return {user: lists.history(user) for user in lists.users}


def tabulate(runs: pd.DataFrame) -> pd.DataFrame:
    groups = runs.groupby(["set", "model"], sort=False)
    means, spreads = groups[METRICS].mean(), groups[METRICS].std()
    published = pd.DataFrame(PUBLISHED, index=METRICS).T.reindex(means.index).astype(float)
    table = means.map("{:.4f}".format)
    for extra, form in (spreads, " ± {:.4f}"), (published, " ({:.4f})"):
        table += extra.map(form.format).where(extra.notna(), "")
    return table.assign(minutes=groups["minutes"].mean().round(1))


def parse_args() -> argparse.Namespace:
    parser = common.make_parser(__doc__)
    add = parser.add_argument
    add("paper", choices=[*VARIANTS, "cgrec"])
    add("--sets", nargs="+", choices=STEMS, default=["beauty"], help="default: beauty")
    add("--ablation", action="store_true", help="also pre-train S3-Rec without each task in turn")
    add("--seeds", type=int, nargs="+", default=[0, 1, 2], metavar="N", help="default: 0 1 2")
    add("--epochs", type=flags.at_least_one, help="for a quick trial; pre-training shrinks with it")
    add("--out", type=Path, default=Path("saved_models", "reproduce"), help="default: %(default)s")
    flags.add_local_copy(parser)
    args = parser.parse_args()
    if args.ablation and args.paper != "s3rec":
        parser.error("--ablation goes with s3rec.")
    return args


if __name__ == "__main__":
    with kseqrec.show_progress():
        main(parse_args())
