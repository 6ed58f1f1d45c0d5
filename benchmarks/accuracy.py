"""Run the recipes on one of the papers' data sets, and tabulate their figures.

    python -m benchmarks.accuracy FOLDER Beauty s3rec cl4srec --seeds 0 1 2

FOLDER holds the files of the S3-Rec authors' repository. A finished run is not run again.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
S3REC = "s3rec_pretrain_finetune.py --items {name}_item2attributes.json"
CL4SREC = "cl4srec_multitask.py"  # On ids alone.
PAPER = "--preset paper --epochs 80"  # Its loss and learning rate need more epochs.
VARIANTS = {
    "s3rec": S3REC,
    "s3rec-no-pretraining": f"{S3REC} --pretrain-epochs 0",
    "s3rec-paper": f"{S3REC} {PAPER}",
    "s3rec-paper-no-pretraining": f"{S3REC} {PAPER} --pretrain-epochs 0",
    "cl4srec": CL4SREC,
    "cl4srec-state": f"{CL4SREC} --summary state",
    "cl4srec-paper": f"{CL4SREC} {PAPER}",
}


def run(folder: Path, name: str, variant: str, seed: int, out: Path) -> pd.DataFrame:
    out = out.absolute() / name / f"{variant}-{seed}"
    if not any(out.glob("*/metrics.csv")):
        out.mkdir(parents=True, exist_ok=True)
        recipe, *flags = (word.format(name=name) for word in VARIANTS[variant].split())
        flags += ["--events", f"{name}.txt", "--out", str(out), "--seed", str(seed)]
        command = [sys.executable, str(ROOT / "recipes" / recipe), *flags]
        with open(out / "output.txt", "w") as output:
            subprocess.run(command, stdout=output, stderr=output, cwd=folder, check=True)
    return pd.read_csv(next(out.glob("*/metrics.csv"))).assign(variant=variant)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("name", help="Beauty, Sports_and_Outdoors or LastFM")
    parser.add_argument("variants", nargs="+", choices=VARIANTS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--out", type=Path, default=ROOT / "saved_models" / "benchmark")
    args = parser.parse_args()
    runs = pd.concat(
        run(args.folder, args.name, variant, seed, args.out)
        for seed in args.seeds
        for variant in args.variants
    )
    by_model = runs.groupby(["variant", "ranking", "model"], sort=False)[["hr@10", "ndcg@10"]]
    print(by_model.agg(["mean", "std"]).round(4).to_string())
