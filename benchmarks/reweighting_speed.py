"""Time CGRec's training with and without `ShapleyReweighter`, on simulated logs.

    python -m benchmarks.reweighting_speed --domains 4 20

The two sides take turns of some epochs. The first turn, which compiles, is shown apart.
"""

import argparse
import time

import keras

import kseqrec
from kseqrec.callbacks import ShapleyReweighter
from kseqrec.models import CGRec


def compare(num_domains: int, args: argparse.Namespace) -> None:
    shares = {f"domain-{number}": 1.0 for number in range(num_domains)}
    log = kseqrec.datasets.simulate_domains(shares, None, args.users, args.items // num_domains)
    dataset = log.to_dataset()
    sides: dict[str, list[keras.callbacks.Callback]] = {
        "plain": [],
        "re-weighted": [ShapleyReweighter(log)],
    }
    models = {side: CGRec(log.catalog) for side in sides}
    seconds: dict[str, list[float]] = {side: [] for side in sides}
    for model in models.values():
        model.compile(optimizer="adam")
    for _ in range(1 + args.turns):
        for side, model in models.items():
            started = time.perf_counter()
            model.fit(dataset, epochs=args.epochs, callbacks=sides[side], verbose=0)
            seconds[side].append(time.perf_counter() - started)

    print(f"\n{log}, {args.epochs * len(dataset)} steps a turn")
    for label, turns in {
        "First turn": slice(1),
        "Others": slice(1, None),
        "All": slice(None),
    }.items():
        plain, reweighted = (sum(times[turns]) for times in seconds.values())
        print(f"  {label}: {plain:.1f} s, then {reweighted:.1f} s, {reweighted / plain - 1:+.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--domains", type=int, nargs="+", default=[4, 20])
    add("--users", type=int, default=10_000)
    add("--items", type=int, default=10_000, help="in all domains together")
    add("--turns", type=int, default=5, help="after the first")
    add("--epochs", type=int, default=1, help="in a turn")
    arguments = parser.parse_args()
    for count in arguments.domains:
        compare(count, arguments)
