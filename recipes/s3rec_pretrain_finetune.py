"""Pre-train and fine-tune S3-Rec, test it beside a model without pre-training, and export it.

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

    models = {}
    if args.pretrain_epochs != 0:
        print("\nPre-training: items and histories, with no next-item labels")
        weights = dict.fromkeys(args.drop, 0.0)
        pretrainer = S3RecPretrainer(catalog, preset=args.preset, task_weights=weights)
        experiment.fit(pretrainer, args.pretrain_epochs, validate=False)

        print("\nFine-tuning on next items")
        models["S3-Rec"] = S3Rec(catalog, pretrainer.backbone, args.preset, num_negatives=1024)
        experiment.fit(models["S3-Rec"], args.epochs)

    print("\nThe same model without pre-training")
    models["No pre-training"] = S3Rec(catalog, preset=args.preset, num_negatives=1024)
    experiment.fit(models["No pre-training"], args.epochs)

    model = next(iter(models.values()))
    experiment.show_user(model)
    experiment.export(model, experiment.compare(models))


def parse_args() -> argparse.Namespace:
    parser = common.make_parser(__doc__)
    add = parser.add_argument
    add("--pretrain-epochs", type=int, help="default: 8, or 4 on the demo set; 0 skips it")
    add("--epochs", type=int, help="of fine-tuning; default: 40, or 15 on the demo set")
    add("--drop", action="append", default=[], choices=["aap", "mip", "map", "sp"], help="a task")
    common.add_shared_flags(parser, out="s3rec")
    if not (args := parser.parse_args()).preset:
        parser.set_defaults(
            pretrain_epochs=8 if args.events else 4, epochs=40 if args.events else 15
        )
    return parser.parse_args()


if __name__ == "__main__":
    main(parse_args())
