"""Pre-train S3-Rec, fine-tune it, test it and export it for TF Serving.

With no argument it runs on the demo set, a grocery log. For your own log:

    python recipes/s3rec_pretrain_finetune.py --events events.csv --items items.csv
"""

import argparse

import common  # First, since it quiets TensorFlow.
import keras

from kseqrec.models import S3Rec, S3RecPretrainer


def main(args: argparse.Namespace) -> None:
    keras.utils.set_random_seed(args.seed)
    experiment = common.Experiment(args)
    catalog = experiment.data.catalog

    backbone = None
    if args.pretrain_epochs:
        print("\nPre-training: items and histories, with no next-item labels")
        weights = dict.fromkeys(args.drop, 0.0)
        pretrainer = S3RecPretrainer(catalog, preset=args.preset, task_weights=weights)
        experiment.fit(pretrainer, args.pretrain_epochs, validate=False)
        backbone = pretrainer.backbone

    print("\nFine-tuning on next items")
    model = S3Rec(catalog, backbone=backbone, preset=args.preset, num_negatives=1024)
    experiment.fit(model, args.epochs)

    metrics = experiment.compare({"S3-Rec": model})
    experiment.show_user(model)
    experiment.export(model, metrics)


def parse_args() -> argparse.Namespace:
    parser = common.make_parser(__doc__, out="s3rec")
    add = parser.add_argument
    add("--pretrain-epochs", type=int, help="default: 8, or 4 on the demo set; 0 skips it")
    add("--epochs", type=int, help="of fine-tuning; default: 40, or 15 on the demo set")
    add("--drop", action="append", default=[], choices=["aap", "mip", "map", "sp"], help="a task")
    is_demo = parser.parse_args().events is None
    parser.set_defaults(pretrain_epochs=4 if is_demo else 8, epochs=15 if is_demo else 40)
    return parser.parse_args()


if __name__ == "__main__":
    main(parse_args())
