"""Keras Tuner: a `HyperModel` for each method, and `tune`, which runs a whole search."""

from kseqrec.tuning.hypermodels import (
    CGRecHyperModel,
    CL4SRecHyperModel,
    KSeqRecHyperModel,
    S3RecHyperModel,
    SASRecHyperModel,
)
from kseqrec.tuning.search import tune

__all__ = [
    "CGRecHyperModel",
    "CL4SRecHyperModel",
    "KSeqRecHyperModel",
    "S3RecHyperModel",
    "SASRecHyperModel",
    "tune",
]
