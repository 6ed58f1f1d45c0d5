"""Run the S3-Rec recipe on one of the paper's data sets, and tabulate its figures.

    python -m benchmarks.s3rec_accuracy FOLDER LastFM --variants full no-pretraining --seeds 0 1 2

FOLDER holds the files of the authors' repository. A finished run is not run again.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
VARIANTS = {
    "full": [],
    "no-pretraining": ["--pretrain-epochs", "0"],
    # Its loss and learning rate need more epochs than the default's.
    "paper": ["--preset", "paper", "--epochs", "80"],
    "paper-no-pretraining": ["--preset", "paper", "--epochs", "80", "--pretrain-epochs", "0"],
}


def run(folder: Path, name: str, variant: str, seed: int, out: Path) -> pd.Series:
    out = out / name / f"{variant}-{seed}"
    result = out / "result.json"
    if not result.exists():
        out.mkdir(parents=True, exist_ok=True)
        files = ["--events", folder / f"{name}.txt"]
        files += ["--items", folder / f"{name}_item2attributes.json"]
        recipe = ROOT / "recipes" / "s3rec_pretrain_finetune.py"
        command = [sys.executable, recipe, *files, "--out", out, "--seed", seed, *VARIANTS[variant]]
        started = time.perf_counter()
        with open(out / "output.txt", "w") as output:
            subprocess.run(list(map(str, command)), stdout=output, stderr=output, check=True)
        seconds = time.perf_counter() - started
        newest = max(out.glob("*/metrics.csv"), key=lambda path: int(path.parent.name))
        table = pd.read_csv(newest, index_col="ranking").query("model == 'S3-Rec'")
        figures = {
            f"{row}: {c}": table.at[row, c] for row in table.index for c in ("hr@10", "ndcg@10")
        }
        pd.Series({**figures, "seconds": seconds}).to_json(result)
    return pd.read_json(result, typ="series")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("name", help="Beauty, Sports_and_Outdoors or LastFM")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["full"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--out", type=Path, default=ROOT / "saved_models" / "benchmark")
    args = parser.parse_args()
    runs = {
        (variant, seed): run(args.folder, args.name, variant, seed, args.out)
        for seed in args.seeds
        for variant in args.variants
    }
    summary = pd.DataFrame(runs).T.groupby(level=0, sort=False).agg(["mean", "std"])
    print(summary.T.round(4).to_string())
