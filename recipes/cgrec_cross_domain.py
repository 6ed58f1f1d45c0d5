"""Train one CGRec for all of a log's domains, test it in each, and export it.

With no argument it runs on the demo set, whose domains are a grocer's departments.
For your own log:

    python recipes/cgrec_cross_domain.py --events events.csv --domain shop \\
        --items items.csv --hierarchy category,type

--study runs studies instead. "alone" shows whether joint training helps each domain, "pairs" which
other domain helps it, "ablation" what each part of CGRec adds, and "weights" whether the Shapley
weights beat equal, fixed and shuffled ones.
"""

import argparse

import common  # First, since it quiets TensorFlow.
import domain_studies
import keras
import pandas as pd
import plots

import kseqrec
from kseqrec.models import CGRec


def main(args: argparse.Namespace) -> None:
    experiment = common.Experiment(args, by_domain=True)
    (domain_studies.run if args.study else train)(experiment)


def train(experiment: common.Experiment) -> None:
    args, catalog = experiment.args, experiment.data.catalog
    keras.utils.set_random_seed(args.seed)
    model = CGRec(catalog, preset=args.preset)
    history = experiment.fit(model, args.epochs, reweight=True)
    weights = pd.DataFrame({name: [1.0, *history[f"weight/{name}"]] for name in catalog.domains})

    metrics = compare(experiment, model)
    print(f"\nWeights after the last epoch\n{weights.iloc[-1].round(2).to_string()}")
    experiment.show_user(model, domain=str(weights.iloc[-1].idxmax()))
    plot = experiment.export(model, metrics) / "weights.png"
    plots.domain_weights(weights, plot)
    print(f"The weights over training are in {plot}.")


def compare(experiment: common.Experiment, model: keras.Model) -> pd.DataFrame:
    """Score the model and the baseline on test targets, each ranked within its domain."""
    test, rows = experiment.split.test, {}
    newcomers = test.keep_targets(test.is_new_domain)
    rankers = {"CGRec": model, "Popularity": kseqrec.ranking.Popularity(experiment.split.train)}
    for name, ranker in rankers.items():
        overall = kseqrec.evaluate(ranker, test, k=(5, 10), **experiment.ranking)
        groups = {f"in {domain}": metrics for domain, metrics in overall.domains.items()}
        if len(newcomers):
            first = kseqrec.evaluate(ranker, newcomers, k=(5, 10), **experiment.ranking)
            groups["a user's first in a domain"] = first
        for group, metrics in {**groups, "all": overall}.items():
            rows[group, name] = {"count": metrics.num_targets, **metrics}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["targets", "model"])
    table = table.loc[table.index.unique("targets")]  # Keep each group's rows together.
    print(f"\nTest targets, ranked within their domain\n{table.round(4).to_string()}")
    return table


def parse_args(words: list[str] | None = None) -> argparse.Namespace:
    parser = common.make_parser(__doc__)
    add = parser.add_argument
    add("--epochs", type=int, help="default: from 10 on a large log to 40 on a small one")
    add("--study", nargs="+", choices=domain_studies.STUDIES)
    add("--seeds", type=int, default=3, help="how often a study trains each model; default: 3")
    common.add_shared_flags(parser, out="cgrec")
    parser.set_defaults(domain="domain" if parser.parse_args(words).events else None)
    args = parser.parse_args(words)
    if args.seeds < 1 or (args.epochs is not None and args.epochs < 1):
        parser.error("--epochs and --seeds must be at least 1.")
    return args


if __name__ == "__main__":
    main(parse_args())
