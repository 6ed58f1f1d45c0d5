"""The comparison behind KSeqRec's first step, on validation targets alone.

    python -m benchmarks.default_model_design Beauty.txt --items Beauty_item2attributes.json

The counts join one trained network, a kind at a time. `--networks` then varies the network.
"""

import argparse
from typing import Any

import keras
import numpy as np

import kseqrec
from kseqrec.cli import flags
from kseqrec.data import choose_split, seen_choice
from kseqrec.layers.count_scorer import LINKS
from kseqrec.models import KSeqRec, SASRec
from kseqrec.ranking import fit_blend
from kseqrec.workflows.controls import Controls
from kseqrec.workflows.creating import create, pretrain
from kseqrec.workflows.defaults import Schedule
from kseqrec.workflows.validating import fit_best

NETWORKS: dict[str, tuple[str, dict[str, Any]]] = {
    "default": ("kseqrec", {}),
    "wide": ("kseqrec", {"hidden_dim": 128}),
    "one-block": ("kseqrec", {"num_layers": 1}),
    "wide-feed-forward": ("kseqrec", {"feed_forward_dim": 256, "activation": "gelu"}),
    "long-window": ("kseqrec", {"max_length": 150}),
    "sparse-dropout": ("kseqrec", {"dropout": 0.3, "input_dropout": 0.6}),
    "dense-dropout": ("kseqrec", {"dropout": 0.1, "input_dropout": 0.2}),
    "contrastive": ("cl4srec", {"use_categories": True}),
    "pre-trained": ("s3rec", {"use_categories": True}),
}


def main(args: argparse.Namespace) -> None:
    split = choose_split(flags.read_log(args))
    train, validation, exclude_seen = split.train, split.without_test(), seen_choice(split.train)[0]
    schedule = Schedule.of(train, kseqrec.RunSettings(epochs=args.epochs, seed=args.seed or 0))

    def show(label: str, model: Any) -> None:
        figures = kseqrec.evaluate(model, validation, k=10, exclude_seen=exclude_seen)
        print(f"{label:50}{figures['hr@10']:.4f} / {figures['ndcg@10']:.4f}", flush=True)

    for name in args.networks:
        keras.utils.set_random_seed(schedule.seed)
        method, settings = NETWORKS[name]
        backbone = (network := create(method, train, **settings)).backbone
        if method == "s3rec":
            backbone.set_weights(pretrain(method, train, schedule, settings, Controls()))
        fit_best(network, train, validation, schedule, exclude_seen)
        show(f"{name}: the network alone", SASRec(train.catalog, backbone))
        model = KSeqRec(train.catalog, backbone, second_step=False)
        kinds = np.repeat(range(len(LINKS)), model.counts.widths)
        for count in range(0 if name == "default" else len(LINKS), len(LINKS) + 1):
            model.counts.term_weights.assign(np.zeros(len(model.blend)))
            model.adapt(train)
            model.counts.link_strengths.assign(model.counts.link_strengths * (kinds < count))
            if count == len(LINKS):
                show("  all counts, with the usual weights", model)
            fit_blend(model, validation, exclude_seen)
            show(f"  + {('popularity, trend and own items', *LINKS)[count]}, fitted", model)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    flags.add_events(parser)
    flags.add_reading(parser)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=["default"])
    parser.add_argument("--epochs", type=int)
    main(parser.parse_args())
