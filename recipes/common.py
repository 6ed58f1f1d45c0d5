"""What the recipes share: their flags, reading a log, training on next items, and the results."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # Before TensorFlow loads, or it chatters.

import keras
import pandas as pd

import kseqrec
from kseqrec.data import EventLog


def make_parser(description: str | None, out: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--events", type=Path, help="a log with user, item and timestamp columns")
    add("--items", type=Path, help="a table of the items' attributes")
    add("--attributes", type=lambda text: text.split(","), help="its columns to use: brand,tags")
    for column in ("user", "item", "time"):
        add(f"--{column}", help=f"the {column} column, if its name is not a usual one")
    add("--time-format", help="for dates that could be read in two ways: '%%d/%%m/%%Y'")
    add("--out", type=Path, default=Path("saved_models", out), help="default: %(default)s")
    add("--preset", choices=["paper"], help="the paper's architecture, loss and optimiser")
    add("--seed", type=int, default=0)
    return parser


def read_data(args: argparse.Namespace) -> EventLog:
    if args.events is None:
        if args.items or args.attributes:
            sys.exit("--items and --attributes describe the log in --events, which is missing.")
        return kseqrec.datasets.load_demo()
    try:
        names = {name: getattr(args, name) for name in ("user", "item", "time", "time_format")}
        return kseqrec.read_events(args.events, args.items, args.attributes, **names)
    except (OSError, ValueError) as error:
        sys.exit(str(error))


def make_dataset(log: EventLog, seed: int) -> Any:
    # A small log gets small batches, so that an epoch still has some thirty steps.
    return log.to_dataset(batch_size=min(max(len(log) // 1500, 1), 32), seed=seed)


class Experiment:
    """A log in which each user's last event is for testing, and the one before for validation."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.data = read_data(args)
        self.split = self.data.leave_one_out()
        if not len(self.split.validation):
            sys.exit("No user has three events: one to train on, one to validate and one to test.")
        # Where people often take an item again, hiding what they have seen would hide the answer.
        self.exclude_seen = self.split.train.repeat_rate < 0.1
        print(self.data)
        print(f"Seen items are {'left out' if self.exclude_seen else 'recommended too'}.")

    def fit(self, model: keras.Model, epochs: int, validate: bool = True) -> dict[str, list[float]]:
        """Train a model. With `validate`, keep the epoch that ranks the validation targets best."""
        dataset = make_dataset(self.split.train, self.args.seed)
        best_epoch = kseqrec.callbacks.RankingMetrics(
            self.split.validation, every=10, patience=20, exclude_seen=self.exclude_seen
        )
        model.compile(kseqrec.models.make_optimizer(epochs * len(dataset), self.args.preset))
        callbacks = [best_epoch] if validate else []
        return dict(model.fit(dataset, epochs=epochs, callbacks=callbacks).history)

    def compare(self, models: dict[str, keras.Model]) -> pd.DataFrame:
        """Score models and the baseline: on all items, and on 99 negatives as papers do."""
        rankers = {**models, "Popularity": kseqrec.ranking.Popularity(self.split.train)}
        protocols = {
            "validation, full": (self.split.validation, None),
            "validation, 99 negatives": (self.split.validation, 99),
            "test, full": (self.split.test, None),
            "test, 99 negatives": (self.split.test, 99),
        }
        rows = {
            (protocol, name): kseqrec.evaluate(
                ranker, holdout, k=(5, 10), negatives=negatives, exclude_seen=self.exclude_seen
            )
            for protocol, (holdout, negatives) in protocols.items()
            for name, ranker in rankers.items()
        }
        metrics = pd.DataFrame(rows).T.rename_axis(["ranking", "model"])
        print(f"\n{metrics.round(4).to_string()}")
        return metrics

    def show_user(self, model: keras.Model) -> None:
        user = self.data.users[self.data.lengths.argmax()]
        history = self.data.history(user)
        best = kseqrec.recommend(model, [history], k=10, exclude_seen=self.exclude_seen)["item"]
        for heading, items in (f"User {user} last took", history[-10:]), ("Recommended", best):
            print(f"\n{heading}:", *map(self.data.catalog.name_of, items), sep="\n  ")

    def export(self, model: keras.Model, metrics: pd.DataFrame) -> None:
        """The SavedModel takes and returns your own ids, and needs no Python."""
        version = kseqrec.export(model, self.args.out, exclude_seen=self.exclude_seen)
        model.save(version / "model.keras")
        metrics.to_csv(version / "metrics.csv")
        print(f"\nThe SavedModel is in {version}, with model.keras and metrics.csv.")
