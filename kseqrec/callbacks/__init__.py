"""Callbacks for `model.fit`."""

from kseqrec.callbacks.ranking_metrics import RankingMetrics

__all__ = ["RankingMetrics"]
