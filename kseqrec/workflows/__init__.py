"""Whole jobs in one call, with good defaults."""

from kseqrec.workflows.defaults import batch_size_for
from kseqrec.workflows.folder import save
from kseqrec.workflows.training import train

__all__ = ["batch_size_for", "save", "train"]
