"""Tune a model's hyperparameters with Keras Tuner, in a search space that this script extends.

With no argument it runs on the demo set. Stop it at any time, and the same command resumes.

    python recipes/tune.py --events events.csv --items items.csv --max-trials 20
"""

import argparse
import sys
from typing import Any

import common  # First, since it quiets TensorFlow.
import keras_tuner
import pandas as pd

import kseqrec
from kseqrec.options import as_flags
from kseqrec.tuning import KSeqRecHyperModel


class WiderSearch(KSeqRecHyperModel):
    """Any keyword argument of `kseqrec.train`'s model can be added to the search space."""

    def settings(self, hp: keras_tuner.HyperParameters) -> dict[str, Any]:
        activation = hp.Choice("activation", ["relu", "gelu"], default="relu")
        return {**super().settings(hp), "activation": activation}


def main(args: argparse.Namespace) -> None:
    options = {name: getattr(args, name) for name in ("max_trials", "epochs", "seed", "overwrite")}
    try:
        with kseqrec.show_progress():
            model = kseqrec.tune(common.read_data(args), args.out, model=WiderSearch, **options)
    except (OSError, ValueError) as error:
        sys.exit(as_flags(str(error)))
    assert model.record is not None
    print(pd.read_csv(args.out / "trials.csv", index_col="trial").round(4).to_string(na_rep=""))
    print(f"\n{model.record.report['verdict']['text']}")
    print(f"The best model is in {args.out}, with report.html and trials.png.")


if __name__ == "__main__":
    parser = common.make_parser(__doc__)
    parser.add_argument("--max-trials", type=int, default=8, help="default: %(default)s")
    parser.add_argument("--epochs", type=int, default=10, help="of a trial; default: %(default)s")
    parser.add_argument("--overwrite", action="store_true", help="replace the model in --out")
    common.add_shared_flags(parser, out="tuned", preset=False)
    main(parser.parse_args())
