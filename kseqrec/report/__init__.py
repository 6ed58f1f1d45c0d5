"""The report on a trained model: its content as plain data, and that as a page."""

from kseqrec.report.content import assess, describe_training
from kseqrec.report.page import render

__all__ = ["assess", "describe_training", "render"]
