"""Hit rate, NDCG and MRR of lists that each have one right answer."""

from collections.abc import Iterable, Mapping

import numpy as np

from kseqrec.catalog import PADDING_ID, Indices


class Metrics(dict[str, float]):
    """Figures by name, such as "ndcg@10".

    Attributes:
        ranking: "full", or "sampled, N negatives". Figures of the two kinds do not compare.
        num_targets: How many targets the figures are the mean of.
        domains: After `evaluate(..., by_domain=True)`, the metrics of each domain that has targets.
    """

    def __init__(self, figures: Mapping[str, float], ranking: str, num_targets: int) -> None:
        super().__init__(figures)
        self.ranking = ranking
        self.num_targets = num_targets
        self.domains: dict[str, Metrics] = {}

    def __repr__(self) -> str:
        figures = ", ".join(f"{name} {value:.4f}" for name, value in self.items())
        return f"Metrics({figures}; ranking: {self.ranking}; {self.num_targets:,} targets)"


def score_lists(lists: Indices, target_ids: Indices, ks: Iterable[int]) -> dict[str, float]:
    """Return each metric at each k. A target outside its list, or unknown (0), is a miss."""
    is_hit = (lists == target_ids[:, None]) & (lists != PADDING_ID)
    ranks = np.where(is_hit.any(axis=1), is_hit.argmax(axis=1) + 1, np.inf)
    gains = {"hr": np.ones_like(ranks), "ndcg": 1 / np.log2(ranks + 1), "mrr": 1 / ranks}
    return {
        f"{name}@{k}": float(np.mean(gain * (ranks <= k)))
        for k in ks
        for name, gain in gains.items()
    }
