"""Functional Keras models: one backbone, and a short graph of objectives for each method."""

from kseqrec.divergence import Diverged
from kseqrec.models.backbone import Backbone
from kseqrec.models.cgrec import CGRec
from kseqrec.models.cl4srec import CL4SRec, two_views
from kseqrec.models.kseqrec import KSeqRec
from kseqrec.models.model_file import load
from kseqrec.models.optimizer import LazyAdam, make_optimizer
from kseqrec.models.paper import Paper
from kseqrec.models.recommender import SequentialRecommender
from kseqrec.models.s3rec import S3Rec, S3RecPretrainer
from kseqrec.models.sasrec import SASRec
from kseqrec.models.task import Task, batch_inputs, carry_over
from kseqrec.record.training_record import TrainingRecord

__all__ = [
    "Backbone",
    "CGRec",
    "CL4SRec",
    "Diverged",
    "KSeqRec",
    "LazyAdam",
    "Paper",
    "S3Rec",
    "S3RecPretrainer",
    "SASRec",
    "SequentialRecommender",
    "Task",
    "TrainingRecord",
    "batch_inputs",
    "carry_over",
    "load",
    "make_optimizer",
    "two_views",
]
