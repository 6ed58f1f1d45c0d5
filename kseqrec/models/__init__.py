"""Functional Keras models: one backbone, and a short graph of objectives for each method."""

from kseqrec.models.backbone import Backbone
from kseqrec.models.s3rec import S3Rec, S3RecPretrainer
from kseqrec.models.sasrec import SASRec
from kseqrec.models.task import load

__all__ = ["Backbone", "S3Rec", "S3RecPretrainer", "SASRec", "load"]
