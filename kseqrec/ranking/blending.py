"""Fit both of KSeqRec's scoring steps on validation targets."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from keras import ops
from numpy.typing import NDArray
from scipy import optimize, special

from kseqrec.arguments import Seen
from kseqrec.catalog import FIRST_ITEM_ID
from kseqrec.data import Holdout
from kseqrec.layers.count_scorer import CountScorer
from kseqrec.ranking.candidate_lists import CandidateLists, Floats, Lister
from kseqrec.ranking.evaluation import evaluate, fair_targets
from kseqrec.ranking.metrics import Metrics
from kseqrec.ranking.reranking import fit_reranker
from kseqrec.record.training_record import resolve_exclude_seen

if TYPE_CHECKING:
    from kseqrec.models import KSeqRec

_MAX_TARGETS, _MAX_FOR_BLEND, _MAX_BASKETS = 30_000, 8000, 3000
_FOR_SECOND_STEP = 200, 14_000  # Lists with a right answer. Each takes about 60 kB.
_MIN_FOUND, _MIN_NEW = 50, 20
_PLAINER_SHARE = 0.2  # Of the targets are also asked for without a time, and as bare ids.
_ROUNDS = 2
# A network's scores are overconfident by a factor of about two on held-out events.
_NETWORK_WEIGHT, _MIN_NETWORK_WEIGHT = 0.5, 0.05
_PRIOR_SPREAD = 3.0


def fit_blend(model: KSeqRec, validation: Holdout, exclude_seen: Seen | None = None) -> Metrics:
    """Fit `model.blend`, the weights of KSeqRec's counts, and then its second scoring step.

    Both fits minimise a softmax loss over each target's top 128 items. Each changes the model only
    if there are enough targets and NDCG@10 improves. A model that reads visits gets a second blend,
    for completing an open basket.

    Args:
        model: A trained `KSeqRec`. It is changed in place.
        validation: Targets that the model has not been trained on or counted. At most 30,000 are
            used.
        exclude_seen: Whether a user's earlier items are excluded; the default is as in `evaluate`.

    Returns:
        The validation `Metrics`. For these, each target is scored only by the part of the second
        step that has not learned from its user.

    Examples:
        >>> import kseqrec
        >>> split = kseqrec.datasets.simulate(num_users=20, num_items=20).leave_one_out()
        >>> model = kseqrec.train(split, epochs=1, refit=False, hidden_dim=8, num_layers=1)
        >>> fit_blend(model, split.test).num_targets
        20
    """
    validation = fair_targets(model, validation, exclude_seen).sample(_MAX_TARGETS).trimmed
    exclude_seen = resolve_exclude_seen(model, exclude_seen, validation.log.predicts_types)
    lister, baskets = Lister(model, model.counts.terms_of, exclude_seen), []
    found_share = _fit_weights(model, lister, validation.sample(_MAX_FOR_BLEND))
    if model.counts.has_visits and len(some := validation.open_baskets().sample(_MAX_BASKETS)):
        _fit_weights(model, lister, some)
        baskets.append(some)
    fewest, most = _FOR_SECOND_STEP
    if model.second_step is None or found_share * len(validation) < fewest:
        return evaluate(model, validation, exclude_seen=exclude_seen)
    validation = validation.sample(int(most / found_share))
    return _fit_second_step(model, validation, baskets, exclude_seen)


def _fit_weights(model: KSeqRec, lister: Lister, validation: Holdout) -> float:
    """Fit the first step, and return the share of the targets that its candidates hold."""
    counts = model.counts
    weights, lists = counts.weights_for(validation.is_open), lister.lists_for(validation)
    rates_new = counts.rates_new and model.learns_new_items and not validation.is_open
    if rates_new and _admit_new_items(counts, lists):
        lists = lister.lists_for(validation)
    trials: list[tuple[float, Floats]] = []
    while True:
        trials.append((lists.metrics()["ndcg@10"], current := ops.convert_to_numpy(weights).copy()))
        if len(trials) > _ROUNDS or len(lists.found) < _MIN_FOUND:
            break
        terms, scores = lists.values, lists.scores[lists.found]
        if not validation.is_open:  # An open basket has the next visit's weights for these.
            terms += ops.convert_to_numpy(counts.item_terms_of(lists.item_ids[lists.found]))
        features = np.dstack([np.nan_to_num(scores, neginf=0) - terms @ current, terms])
        weights.assign(_likeliest(features, lists.answers, np.isfinite(scores), trials[0][1]))
        lists = lister.lists_for(validation)
    weights.assign(max(trials, key=lambda trial: trial[0])[1])
    return len(lists.found) / len(validation)


def _admit_new_items(counts: CountScorer, lists: CandidateLists) -> bool:
    """Put new items on the brink of the candidates, the first time that there are any to rate."""
    is_new = ops.convert_to_numpy(counts.is_new(counts.item_terms)) > 0
    is_new[:FIRST_ITEM_ID] = False
    if is_new[lists.target_ids].sum() < _MIN_NEW:
        return False
    if is_first := not ops.convert_to_numpy(counts.num_rated):
        scores = lists.scores[np.isfinite(lists.scores)]
        others = ops.convert_to_numpy(counts.term_weights)[:-1]
        counts.term_weights.assign([*others, np.quantile(scores, 0.1) - 1])
    counts.num_rated.assign(is_new.sum())
    return is_first


def _fit_second_step(
    model: KSeqRec, validation: Holdout, baskets: list[Holdout], exclude_seen: Seen
) -> Metrics:
    """Fit the reranker on every kind of request, and keep the result if it is better."""
    assert model.second_step is not None
    lister, reranker = Lister(model, model.features_of, exclude_seen), model.second_step.reranker
    lists, *others = (lister.lists_for(targets) for targets in (validation, *baskets))
    some = validation.sample(int(_PLAINER_SHARE * len(validation)))
    if model.schema:
        others.append(lister.lists_for(some.without_columns()))
    if any(column.is_time for column in model.schema):
        others.append(lister.lists_for(some, at=np.zeros(len(some), np.int32)))
    before, current = reranker.get_weights(), lists.metrics()
    if model.rescore is not None:
        current = evaluate(model, validation, exclude_seen=exclude_seen)
    if not len(lists.found):
        return current
    lists.scores[lists.found] += fit_reranker(reranker, [lists, *others])
    if (fitted := lists.metrics())["ndcg@10"] > current["ndcg@10"]:
        return fitted
    reranker.set_weights(before)
    return current


def _likeliest(
    features: Floats, targets: Floats, is_listed: NDArray[np.bool_], start: Floats
) -> Floats:
    """Return the most probable term weights, relative to the network's, with a prior at `start`.

    `targets` has each candidate's weight as a correct answer, which is 0 for a wrong one.
    """
    prior = _NETWORK_WEIGHT * np.array([1, *start])
    spreads = features[is_listed].std(axis=0)
    scales = spreads + 0.01  # Only so that the search converges quickly.
    features = features / scales
    is_target, totals = targets > 0, targets.sum(axis=1, keepdims=True, dtype=np.float32)
    of_targets = targets[is_target] @ features[is_target]

    def loss_and_gradient(scaled: Floats) -> tuple[float, Floats]:
        logits = np.where(is_listed, features @ scaled.astype(np.float32), -np.inf)
        log_chances = special.log_softmax(logits, axis=1)
        strain = (scaled / scales - prior) / _PRIOR_SPREAD
        loss = strain @ strain / 2 - targets[is_target] @ log_chances[is_target]
        expected = np.tensordot(totals * np.exp(log_chances), features, axes=2)
        return loss, expected - of_targets + strain / (_PRIOR_SPREAD * scales)

    bounds = [(_MIN_NETWORK_WEIGHT * scales[0], None), *[(None, None)] * len(start)]
    found = optimize.minimize(loss_and_gradient, prior * scales, jac=True, bounds=bounds).x / scales
    return np.where(spreads[1:] > 0, found[1:] / found[0], start)
