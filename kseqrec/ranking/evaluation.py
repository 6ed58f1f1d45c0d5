"""Score a model on held-out targets."""

from collections.abc import Iterable

import numpy as np

from kseqrec.catalog import FIRST_ITEM_ID, Indices
from kseqrec.data import Holdout
from kseqrec.ranking.blocks import rank
from kseqrec.ranking.metrics import Metrics, score_lists
from kseqrec.ranking.top_k import Recommender


def evaluate(
    model: Recommender,
    holdout: Holdout,
    k: int | Iterable[int] = (5, 10, 20),
    *,
    negatives: int | None = None,
    exclude_seen: bool = True,
    batch_size: int | None = None,
) -> Metrics:
    """Return hit rate, NDCG and MRR, under names such as "ndcg@10".

    Data of another catalogue is mapped by id: history items that the model does not know are
    skipped, and a target that it does not know is a miss.

    Args:
        model: A trained model, or a baseline.
        holdout: `split.validation` or `split.test`.
        k: The list lengths to report.
        negatives: Rank each target against this many unseen items, as papers do with 99, rather
            than against the whole catalogue. They are the same for every model and call.
        exclude_seen: Whether a user's earlier items are left out. Turn it off where people take
            the same item again, since those targets could never be hit.
        batch_size: Users ranked at a time. It changes memory and speed, not the figures.
    """
    if not isinstance(holdout, Holdout):
        raise TypeError("`evaluate` needs held-out targets, such as `data.leave_one_out().test`.")
    if not len(holdout):
        raise ValueError("There are no held-out targets: no user has enough events for this part.")
    ks = list(k) if isinstance(k, Iterable) else [k]
    if not ks or min(ks) < 1 or (negatives is not None and negatives < 1):
        raise ValueError(f"{k=} and {negatives=} must be at least 1.")

    catalog, source = model.backbone.catalog, holdout.histories.catalog
    candidate_ids = None
    if negatives:
        # In rising order, a target does not win a tie by where it stands.
        candidate_ids = np.sort(catalog.translate(sample_candidates(holdout, negatives), source))
    lists, _ = rank(
        model.backbone, holdout.histories, max(ks), exclude_seen, candidate_ids, batch_size
    )
    figures = score_lists(lists, catalog.translate(holdout.target_ids, source), ks)
    ranking = f"sampled, {negatives} negatives" if negatives else "full"
    return Metrics(figures, ranking, len(holdout))


def sample_candidates(holdout: Holdout, negatives: int) -> Indices:
    """Return each target, then distinct items that its user has not taken; 0 where they run out."""
    log = holdout.histories
    num_items = len(log.catalog)
    random = np.random.default_rng(0)
    candidate_ids = np.zeros((len(holdout), 1 + min(negatives, num_items)), np.int32)
    histories = np.split(log.item_ids, log.offsets[1:-1])
    for row, history, target in zip(candidate_ids, histories, holdout.target_ids, strict=True):
        taken = {target, *history.tolist()}
        draws = random.choice(num_items, min(negatives + len(taken), num_items), replace=False)
        unseen = [item for item in (draws + FIRST_ITEM_ID).tolist() if item not in taken]
        chosen = [target, *unseen[:negatives]]
        row[: len(chosen)] = chosen
    return candidate_ids
