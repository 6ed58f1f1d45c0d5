"""Ranking of items, and what is built on it: metrics, recommendations and baselines."""

from kseqrec.ranking.baselines import (
    OwnItems,
    Popularity,
    RecentPopularity,
    SequentialRules,
    Successors,
)
from kseqrec.ranking.blending import fit_blend
from kseqrec.ranking.evaluation import NothingToEvaluate, evaluate
from kseqrec.ranking.metrics import Metrics
from kseqrec.ranking.recommendation import recommend, score, similar
from kseqrec.ranking.scorer import Recommender, Scorer
from kseqrec.ranking.vectors import item_vectors, user_vectors

__all__ = [
    "Metrics",
    "NothingToEvaluate",
    "OwnItems",
    "Popularity",
    "RecentPopularity",
    "Recommender",
    "Scorer",
    "SequentialRules",
    "Successors",
    "evaluate",
    "fit_blend",
    "item_vectors",
    "recommend",
    "score",
    "similar",
    "user_vectors",
]
