"""The methods that `train` knows by name."""

import math
import warnings
from dataclasses import replace
from typing import Any

import keras

from kseqrec.data import EventLog
from kseqrec.models import CGRec, CL4SRec, KSeqRec, S3Rec, S3RecPretrainer, SASRec
from kseqrec.models.backbone import DROPOUT
from kseqrec.models.kseqrec import NUM_NEGATIVES
from kseqrec.models.method import Method
from kseqrec.workflows.controls import Controls
from kseqrec.workflows.defaults import Schedule, dropout_for
from kseqrec.workflows.fitting import Phase

DEFAULT = "kseqrec"
METHODS = {DEFAULT: KSeqRec, "sasrec": SASRec, "s3rec": S3Rec, "cl4srec": CL4SRec, "cgrec": CGRec}

_PRETRAINING_SHARE, _PRETRAINING_TIME_SHARE = 0.2, 0.15


def check_name(name: str | None) -> None:
    """Refuse a method that does not exist."""
    if name not in (None, *METHODS):
        raise ValueError(f"`model={name!r}` is unknown; use one of {', '.join(METHODS)}.")


def create(name: str, log: EventLog, **settings: Any) -> Method:
    """Return an untrained model for a log's training events and its catalogue."""
    if name == "cgrec" and not log.catalog.levels:
        warnings.warn(
            "CGRec has no domains or categories to work with. Name their columns with `domain=` "
            "and `hierarchy=`.",
            stacklevel=3,
        )
    if not any(settings.get(key) is not None for key in ("dropout", "preset", "backbone")):
        settings = dropout_for(log) | settings
    model: Method = METHODS[name](log.catalog, **{"num_negatives": NUM_NEGATIVES, **settings})
    return model


def pretrain(
    log: EventLog, main: Schedule, design: dict[str, Any], controls: Controls, **settings: Any
) -> list[Any]:
    """Return the weights of an S3-Rec backbone that is pre-trained on all of a log's event types.

    It has the default dropout and optimiser, so it serves any `main` training of that `design`.
    """
    keras.utils.set_random_seed(main.seed)
    with controls.scope():
        backbone = create("s3rec", log, **without_dropout(design)).backbone
        pretrainer = S3RecPretrainer(log.catalog, backbone, **settings)
    epochs = math.ceil(main.epochs * _PRETRAINING_SHARE)
    hardware = {"batch_size": main.batch_size, "mixed_precision": main.mixed_precision}
    schedule = Schedule.of(log, epochs, main.seed, **hardware)
    log, seconds = replace(log, is_taken=None), controls.limit.left * _PRETRAINING_TIME_SHARE
    Phase("Pre-training", pretrainer, log, schedule, controls, seconds).run()
    return list(backbone.get_weights())


def without_dropout(design: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that pre-training depends on."""
    return {name: value for name, value in design.items() if name not in DROPOUT}
