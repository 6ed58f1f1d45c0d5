"""Export to TF Serving, with its check and its release gate."""

from kseqrec.serving.check import BadExport
from kseqrec.serving.configs import served_name
from kseqrec.serving.examples import predict_request
from kseqrec.serving.gate import ReleaseRefused
from kseqrec.serving.loading import LoadedExport
from kseqrec.serving.saved_model import export

__all__ = [
    "BadExport",
    "LoadedExport",
    "ReleaseRefused",
    "export",
    "predict_request",
    "served_name",
]
