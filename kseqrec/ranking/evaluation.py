"""Score a model on held-out targets."""

import logging
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kseqrec.arguments import Seen
from kseqrec.catalog import FIRST_ITEM_ID, PADDING_ID, Catalog, Indices
from kseqrec.data import EventLog, Holdout
from kseqrec.ids import as_id, as_ids
from kseqrec.ranking.blocks import rank
from kseqrec.ranking.metrics import USUAL_KS, Metrics
from kseqrec.ranking.ranker import Ranker
from kseqrec.ranking.requests import Ids
from kseqrec.ranking.scorer import Recommender
from kseqrec.record.training_record import record_of, resolve_exclude_seen

_MIN_TARGETS, _MAX_SCORES = 10_000, 5 * 10**9

logger = logging.getLogger(__name__)


class NothingToEvaluate(ValueError):
    """Raised by `evaluate` if the model was trained on every target, which would inflate metrics.

    Evaluate on later events, or train with `refit=False`.

    Examples:
        >>> issubclass(NothingToEvaluate, ValueError)
        True
    """


def evaluate(
    model: Recommender,
    holdout: Holdout | EventLog,
    k: int | Iterable[int] = USUAL_KS,
    *,
    negatives: int | Mapping[Any, Ids] | None = None,
    by_domain: bool = False,
    exclude_seen: Seen | None = None,
    batch_size: int | None = None,
) -> Metrics:
    """Compute a model's hit rate, recall, NDCG and MRR on held-out targets.

    A target is a visit, predicted from the visits before it. A user who would outweigh all others,
    such as a crawler, keeps only a typical number of targets.

    Data with a different catalogue is matched by item id: history items that the model does not
    know are skipped, and a target that it does not know is a miss. A model from `train` is scored
    only on targets that it has not been trained on.

    Args:
        model: A trained model, or a baseline.
        holdout: `split.validation` or `split.test`. For a model from `train` also a whole log,
            from which it picks targets as it did for its own test.
        k: The cut-offs at which to report the metrics.
        negatives: Rank each target against this many unseen items, as papers do with 99, rather
            than against the whole catalogue. They are the same for every model and call. A mapping
            gives each user's negatives instead, such as the fixed ones of a benchmark.
        by_domain: Rank each target only against items of its own domain. The result's `domains`
            then has each domain's metrics.
        exclude_seen: Whether a user's earlier items are left out; by default as `train` chose,
            or else True. If they are, a target that repeats an earlier item is always a miss.
            "last" leaves out only the last visit's. With False, reloads are targets too.
        batch_size: How many targets to rank at a time. It affects only memory and speed.

    Returns:
        A `Metrics` dictionary, with keys such as "ndcg@10".

    Examples:
        >>> import kseqrec
        >>> split = EventLog.from_histories({"u1": ["a", "b", "c", "d"]}).leave_one_out()
        >>> evaluate(kseqrec.ranking.Popularity(split.train), split.test, k=1)["hr@1"]
        1.0
    """
    model = Ranker.of(model)
    holdout = fair_targets(model, holdout, exclude_seen)
    exclude_seen = resolve_exclude_seen(model, exclude_seen, holdout.log.predicts_types)
    ks = list(k) if isinstance(k, Iterable) else [k]
    count = None if isinstance(negatives, Mapping) else negatives
    if not ks or min(ks) < 1 or (count is not None and count < 1):
        raise ValueError(f"{k=} and {negatives=} must be at least 1.")

    catalog, source = model.backbone.catalog, holdout.log.catalog
    target_ids = catalog.translate(holdout.target_ids, source)
    ranking = "full" if negatives is None else f"sampled, {count or 'given'} negatives"
    ranking += ", within the domain" if by_domain else ""

    def lists_for(part: Holdout, domain: str | None = None) -> Indices:
        ranked = partial(
            rank, model, part, max(ks), exclude_seen, domain=domain, batch_size=batch_size
        )
        pool_ids = None if domain is None else catalog.encode(catalog.items_in(domain))
        if negatives is None:
            return ranked(pool_ids=pool_ids)[0]
        if isinstance(negatives, Mapping):
            return ranked(pool_ids=pool_ids, allowed=_given_candidates(part, negatives, catalog))[0]
        pool_ids = None if pool_ids is None else source.translate(pool_ids, catalog)
        candidate_ids = catalog.translate(sample_candidates(part, negatives, pool_ids), source)
        return ranked(allowed=candidate_ids)[0]

    def metrics_of(part: Holdout, lists: Indices) -> Metrics:
        return Metrics(lists, catalog.translate(part.target_ids, source), ks, ranking, part.rows)

    if by_domain:
        catalog.require_domains()
        names = [_domain_of(target, catalog, source) for target in holdout.targets]
        domains, numbers = np.unique(names, return_inverse=True)
        # A visit gives a target in each of its domains.
        pairs, rows = np.unique(holdout.rows * len(domains) + numbers, return_inverse=True)
        lists, of_domains = np.zeros((len(pairs), min(max(ks), len(catalog))), np.int32), {}
        for number, domain in enumerate(domains.tolist()):
            part, own = holdout.keep_targets(numbers == number), pairs % len(domains) == number
            if domain in catalog.domains:
                lists[own] = lists_for(part, domain)
            of_domains[domain] = metrics_of(part, lists[own])
        metrics = Metrics(lists, target_ids, ks, ranking, rows)
        metrics.domains = of_domains
    else:
        metrics = metrics_of(holdout, lists_for(holdout))
    metrics.unknown_share = float(np.mean(~_is_learned(model, target_ids)))
    if (unknown := np.count_nonzero(target_ids == PADDING_ID)) and not by_domain:
        warnings.warn(
            f"The model does not know the ids of {unknown:,} of {len(target_ids):,} items to "
            "predict, so those count as misses.",
            stacklevel=2,
        )
    return metrics


def _is_learned(ranker: Ranker, item_ids: Indices) -> NDArray[np.bool_]:
    """Mark the items that have a training event, as far as the model has counted those."""
    counts = ranker.head.item_counts()
    return np.asarray(counts[item_ids] > 0 if counts.any() else item_ids != PADDING_ID)


def affordable(holdout: Holdout, catalog: Catalog) -> Holdout:
    """Return the targets, or a fixed sample if there are more than stable metrics need."""
    return holdout.sample(
        int(np.clip(_MAX_SCORES // len(catalog), _MIN_TARGETS, 10 * _MIN_TARGETS))
    )


def fair_targets(
    model: Recommender, given: Holdout | EventLog, exclude_seen: Seen | None
) -> Holdout:
    """Return the targets that the model was not trained on. Raise an error if there are none."""
    record = record_of(model)
    skips_reloads = record is not None and record.skips_reloads_with(exclude_seen)
    if isinstance(given, EventLog) and record is not None:
        holdout = record.targets_in(given.skipping_reloads() if skips_reloads else given)
    elif isinstance(given, Holdout):
        holdout = given.skipping_reloads() if skips_reloads else given
    else:
        raise TypeError("`evaluate` needs held-out targets, such as `data.leave_one_out().test`.")
    if not holdout.log.positive_ids.any():
        raise ValueError("The log has no event of a type to predict. Name its types in `predict=`.")
    if not len(holdout):
        raise ValueError("There are no held-out targets: no user has enough events for this part.")
    if record is None:
        return _balanced(holdout)

    fair = record.unlearned(holdout)
    if not len(fair):
        raise NothingToEvaluate(
            "The model has learned from every target here, so a score on them would be too high. "
            "Give it events later than those, or train it with `refit=False`."
        )
    skipped = f"Skipped {len(holdout) - len(fair):,} targets that the model has learned from."
    if isinstance(given, EventLog):
        logger.info(skipped)
        return affordable(_balanced(fair), model.backbone.catalog)
    if len(fair) < len(holdout):
        warnings.warn(skipped, stacklevel=3)
    return _balanced(fair)


def _balanced(holdout: Holdout) -> Holdout:
    if dropped := len(holdout) - len(balanced := holdout.balanced):
        logger.info(f"Skipped {dropped:,} targets of users who would outweigh all others.")
    return balanced


def sample_candidates(holdout: Holdout, negatives: int, pool_ids: Indices | None = None) -> Indices:
    """Return each target's items, then distinct items that its user has not seen, padded with 0."""
    log = holdout.log
    pool = np.arange(log.catalog.num_tokens) if pool_ids is None else pool_ids
    pool = pool[pool >= FIRST_ITEM_ID]
    random = np.random.default_rng(0)
    visits = _by_visit(holdout, holdout.target_ids)
    width = max(map(len, visits)) + min(negatives, len(pool))
    candidate_ids = np.zeros((len(holdout), width), np.int32)
    positive_ids, starts = log.positive_ids, log.offsets[holdout.user_indices]
    seen: set[int] = set()
    read = 0
    for row, start, end, visit in zip(candidate_ids, starts, holdout.ends, visits, strict=True):
        # A user's targets are in order, so each adds to the history of the one before.
        seen, read = (seen, read) if read > start else (set(), start)
        seen.update(positive_ids[read:end].tolist())
        taken, read = seen.union(visit.tolist()), end
        draws = random.choice(pool, min(negatives + len(taken), len(pool)), replace=False)
        unseen = [item for item in draws.tolist() if item not in taken]
        chosen = [*visit, *unseen[:negatives]]
        row[: len(chosen)] = chosen
    return candidate_ids


def _given_candidates(
    holdout: Holdout, negatives: Mapping[Any, Ids], catalog: Catalog
) -> list[Indices]:
    """Return each target's items and its user's negatives, as indices of the catalogue."""
    lists = {as_id(user): items for user, items in negatives.items()}
    users = [as_id(user) for user in holdout.log.users[holdout.user_indices]]
    if lacking := set(users) - lists.keys():
        raise ValueError(f"`negatives=` has no list for the user {min(map(str, lacking))!r}.")
    visits = _by_visit(holdout, catalog.translate(holdout.target_ids, holdout.log.catalog))
    others = {user: catalog.encode(as_ids(lists[user], "`negatives=`")) for user in set(users)}
    if unknown := [user for user, item_ids in others.items() if not item_ids.all()]:
        raise ValueError(
            f"The model does not know all `negatives=` of the user {min(map(str, unknown))!r}, "
            "which would make the targets easier to find. Give ids of its catalogue."
        )
    return [np.append(visit, others[user]) for visit, user in zip(visits, users, strict=True)]


def _by_visit(holdout: Holdout, target_ids: Indices) -> list[Indices]:
    return np.split(target_ids, np.flatnonzero(np.diff(holdout.rows)) + 1)


def _domain_of(item: str, catalog: Catalog, source: Catalog) -> str:
    """Return a target's domain. One that the model does not know is a miss in its data's domain."""
    return (catalog if item in catalog else source).domain_of(item)
