"""Export to TF Serving."""

from kseqrec.serving.saved_model import export

__all__ = ["export"]
