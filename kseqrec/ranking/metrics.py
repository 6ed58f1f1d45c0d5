"""Hit rate, recall, NDCG and MRR, with one or more correct items for each ranking."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from kseqrec.catalog import PADDING_ID, Indices
from kseqrec.ragged import Offsets

METRICS = ("hr", "recall", "ndcg", "mrr")
USUAL_KS = (5, 10, 20)


class Metrics(dict[str, float]):
    """A dictionary of ranking metrics by name, such as "ndcg@10", as `evaluate` returns it.

    Each is a mean over targets, and a target is a visit of one or more items. Hit rate asks whether
    any of them is in the top k, recall is the share that is, and MRR goes by the first. NDCG is
    relative to a list that starts with as many of them as fit.

    Args:
        lists: Each target's recommendations, best first, as indices of the model's catalogue.
        target_ids: The targets' items, as indices of the same catalogue.
        ks: The cut-offs at which to compute the metrics.
        ranking: "full", or "sampled, N negatives". Metrics of the two kinds are not comparable.
        rows: Which list each of the `target_ids` belongs to. By default each has its own.

    Attributes:
        num_targets: How many targets the metrics are averaged over.
        domains: After `evaluate(..., by_domain=True)`, the metrics of each domain that has targets.
        ranks: Each item's rank in its list, from 1; infinite if it is absent or unknown.
        unknown_share: The share of those items for which the model had no training event.

    Examples:
        >>> Metrics(np.array([[5, 3, 4]]), np.array([3]), ks=[3], ranking="full")["mrr@3"]
        0.5
    """

    def __init__(
        self,
        lists: Indices,
        target_ids: Indices,
        ks: Iterable[int],
        ranking: str,
        rows: Offsets | None = None,
    ) -> None:
        self.rows = np.arange(len(lists)) if rows is None else rows
        is_hit = (lists[self.rows] == target_ids[:, None]) & (target_ids != PADDING_ID)[:, None]
        self.ranks = np.where(is_hit.any(axis=1), is_hit.argmax(axis=1) + 1, np.inf)
        self.lists, self.ranking, self.num_targets = lists, ranking, len(lists)
        self.domains: dict[str, Metrics] = {}
        self.unknown_share = 0.0
        names = (f"{metric}@{k}" for k in ks for metric in METRICS)
        super().__init__({name: float(self.by_target(name).mean()) for name in names})

    def __repr__(self) -> str:
        values = ", ".join(f"{name} {value:.4f}" for name, value in self.items())
        unknown = f", {self.unknown_share:.1%} unknown" * (self.unknown_share > 0)
        return f"Metrics({values}; ranking: {self.ranking}; {self.num_targets:,} targets{unknown})"

    def by_target(self, name: str, counted: NDArray[np.bool_] | None = None) -> NDArray[np.float64]:
        """Return a metric's value for each target. The metric itself is their mean.

        With `counted`, only the marked items are correct, and a target without one is left out.
        """
        metric, _, k = name.partition("@")
        chosen = slice(None) if counted is None else counted
        _, rows, sizes = np.unique(self.rows[chosen], return_inverse=True, return_counts=True)
        ranks = np.where(self.ranks[chosen] <= int(k), self.ranks[chosen], np.inf)
        if metric == "recall":
            return np.asarray(np.bincount(rows, np.isfinite(ranks)) / sizes)
        if metric == "ndcg":
            ideal = np.cumsum(1 / np.log2(np.arange(sizes.max(initial=0)) + 2))
            gains = np.bincount(rows, 1 / np.log2(ranks + 1))
            return np.asarray(gains / ideal[np.minimum(sizes, int(k)) - 1])
        np.minimum.at(first := np.full(len(sizes), np.inf), rows, ranks)
        return np.asarray({"hr": np.isfinite(first), "mrr": 1 / first}[metric], float)
