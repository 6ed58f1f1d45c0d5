"""The methods that `train` knows by name."""

import math
import warnings
from dataclasses import replace
from typing import Any

from kseqrec.data import EventLog
from kseqrec.models import Backbone, CGRec, CL4SRec, KSeqRec, S3Rec, S3RecPretrainer, SASRec
from kseqrec.models.method import Method
from kseqrec.workflows.defaults import Schedule, dropout_for
from kseqrec.workflows.fitting import fit

DEFAULT = "kseqrec"
METHODS = {DEFAULT: KSeqRec, "sasrec": SASRec, "s3rec": S3Rec, "cl4srec": CL4SRec, "cgrec": CGRec}

_PRETRAINING_SHARE = 0.2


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
    model: Method = METHODS[name](log.catalog, **{"num_negatives": 1024, **settings})
    return model


def pretrain(backbone: Backbone, log: EventLog, main: Schedule, **settings: Any) -> None:
    """Run S3-Rec's pre-training for the `main` training that will follow, on all event types."""
    pretrainer = S3RecPretrainer(backbone.catalog, backbone, **settings)
    schedule = Schedule.of(log, math.ceil(main.epochs * _PRETRAINING_SHARE), main.seed)
    fit(pretrainer, replace(log, is_target=None), schedule, "Pre-training")
