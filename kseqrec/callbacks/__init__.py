"""Callbacks for `model.fit`."""

from kseqrec.callbacks.ranking_metrics import RankingMetrics
from kseqrec.callbacks.shapley import shapley_values
from kseqrec.callbacks.shapley_reweighter import ShapleyReweighter

__all__ = ["RankingMetrics", "ShapleyReweighter", "shapley_values"]
