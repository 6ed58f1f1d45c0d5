"""The one ranking path, and what is built on it: metrics, recommendations and baselines."""

from kseqrec.ranking.baselines import OwnItems, Popularity, Successors
from kseqrec.ranking.evaluation import NothingToEvaluate, evaluate
from kseqrec.ranking.metrics import Metrics
from kseqrec.ranking.recommendation import recommend
from kseqrec.ranking.top_k import Scorer

__all__ = [
    "Metrics",
    "NothingToEvaluate",
    "OwnItems",
    "Popularity",
    "Scorer",
    "Successors",
    "evaluate",
    "recommend",
]
