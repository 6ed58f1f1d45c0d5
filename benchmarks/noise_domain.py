"""Train CGRec on simulated logs that have a domain of pure noise, with and without re-weighting.

python -m benchmarks.noise_domain --seeds 0 1 2
"""

import argparse

import keras
import pandas as pd

import kseqrec
from kseqrec.callbacks import ShapleyReweighter
from kseqrec.models import CGRec, make_optimizer

REAL = {"a": 3.0, "b": 2.0, "c": 1.0}
NOISE_SHARES = {"smallest": 0.5, "largest": 8.0}


def run(noise_share: float, seed: int, epochs: int) -> dict[str, float]:
    """Return each domain's final weight, and the real domains' test NDCG@10 both ways."""
    log = kseqrec.datasets.simulate_domains(
        {**REAL, "noise": noise_share}, "noise", 1500, seed=seed
    )
    split = log.leave_last(5)
    figures: dict[str, float] = {}
    for name, callbacks in {"plain": [], "re-weighted": [ShapleyReweighter(split.train)]}.items():
        keras.utils.clear_session()
        keras.utils.set_random_seed(seed)
        model, dataset = CGRec(log.catalog), split.train.to_dataset(seed=seed)
        model.compile(make_optimizer(epochs * len(dataset)))
        history = model.fit(dataset, epochs=epochs, callbacks=callbacks, verbose=0).history
        figures |= {key: values[-1] for key, values in history.items() if "weight/" in key}
        domains = kseqrec.evaluate(model, split.test, by_domain=True, exclude_seen=False).domains
        figures |= {f"{name}/{domain}": domains[domain]["ndcg@10"] for domain in REAL}
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--epochs", type=int, default=25)
    args = parser.parse_args()
    runs = {
        (size, seed): run(share, seed, args.epochs)
        for size, share in NOISE_SHARES.items()
        for seed in args.seeds
    }
    print(pd.DataFrame(runs).T.rename_axis(["noise", "seed"]).round(4).to_string())
