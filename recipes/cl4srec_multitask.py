"""Train CL4SRec with and without its contrastive loss, test both, and export the former.

With no argument it runs on the demo set, a grocery log. For your own log:

    python recipes/cl4srec_multitask.py --events events.csv --items items.csv

--sweep runs the paper's study instead. It tries each augmentation operator alone at each rate,
and measures NDCG@10 on the validation targets. The same command resumes it.
"""

import argparse
from typing import Any

import common  # First, since it quiets TensorFlow.
import keras
import pandas as pd
import plots

from kseqrec.layers import SequenceAugmenter
from kseqrec.models import CL4SRec
from kseqrec.models.cl4srec import PRESET_RATES

OPERATORS = ("crop", "mask", "reorder")
PAPER_RATES = [tenths / 10 for tenths in range(1, 10)]


def main(args: argparse.Namespace) -> None:
    rates = {name: rate for name in OPERATORS if (rate := getattr(args, name)) is not None}
    experiment = common.Experiment(args)
    model, _ = train(experiment, args.weight, **rates)
    models = {"CL4SRec": model}
    if args.weight != 0:
        models["λ = 0"], _ = train(experiment, weight=0)
    metrics = experiment.compare(models)
    experiment.show_user(model)
    experiment.export(model, metrics)


def train(
    experiment: common.Experiment, weight: float | None, **rates: Any
) -> tuple[keras.Model, float]:
    """Return a trained model, and its validation NDCG@10."""
    args = experiment.args
    keras.utils.set_random_seed(args.seed)  # Every run starts from the same weights.
    model = CL4SRec(
        experiment.data.catalog,
        preset=args.preset,
        num_negatives=1024,
        augmenter=SequenceAugmenter(**(PRESET_RATES if args.preset else {}) | rates),
        summary=args.summary,
        contrastive_weight=weight,
    )
    shown = {"λ =": model.settings["contrastive_weight"], **rates}
    print("\n" + ", ".join(f"{name} {value}" for name, value in shown.items()))
    return model, max(experiment.fit(model, args.epochs)["val_ndcg@10"])


def sweep(args: argparse.Namespace) -> None:
    args.summary = "states"  # Reordering would not change a mean of item vectors.
    experiment = common.Experiment(args)
    folder = experiment.study_folder("sweep", args.weight, args.seed)

    def ndcg(name: str, weight: float | None, **rates: float) -> float:
        file = folder / "runs" / f"{name}.json"
        return float(common.run_once(file, lambda: train(experiment, weight, **rates)[1]))

    table = pd.DataFrame(index=pd.Index(sorted(set(args.sweep or PAPER_RATES)), name="rate"))
    table["λ = 0"], off = ndcg("none", 0), dict.fromkeys(OPERATORS, 0)
    for operator in OPERATORS:
        table[operator] = [
            ndcg(f"{operator}-{rate}", args.weight, **off | {operator: rate})
            for rate in table.index
        ]
    table.to_csv(folder / "sweep.csv")
    plots.sweep(table, folder / "sweep.png")
    print(f"\nValidation NDCG@10\n{table.round(4).to_string()}\n\nThe plot is in {folder}.")


def parse_args() -> argparse.Namespace:
    parser = common.make_parser(__doc__)
    add = parser.add_argument
    add("--epochs", type=int, help="default: 40, or 15 on the demo set")
    add("--weight", type=float, help="λ; default: 0.5, or 0.1 for a summary of states")
    add(
        "--summary",
        choices=["items", "states", "state"],
        help="of a view; the preset's is 'states'",
    )
    for operator in OPERATORS:
        add(f"--{operator}", type=float, metavar="RATE", help="0 leaves the operator out")
    add("--sweep", type=float, nargs="*", metavar="RATE", help="default: 0.1 to 0.9, 28 runs")
    common.add_shared_flags(parser, out="cl4srec")
    args = parser.parse_args()
    if not (args.epochs or args.preset):
        args.epochs = 40 if args.events else 15
    if args.sweep is not None and (args.weight == 0 or not all(0 < r <= 1 for r in args.sweep)):
        parser.error("--sweep needs a --weight above 0, and rates above 0 and up to 1.")
    if args.sweep is not None and any(vars(args)[n] is not None for n in (*OPERATORS, "summary")):
        parser.error("--sweep sets the summary and each operator itself; list the rates after it.")
    return args


if __name__ == "__main__":
    arguments = parse_args()
    (main if arguments.sweep is None else sweep)(arguments)
