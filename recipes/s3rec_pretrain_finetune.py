"""Pre-train S3-Rec, fine-tune it, test it and export it for TF Serving.

With no argument it runs on the demo set, a grocery log. For your own log:

    python recipes/s3rec_pretrain_finetune.py --events events.csv --items items.csv
"""

import argparse
import os
import sys
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # Before TensorFlow loads, or it chatters.

import keras
import pandas as pd

import kseqrec
from kseqrec.data import EventLog, Split
from kseqrec.models import S3Rec, S3RecPretrainer


def main(args: argparse.Namespace) -> None:
    keras.utils.set_random_seed(args.seed)

    # 1. Read the log. Each user's last event is for testing, and the one before for validation.
    data = read_data(args)
    split = data.leave_one_out()
    # Where people often take an item again, hiding what they have seen would hide the answer.
    exclude_seen = split.train.repeat_rate < 0.1
    if not len(split.validation):
        sys.exit("No user has three events: one to train on, one to validate and one to test.")
    print(f"{data}\nSeen items are {'left out' if exclude_seen else 'recommended too'}.")
    # A small log gets small batches, so that an epoch still has some thirty steps.
    dataset = split.train.to_dataset(batch_size=min(max(len(split.train) // 1500, 1), 32))

    # 2. Pre-train: learn items and histories from the training events, with no next-item labels.
    backbone = None
    if args.pretrain_epochs:
        print("\nPre-training")
        weights = dict.fromkeys(args.drop, 0.0)
        pretrainer = S3RecPretrainer(data.catalog, preset=args.preset, task_weights=weights)
        pretrainer.compile(make_optimizer(args.pretrain_epochs * len(dataset), args.preset))
        pretrainer.fit(dataset, epochs=args.pretrain_epochs)
        backbone = pretrainer.backbone

    # 3. Fine-tune on next items, and keep the epoch that ranks the validation targets best.
    print("\nFine-tuning")
    model = S3Rec(data.catalog, backbone=backbone, preset=args.preset, num_negatives=1024)
    best_epoch = kseqrec.callbacks.RankingMetrics(
        split.validation, every=10, patience=20, exclude_seen=exclude_seen
    )
    model.compile(make_optimizer(args.epochs * len(dataset), args.preset))
    model.fit(dataset, epochs=args.epochs, callbacks=[best_epoch])

    # 4. Test, and look at one user.
    metrics = compare(model, split, exclude_seen)
    print(f"\n{metrics.round(4).to_string()}")
    show_user(model, data, exclude_seen)

    # 5. Export. The SavedModel takes and returns your own ids, and needs no Python.
    version = kseqrec.export(model, args.out, exclude_seen=exclude_seen)
    model.save(version / "model.keras")
    metrics.to_csv(version / "metrics.csv")
    print(f"\nThe SavedModel is in {version}, with model.keras and metrics.csv.")


def read_data(args: argparse.Namespace) -> EventLog:
    if args.events is None:
        return kseqrec.datasets.load_demo()
    try:
        names = {name: getattr(args, name) for name in ("user", "item", "time", "time_format")}
        return kseqrec.read_events(args.events, args.items, args.attributes, **names)
    except (OSError, ValueError) as error:
        sys.exit(str(error))


def make_optimizer(steps: int, preset: str | None = None) -> keras.optimizers.Optimizer:
    if preset == "paper":
        return keras.optimizers.Adam(0.001)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - steps // 20, warmup_target=0.005, warmup_steps=steps // 20
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=0.6)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer


def compare(model: keras.Model, split: Split, exclude_seen: bool) -> pd.DataFrame:
    """Score the model and the baseline: on all items, and on 99 negatives as the paper does."""
    rankers = {"S3-Rec": model, "Popularity": kseqrec.ranking.Popularity(split.train)}
    protocols = {
        "validation, full": (split.validation, None),
        "validation, 99 negatives": (split.validation, 99),
        "test, full": (split.test, None),
        "test, 99 negatives": (split.test, 99),
    }
    rows = {
        (protocol, name): kseqrec.evaluate(
            ranker, holdout, k=(5, 10), negatives=negatives, exclude_seen=exclude_seen
        )
        for protocol, (holdout, negatives) in protocols.items()
        for name, ranker in rankers.items()
    }
    return pd.DataFrame(rows).T.rename_axis(["ranking", "model"])


def show_user(model: keras.Model, data: EventLog, exclude_seen: bool) -> None:
    user = data.users[data.lengths.argmax()]
    history = data.history(user)
    best = kseqrec.recommend(model, [history], k=10, exclude_seen=exclude_seen)
    for heading, items in (f"User {user} last took", history[-10:]), ("Recommended", best["item"]):
        print(f"\n{heading}:", *map(data.catalog.name_of, items), sep="\n  ")


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--events", type=Path, help="a log with user, item and timestamp columns")
    add("--items", type=Path, help="a table of the items' attributes")
    add("--attributes", type=lambda text: text.split(","), help="its columns to use: brand,tags")
    for column in ("user", "item", "time"):
        add(f"--{column}", help=f"the {column} column, if its name is not a usual one")
    add("--time-format", help="for dates that could be read in two ways: '%%d/%%m/%%Y'")
    add("--out", type=Path, default=Path("saved_models/s3rec"), help="default: %(default)s")
    add("--pretrain-epochs", type=int, help="default: 8, or 4 on the demo set; 0 skips it")
    add("--epochs", type=int, help="of fine-tuning; default: 40, or 15 on the demo set")
    add("--drop", action="append", default=[], choices=["aap", "mip", "map", "sp"], help="a task")
    add("--preset", choices=["paper"], help="the paper's architecture, loss and optimiser")
    add("--seed", type=int, default=0)
    args, _ = parser.parse_known_args()
    if args.events is None and (args.items or args.attributes):
        parser.error("--items and --attributes describe the log in --events, which is missing.")
    parser.set_defaults(pretrain_epochs=8 if args.events else 4, epochs=40 if args.events else 15)
    return parser.parse_args()


if __name__ == "__main__":
    main(parse_args())
