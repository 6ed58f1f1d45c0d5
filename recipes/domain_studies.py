"""CGRec's studies, for `cgrec_cross_domain.py --study`. The same command resumes them.

All models are tested on the same targets: those whose user has an earlier event in their domain,
since a model of that domain alone has no history for the other targets.
"""

import sys
from collections import Counter
from functools import partial
from itertools import combinations
from typing import Any

import common
import keras
import numpy as np
import pandas as pd
import plots

import kseqrec
from kseqrec.models import CGRec, SASRec

# In each study, the other variants are compared with the first.
STUDIES = {
    "alone": ["alone", "joined", "CGRec"],
    "ablation": ["joined", "hierarchy", "re-weighting", "both", "CGRec"],
    "weights": ["equal", "fixed", "shuffled", "CGRec"],
    "pairs": ["alone"],
}
MIN_TARGETS = 100  # With fewer, a domain's metrics are mostly noise.

_PLAIN = ("alone", "joined", "re-weighting")  # These are SASRec, and the others CGRec.
_UNASKED = ("hierarchy", "both")  # As in the paper, the query does not know the domain.
_REWEIGHTED = ("re-weighting", "both", "CGRec")

Result = dict[str, Any]


class Studies:
    """Trains each variant once for each seed, and keeps its test metrics in a folder."""

    def __init__(self, experiment: common.Experiment) -> None:
        self.experiment, self.folder = experiment, experiment.study_folder("study")
        self.catalog, test = experiment.data.catalog, experiment.split.test
        self.test = test.keep_targets(~test.is_new_domain)
        visits = {*zip(self.test.rows, map(self.catalog.domain_of, self.test.targets), strict=True)}
        counts = Counter(domain for _, domain in visits)
        self.domains = [d for d in self.catalog.domains if counts[d] >= MIN_TARGETS]
        if not self.domains:
            sys.exit(f"No domain has {MIN_TARGETS} test targets; the log is too small for a study.")
        if small := ", ".join(sorted(set(self.catalog.domains) - set(self.domains))):
            print(f"Trained on but not reported, with under {MIN_TARGETS} targets: {small}")

    def metrics(self, variant: str, seed: int) -> dict[str, Result]:
        """Return each domain's test metrics."""
        if variant != "alone":
            return dict(self.result(variant, seed)["domains"])
        return {d: self.result(variant, seed, d)["domains"][d] for d in self.domains}

    def result(self, variant: str, seed: int, *domains: str) -> Result:
        """Return the metrics and weights of a model of these domains, by default all."""
        if variant == "CGRec" and self.experiment.args.preset:
            variant = "both"  # The preset has no `DomainAttention`.
        name = "-".join(map(str, [variant, seed, *map(self.catalog.domains.index, domains)]))
        train = partial(self._train, variant, seed, domains)
        return dict(common.run_once(self.folder / "runs" / f"{name}.json", train))

    def _train(self, variant: str, seed: int, domains: tuple[str, ...]) -> Result:
        weights = self.result("CGRec", seed)["weights"] if variant in ("fixed", "shuffled") else []
        print(f"Seed {seed}: {variant}", *domains, sep=", ", flush=True)
        args, catalog = self.experiment.args, self.catalog
        if domains:
            catalog = catalog.select([item for d in domains for item in catalog.items_in(d)])
        args.seed = seed
        keras.utils.set_random_seed(seed)
        unasked: dict[str, Any] = {"domain_attention": False} if variant in _UNASKED else {}
        # Attributes are left out, since they would bring the categories to every variant.
        model = (SASRec if variant in _PLAIN else CGRec)(
            catalog,
            preset=args.preset,
            loss=CGRec.resolve_loss(None, args.preset),
            use_attributes=False,
            **unasked,
        )
        factors = model.get_layer("domain_weights").factors
        if weights:
            factors.assign(_shuffled(weights, seed) if variant == "shuffled" else weights)
        self.experiment.fit(model, args.epochs, reweight=variant in _REWEIGHTED, verbose=0)
        found = kseqrec.evaluate(model, self.test, k=(5, 10), **self.experiment.ranking).domains
        reported = domains or self.domains
        return {
            "domains": {d: {"targets": found[d].num_targets, **found[d]} for d in reported},
            "weights": keras.ops.convert_to_numpy(factors).tolist(),
        }


def run(experiment: common.Experiment) -> None:
    args, studies = experiment.args, Studies(experiment)
    seeds, folder = range(args.seed, args.seed + args.seeds), studies.folder
    wanted = dict.fromkeys(variant for study in args.study for variant in STUDIES[study])
    variants = sorted(wanted, key=lambda variant: variant == "CGRec")
    rows = pd.DataFrame(
        {"variant": variant, "seed": seed, "domain": domain, **metrics}
        for seed in seeds
        for variant in variants
        for domain, metrics in studies.metrics(variant, seed).items()
    )
    rows.to_json(folder / "runs.json", orient="records")

    runs = rows.pivot(index=["domain", "seed"], columns="variant", values="ndcg@10")[variants]
    by_domain, by_seed = runs.groupby("domain"), runs.groupby("seed").mean()
    means = pd.concat([by_domain.mean(), by_seed.mean().to_frame("(mean)").T])
    spreads = pd.concat([by_domain.std(), by_seed.std().to_frame("(mean)").T])
    report = tabulate(means, spreads)
    for study in args.study:
        if study == "pairs":
            gains = gains_of_pairs(studies, seeds, means["alone"])
            plots.pairs(gains, folder / "pairs.png")
            report += f"\nThe gain in % of a row's domain with a partner\n\n{gains.round(1)}\n"
        else:
            plots.gains(means[STUDIES[study]], spreads[STUDIES[study]], folder / f"{study}.png")
    (folder / "report.txt").write_text(report, encoding="utf-8")
    print(f"\n{report}\nThe plots are in {folder}.")


def gains_of_pairs(studies: Studies, seeds: range, alone: pd.Series) -> pd.DataFrame:
    """Return how much each row's domain gains, in percent, when it is trained with a column's."""
    table = pd.DataFrame(np.nan, studies.domains, studies.domains)
    for pair in combinations(studies.domains, 2):
        results = [studies.result("joined", seed, *pair)["domains"] for seed in seeds]
        for domain, partner in pair, pair[::-1]:
            table.loc[domain, partner] = np.mean([one[domain]["ndcg@10"] for one in results])
    return 100 * table.div(alone[studies.domains].where(alone > 0), axis=0) - 100


def tabulate(means: pd.DataFrame, spreads: pd.DataFrame) -> str:
    table = means.map("{:.4f}".format)
    if spreads.isna().any(axis=None):
        return f"Test NDCG@10 within the domain, of one seed.\n\n{table.to_string()}\n"
    table += spreads.map(" ± {:.4f}".format)
    notes = "Test NDCG@10 within the domain: the seeds' mean and standard deviation.\n"
    if set(STUDIES["alone"]) <= set(means):
        for variant in STUDIES["alone"][1:]:
            gain, doubt = means[variant] - means["alone"], spreads[variant] + spreads["alone"]
            verdicts = np.select([gain > doubt, gain < -doubt], ["better", "worse"], "level")
            table[f"{variant} v. alone"] = verdicts
        notes += "Two means are level if they differ by less than their deviations together.\n"
    return f"{notes}\n{table.to_string()}\n"


def _shuffled(weights: list[float], seed: int) -> list[float]:
    """Deal the weights out at random, so that no domain keeps its own."""
    order = np.random.default_rng(seed).permutation(len(weights))
    return [weights[giver] for giver in np.roll(order, 1)[np.argsort(order)]]
