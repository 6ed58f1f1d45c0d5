"""The paper's ablation: pre-train without each task in turn, fine-tune, and compare.

    python -m benchmarks.s3rec_ablation LastFM.txt LastFM_item2attributes.json

It uses the recipe's optimiser. Compiling takes as long as training on a small log, so each model
is compiled once, and only its weights are reset between runs.
"""

import argparse
import sys

import keras
import pandas as pd

import kseqrec
from kseqrec.models import S3Rec, S3RecPretrainer, make_optimizer

VARIANTS = ["none", "all", "no-aap", "no-mip", "no-map", "no-sp"]


def main(args: argparse.Namespace) -> None:
    split = kseqrec.read_events(args.events, args.items).leave_one_out()
    catalog, steps = split.train.catalog, len(split.train.to_dataset())
    model = S3Rec(catalog)
    model.compile(make_optimizer(args.epochs * steps))

    runs = {}
    for variant in args.variants:
        dropped = {variant.removeprefix("no-"): 0.0} if variant.startswith("no-") else {}
        pretrainer = S3RecPretrainer(catalog, task_weights=dropped)
        pretrainer.compile(make_optimizer(args.pretrain_epochs * steps))
        for seed in args.seeds:
            keras.utils.set_random_seed(seed)
            dataset = split.train.to_dataset(seed=seed)
            reset(model, S3Rec(catalog))
            if variant != "none":
                reset(pretrainer, S3RecPretrainer(catalog, task_weights=dropped))
                pretrainer.backbone.set_weights(model.backbone.get_weights())
                pretrainer.fit(dataset, epochs=args.pretrain_epochs, verbose=0)
                model.backbone.set_weights(pretrainer.backbone.get_weights())
            model.fit(dataset, epochs=args.epochs, verbose=0)
            runs[variant, seed] = {
                f"{ranking} {name}": value
                for ranking, negatives in (("full", None), ("sampled", 99))
                for name, value in kseqrec.evaluate(
                    model, split.test, 10, negatives=negatives
                ).items()
            }
            print(variant, seed, runs[variant, seed], file=sys.stderr, flush=True)
    summary = pd.DataFrame(runs).T.groupby(level=0, sort=False).agg(["mean", "std"])
    print(summary.T.round(4).to_string())


def reset(model: keras.Model, fresh: keras.Model) -> None:
    """Give a compiled model a fresh one's weights and random state, and clear its optimiser."""
    for ours, theirs in zip(model.variables, fresh.variables, strict=True):
        ours.assign(theirs)
    for variable in model.optimizer.variables:
        variable.assign(keras.ops.zeros_like(variable))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events")
    parser.add_argument("items")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--pretrain-epochs", type=int, default=8)
    parser.add_argument("--epochs", type=int, default=20)
    main(parser.parse_args())
