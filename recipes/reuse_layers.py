"""Reuse kseqrec's layers for churn prediction: which users will stop coming back?

A churn classifier reads each user's events before a cut-off. It is trained twice: from scratch,
and on a backbone that is pre-trained on the histories alone, which needs no churn labels.

With no argument it runs on the demo set, a grocery log. For your own log, which needs times:

    python recipes/reuse_layers.py --events events.csv --items items.csv
"""

import argparse
import sys
import tempfile
from pathlib import Path

import common  # First, since it quiets TensorFlow.
import keras
import numpy as np
from numpy.typing import NDArray

from kseqrec.data import EventLog
from kseqrec.layers import SegmentSummary, SequenceAugmenter
from kseqrec.models import Backbone, CL4SRec, S3RecPretrainer, SASRec, make_optimizer
from kseqrec.workflows import batch_size_for

METHODS = {"sasrec": SASRec, "s3rec": S3RecPretrainer, "cl4srec": CL4SRec}


def churn_classifier(backbone: Backbone) -> keras.Model:
    """Build a plain functional Keras model that uses three layers from kseqrec."""
    item_ids = keras.Input((None,), dtype="int32")
    x = SequenceAugmenter()(item_ids)  # Labels are few, so each history is seen in many forms.
    x = SegmentSummary()(backbone(x))
    model = keras.Model(item_ids, keras.layers.Dense(1, "sigmoid")(x))
    model.compile(
        "adam", "binary_crossentropy", metrics=[keras.metrics.AUC(name="auc")], jit_compile=True
    )
    return model


def main(args: argparse.Namespace) -> None:
    keras.utils.set_random_seed(args.seed)
    past, has_churned = label_users(common.read_data(args))
    histories = np.split(past.item_ids, past.offsets[1:-1])
    item_ids = keras.utils.pad_sequences(histories, maxlen=50)
    test, validation, *rest = np.array_split(np.random.permutation(len(histories)), 5)
    train = np.concatenate(rest)
    print(f"{past}\n{has_churned.mean():.0%} of these users have no later event.")

    print("\nPre-training")
    dataset = past.to_dataset(batch_size_for(past), seed=args.seed)
    recommender = METHODS[args.method](past.catalog, preset=args.preset)
    recommender.compile(make_optimizer(args.pretrain_epochs * len(dataset), args.preset))
    recommender.fit(dataset, epochs=args.pretrain_epochs)

    # A history's length alone predicts a lot, so the models have to beat it.
    shares = past.lengths / past.lengths.max()
    rises = shares[train] @ (has_churned[train] - has_churned[train].mean()) > 0
    by_length = keras.metrics.AUC()(has_churned[test], (shares if rises else 1 - shares)[test])
    scores = {"The history's length alone": float(by_length)}
    fresh = Backbone.create(past.catalog, args.preset)
    for name, backbone in ("From scratch", fresh), ("Pre-trained", recommender.backbone):
        print(f"\n{name}")
        model = churn_classifier(backbone)
        best = keras.callbacks.EarlyStopping("val_auc", 0, 3, mode="max", restore_best_weights=True)
        model.fit(
            item_ids[train],
            has_churned[train],
            validation_data=(item_ids[validation], has_churned[validation]),
            epochs=args.epochs,
            callbacks=[best],
        )
        _, scores[name] = model.evaluate(item_ids[test], has_churned[test], verbose=0)

    print(f"\nAUC on {len(test):,} test users")
    for name, auc in scores.items():
        print(f"  {name}: {auc:.3f}")
    args.out.mkdir(parents=True, exist_ok=True)
    path = Path(tempfile.mkdtemp(prefix="run-", dir=args.out), "churn.keras")
    model.save(path)
    print(f"\nThe pre-trained classifier is in {path}.")


def label_users(log: EventLog) -> tuple[EventLog, NDArray[np.float32]]:
    """Return the events before the log's last fifth, and which of their users never return."""
    if log.times is None:
        sys.exit("Churn is defined by a date, so the log needs times.")
    past = log.keep_events(log.times < np.sort(log.times)[len(log) * 4 // 5])
    users = np.flatnonzero(past.lengths)
    has_churned = (past.lengths == log.lengths)[users]
    if min(has_churned.sum(), (~has_churned).sum()) < 20:
        sys.exit("The log needs at least 20 users who return in its last fifth, and 20 who do not.")
    return past.heads(users, past.lengths[users]), has_churned.astype(np.float32)


if __name__ == "__main__":
    parser = common.make_parser(__doc__)
    parser.add_argument("--method", choices=METHODS, default="sasrec", help="of pre-training")
    parser.add_argument("--pretrain-epochs", type=int, default=8, help="default: %(default)s")
    parser.add_argument("--epochs", type=int, default=15, help="at most; default: %(default)s")
    common.add_shared_flags(parser, out="churn")
    main(parser.parse_args())
