"""Where each paper's idea pays: the default network with and without it, alone and in KSeqRec.

    python -m benchmarks.methods public:beauty --ideas none pretraining contrast --seeds 0 1 2

It prints test NDCG@10 for groups of targets on which an idea should matter. A log with domains is
ranked within the domain, and its figures are means over the domains.
"""

import argparse
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import keras
import numpy as np
import pandas as pd

import kseqrec
from kseqrec.arguments import Seen
from kseqrec.catalog import FIRST_ITEM_ID
from kseqrec.cli import flags
from kseqrec.data import Holdout, Split
from kseqrec.models import CL4SRec, KSeqRec, S3RecPretrainer, SASRec, Task
from kseqrec.objectives.mim_head import MIMLoss
from kseqrec.workflows.controls import Controls
from kseqrec.workflows.defaults import Schedule
from kseqrec.workflows.fitting import Phase
from kseqrec.workflows.training import plan_run

NETWORKS: dict[str, Callable[..., Task]] = {
    "none": SASRec.for_log,
    "contrast": CL4SRec.for_log,
    "state-contrast": partial(CL4SRec.for_log, summary="states"),
    "domain": partial(SASRec.for_log, domain_attention=True),
}
PRETRAINING: dict[str, MIMLoss] = {"pretraining": "info_nce", "bce-pretraining": "bce"}
FEWEST_TARGETS, NOISE = 100, 0.3


def trained(idea: str, split: Split, schedule: Schedule) -> Task:
    keras.utils.set_random_seed(schedule.seed)
    network = NETWORKS.get(idea, NETWORKS["none"])(split.train, use_categories=True)
    if loss := PRETRAINING.get(idea):
        pretrainer = S3RecPretrainer(network.catalog, network.backbone, attribute_loss=loss)
        shorter = replace(schedule, epochs=math.ceil(schedule.epochs / 2))
        Phase("", pretrainer, split.train.with_columns(is_positive=None), shorter, Controls()).run()
    Phase("", network, split.train, schedule, Controls()).run()
    return network


def with_counts(network: Task, split: Split, exclude_seen: Seen) -> KSeqRec:
    """Return a KSeqRec whose network is this one."""
    attention = network.domain_attention
    model = KSeqRec(network.catalog, network.backbone, domain_attention=attention is not None)
    if attention is not None and model.domain_attention is not None:
        model.domain_attention.carry_from(attention)
    model.adapt(split.train)
    kseqrec.ranking.fit_blend(model, split.validation.sample(30_000), exclude_seen)
    return model


def groups_of(split: Split) -> dict[str, Holdout]:
    test = split.test.sample(20_000)
    log, random = test.log, np.random.default_rng(0)
    counts = np.bincount(split.train.item_ids, minlength=log.catalog.num_tokens)
    is_noise = random.random(len(log)) < NOISE
    is_noise[split.test.events] = False
    others = random.integers(FIRST_ITEM_ID, len(counts), len(log), np.int32)
    noisy = log.with_columns(item_ids=np.where(is_noise, others, log.item_ids))
    groups = {
        "all": test,
        "rare items": test.keep_targets(counts[test.target_ids] < 5),
        "new to the user": test.keep_targets(
            ~log.with_columns(is_positive=None).is_repeat[test.events]
        ),
        "noisy histories": replace(test, log=noisy),
    }
    if log.catalog.domains:
        groups["new to the domain"] = test.keep_targets(test.is_new_domain)
    return {name: part for name, part in groups.items() if len(part) >= FEWEST_TARGETS}


def ndcg(model: Task, targets: Holdout, exclude_seen: Seen) -> float:
    by_domain = bool(model.catalog.domains)
    found = kseqrec.evaluate(model, targets, 10, by_domain=by_domain, exclude_seen=exclude_seen)
    parts = [part for part in found.domains.values() if part.num_targets >= FEWEST_TARGETS]
    return float(np.mean([part["ndcg@10"] for part in parts or [found]]))


def main(args: argparse.Namespace) -> None:
    log, rows = flags.read_log(args), {}
    data = log.leave_last(args.last) if args.last else log
    plan = plan_run(data, kseqrec.RunSettings(epochs=args.epochs, exclude_seen=args.exclude_seen))
    split, exclude_seen, groups = plan.split, plan.seen.exclude, groups_of(plan.split)
    print({name: len(part) for name, part in groups.items()}, flush=True)
    for seed in args.seeds:
        for idea in args.ideas:
            network = trained(idea, split, replace(plan.schedule, seed=seed))
            models = {"network": network, "KSeqRec": with_counts(network, split, exclude_seen)}
            for name, model in models.items():
                scores = {group: ndcg(model, part, exclude_seen) for group, part in groups.items()}
                rows[name, idea, seed] = scores
                print(name, idea, seed, {g: round(s, 4) for g, s in scores.items()}, flush=True)
    table = pd.DataFrame(rows).T.groupby(level=[0, 1]).agg(["mean", "std"])
    print(table.round(4).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    flags.add_events(parser)
    add = parser.add_argument
    add("--ideas", nargs="+", choices=[*NETWORKS, *PRETRAINING], required=True)
    add("--seeds", type=int, nargs="+", default=[0])
    add("--epochs", type=int)
    add("--last", type=int, metavar="N", help="test on each user's last visits; default: as train")
    flags.add_seen(parser, "as train decides")
    flags.add_reading(parser)
    main(parser.parse_args())
