"""The one ranking path, and what is built on it: metrics, recommendations and a baseline."""

from kseqrec.ranking.evaluation import evaluate
from kseqrec.ranking.metrics import Metrics
from kseqrec.ranking.popularity import Popularity
from kseqrec.ranking.recommendation import recommend
from kseqrec.ranking.top_k import Scorer

__all__ = ["Metrics", "Popularity", "Scorer", "evaluate", "recommend"]
