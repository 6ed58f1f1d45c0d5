"""Fit the weights with which KSeqRec adds its counts to its network's scores."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from keras import ops
from numpy.typing import NDArray
from scipy import optimize, special

from kseqrec.arguments import Seen
from kseqrec.catalog import PADDING_ID, Indices
from kseqrec.data import Holdout
from kseqrec.layers.count_scorer import OF_ITEMS
from kseqrec.ranking.blocks import block_size, history_blocks, rank
from kseqrec.ranking.evaluation import fair_targets
from kseqrec.ranking.metrics import USUAL_KS, Metrics
from kseqrec.ranking.ranker import Ranker
from kseqrec.record.training_record import resolve_exclude_seen

if TYPE_CHECKING:
    from kseqrec.models import KSeqRec

Floats = NDArray[Any]

_MAX_TARGETS, _MAX_BASKETS, _MIN_FOUND = 10_000, 3000, 50
_CANDIDATES = 100
_ROUNDS = 2
# A network's scores are overconfident by a factor of about two on held-out events.
_NETWORK_WEIGHT, _MIN_NETWORK_WEIGHT = 0.5, 0.05
_PRIOR_SPREAD = 3.0


def fit_blend(model: KSeqRec, validation: Holdout, exclude_seen: Seen | None = None) -> Metrics:
    """Fit `model.blend`, the weights with which KSeqRec adds its counts to its network's scores.

    The fit minimises a softmax loss over each target's top 100 items. The weights change only if
    there are enough targets and NDCG@10 improves. A model that reads visits gets a second set of
    weights, for completing an open basket.

    Args:
        model: A trained `KSeqRec`. It is changed in place.
        validation: Targets that the model has not been trained on or counted. At most 10,000 are
            used.
        exclude_seen: Whether a user's earlier items are excluded; the default is as in `evaluate`.

    Returns:
        The validation `Metrics` with the resulting weights.

    Examples:
        >>> import kseqrec
        >>> split = kseqrec.datasets.simulate(num_users=20, num_items=20).leave_one_out()
        >>> model = kseqrec.train(split, epochs=1, refit=False, hidden_dim=8, num_layers=1)
        >>> fit_blend(model, split.test).num_targets
        20
    """
    validation = fair_targets(model, validation, exclude_seen).sample(_MAX_TARGETS).trimmed
    exclude_seen = resolve_exclude_seen(model, exclude_seen, validation.log.predicts_types)
    metrics = _fit(model, validation, exclude_seen)
    if model.counts.has_visits and len(baskets := validation.open_baskets().sample(_MAX_BASKETS)):
        _fit(model, baskets, exclude_seen)
    return metrics


def _fit(model: KSeqRec, validation: Holdout, exclude_seen: Seen) -> Metrics:
    weights, size = model.counts.weights_for(validation.is_open), model.catalog.num_tokens
    target_ids = model.catalog.translate(validation.target_ids, validation.log.catalog)
    # A target without a training event would teach the weights to prefer unused items.
    is_counted = ops.convert_to_numpy(model.counts.item_terms)[target_ids, 0] > 0
    wanted = (validation.rows * size + target_ids)[is_counted]
    shares = 1 / np.bincount(validation.rows)[:, None]  # Each visit counts the same.
    trials: list[tuple[Metrics, Floats]] = []
    while True:
        item_ids, scores = rank(model, validation, _CANDIDATES, exclude_seen)
        metrics = Metrics(item_ids, target_ids, USUAL_KS, "full", validation.rows)
        trials.append((metrics, current := ops.convert_to_numpy(weights).copy()))
        is_target = np.isin(np.arange(len(item_ids))[:, None] * size + item_ids, wanted)
        found = is_target.sum(axis=1) > 0
        if len(trials) > _ROUNDS or found.sum() < _MIN_FOUND:
            break
        terms = _terms_of(model, validation.keep_targets(found[validation.rows]), item_ids[found])
        features = np.dstack([scores[found] - terms @ current, terms])
        is_listed = item_ids[found] != PADDING_ID
        weights.assign(_likeliest(features, (is_target * shares)[found], is_listed, trials[0][1]))
    metrics, best = max(trials, key=lambda trial: trial[0]["ndcg@10"])
    weights.assign(best)
    return metrics


def _terms_of(model: KSeqRec, holdout: Holdout, candidate_ids: Indices) -> Floats:
    """Return the blend's terms for each candidate, in the shape (targets, candidates, terms)."""
    size, width = model.catalog.num_tokens, candidate_ids.shape[1]
    terms = np.zeros((*candidate_ids.shape, len(model.counts.terms)), np.float32)
    for rows, histories, _ in history_blocks(holdout, ranker := Ranker(model), block_size(size)):
        # Column 0 collects the evidence for items that are not candidates.
        columns = np.zeros((len(rows), size), np.int16)
        np.put_along_axis(columns, candidate_ids[rows], np.arange(1, width + 1), axis=1)
        sums = np.zeros((len(rows), 1 + width, terms.shape[-1]), np.float32)
        ages = ranker.head.visit_ages(histories)
        for evidence in model.counts.evidence(histories.item_ids, histories.lengths, ages):
            row, item, term, value = np.broadcast_arrays(*map(ops.convert_to_numpy, evidence))
            cells = np.ravel_multi_index((row, columns[row, item], term), sums.shape)
            np.add.at(sums.ravel(), cells.ravel(), value.ravel())
        terms[rows] = sums[:, 1:]
    if not holdout.is_open:  # An open basket has the next visit's weights for these.
        terms[..., OF_ITEMS] = ops.convert_to_numpy(model.counts.item_terms)[candidate_ids]
    return terms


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
