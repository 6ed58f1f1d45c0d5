"""Code that the recipes share: flags, reading a log, next-item training, and printing results."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kseqrec.progress import quiet_tensorflow

quiet_tensorflow()

import keras
import pandas as pd

import kseqrec
from kseqrec.callbacks import RankingMetrics, ShapleyReweighter
from kseqrec.cli import flags
from kseqrec.data import EventLog, seen_choice
from kseqrec.files import writing
from kseqrec.options import as_flags
from kseqrec.workflows import batch_size_for
from kseqrec.workflows.digests import digest_of


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser for a recipe's own flags, which `--help` lists first."""
    return argparse.ArgumentParser(
        usage="%(prog)s [options]",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def add_shared_flags(parser: argparse.ArgumentParser, out: str, preset: bool = True) -> None:
    if preset:
        meaning = "the model and the training that give the published figures"
        parser.add_argument("--preset", choices=["paper"], help=meaning)
    meaning = f"a log, or a set such as {flags.PUBLIC}beauty; default: the demo set"
    parser.add_argument("--events", nargs="+", metavar="FILE", help=meaning)
    flags.add_local_copy(parser)
    folder = Path("saved_models", out)
    parser.add_argument("--out", type=Path, default=folder, help="default: %(default)s")
    flags.add_seen(parser, "left out if under a tenth of training events are repeats")
    flags.add_reading(parser)
    parser.set_defaults(seed=0)


def read_data(args: argparse.Namespace) -> EventLog:
    if args.events is None:
        if stray := flags.reading_options(args).keys() - {"seed"}:
            sys.exit(as_flags(f"`{min(stray)}=` describes the log in --events, which is missing."))
        return kseqrec.datasets.load_demo()
    try:
        return flags.read_log(args)
    except (OSError, ValueError) as error:
        sys.exit(as_flags(str(error)))


def run_once(file: Path, run: Callable[[], Any]) -> Any:
    """Return what `run` returned when it first finished, so that a long study can resume."""
    if not file.exists():
        result = run()
        with writing(file) as draft:
            draft.write_text(json.dumps(result), encoding="utf-8")
        keras.utils.clear_session()
    return json.loads(file.read_text(encoding="utf-8"))


class Experiment:
    """A log in which each user's last visit is for testing, and the one before for validation.

    With `by_domain`, targets are ranked within their domain. Each domain then needs enough of
    them, so a log of few users holds out several visits of each.
    """

    def __init__(self, args: argparse.Namespace, by_domain: bool = False) -> None:
        self.args = args
        log = read_data(args)
        self.data = log if args.exclude_seen is False else log.skipping_reloads()
        # Long histories are slower to rank, hence the second bound.
        count = 1 + min(20_000 // len(self.data.users), 5_000_000 // len(self.data), 49)
        self.split = self.data.leave_last(count if by_domain else 1)
        if not len(self.split.validation):
            sys.exit(
                "No user has three visits: one to train on, one to validate and one to test. "
                "If equal times hide a real order, pass --ties file or --ties reverse."
            )
        self.exclude_seen, reason = seen_choice(self.split.train, args.exclude_seen)
        self.ranking: dict[str, Any] = {"exclude_seen": self.exclude_seen, "by_domain": by_domain}
        print(self.data, reason, sep="\n")

    def fit(
        self,
        model: keras.Model,
        epochs: int | None,
        validate: bool = True,
        reweight: bool = False,
        verbose: int = 1,
    ) -> dict[str, list[float]]:
        """Train a model on the events whose items are in its catalogue.

        With `validate`, keep the epoch that ranks the validation targets best. With `reweight`,
        weight the domains by their Shapley values. `epochs` defaults to the preset's, or else
        to between 10 for many events and 40 for few.
        """
        train, validation = self.split.train.with_catalog(model.catalog), self.split.validation
        dataset = train.to_dataset(batch_size_for(train), seed=self.args.seed)
        callbacks = [keras.callbacks.ProgbarLogger()] if verbose else []
        paper = model.paper if self.args.preset else None
        epochs = epochs or (paper.epochs if paper else min(max(round(2.5e6 / len(train)), 10), 40))
        if validate:
            known = validation.keep_targets(model.catalog.encode(validation.targets) > 0)
            rule = paper.stopping if paper else {"every": 10, "patience": 20}
            callbacks.insert(0, RankingMetrics(known.sample(10_000), **rule, **self.ranking))
        if reweight:  # After the progress bar, which has no room for two values per domain.
            callbacks.append(ShapleyReweighter(train, batch_size_for(train), seed=self.args.seed))
        optimizer = paper.optimizer if paper else kseqrec.models.make_optimizer
        model.compile(optimizer(epochs * len(dataset)))
        return dict(model.fit(dataset, epochs=epochs, callbacks=callbacks, verbose=verbose).history)

    def study_folder(self, prefix: str, *settings: object) -> Path:
        """Return a folder that only the same study of the same log uses again."""
        same = self.data, self.exclude_seen, self.args.preset, self.args.epochs, *settings
        return Path(self.args.out, f"{prefix}-{digest_of(*same)[:8]}")

    def compare(self, models: dict[str, keras.Model]) -> pd.DataFrame:
        """Evaluate models and the baseline on all items, and on 99 negatives as papers do."""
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

    def show_user(self, model: keras.Model, domain: str | None = None) -> None:
        longest = self.data.lengths.argmax(0, keepdims=True)
        history = self.data.history(user := self.data.users[longest[0]])
        own = self.data.heads(longest, self.data.lengths[longest])
        best = kseqrec.recommend(model, own, exclude_seen=self.exclude_seen, domain=domain)
        title = "Recommended" if domain is None else f"Recommended in {domain}"
        for heading, items in (f"User {user} last took", history[-10:]), (title, best["item"]):
            print(f"\n{heading}:", *map(self.data.catalog.name_of, items), sep="\n  ")

    def export(self, model: keras.Model, metrics: pd.DataFrame) -> Path:
        """The SavedModel takes and returns your own ids, and needs no Python."""
        version = kseqrec.export(model, self.args.out, exclude_seen=self.exclude_seen)
        model.save(version / "model.keras")
        metrics.to_csv(version / "metrics.csv")
        print(f"\nThe SavedModel is in {version}, with model.keras and metrics.csv.")
        return version
