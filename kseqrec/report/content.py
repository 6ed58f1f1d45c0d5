"""The content of report.json. It names no user."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kseqrec.arguments import Seen
from kseqrec.catalog import PADDING_ID, Indices
from kseqrec.data import Holdout, SeenChoice, Split, summarize
from kseqrec.data.splits import TEST
from kseqrec.files import FORMAT_VERSION
from kseqrec.models import Task
from kseqrec.ranking import Metrics, evaluate
from kseqrec.ranking.evaluation import affordable
from kseqrec.ranking.intervals import difference_interval, mean_interval
from kseqrec.ranking.ranker import Ranker
from kseqrec.report.rules import rules_for
from kseqrec.report.slices import slices_of
from kseqrec.report.verdict import MIN_TARGETS, findings, judge

_SAMPLES, _SHOWN_ITEMS = 5, 5
_MAX_BASKETS = 5000

Content = dict[str, Any]


def assess(model: Task, split: Split, seen: SeenChoice, max_targets: int) -> Content:
    """Evaluate a model and the baselines on the test targets.

    Args:
        model: A model that has not been trained on the test events yet.
        split: The data. The baselines count its training events.
        seen: Whether seen items are excluded, and why.
        max_targets: The most test targets to score.

    Returns:
        The entries of report.json that describe the data, the metrics and the verdict.
    """
    name, test = type(model).__name__, affordable(split.test, model.catalog).sample(max_targets)
    exclude_seen = seen.exclude
    content: Content = {
        "model": name,
        "data": summarize(split.log),
        "split": {
            "kind": split.kind,
            "description": split.description,
            "train_events": len(split.train),
            "validation_targets": len(split.validation),
            "test_events": int(np.sum(split.parts == TEST)),
            "test_targets": len(split.test),
            "scored_targets": len(test),
            "outlier_targets": len(split.test) - len(split.test.balanced),
        },
        "exclude_seen": exclude_seen is True,
        "exclude_seen_reason": seen.reason,
        "test": {},
        "unknown_share": 0.0,
        "comparison": [],
        "slices": {},
        "samples": [],
    }
    if len(test):
        rules = list(rules_for(split, exclude_seen, max_targets))
        rankers = {name: Ranker(model)} | {title: ranker for title, ranker, _ in rules}
        results = _results(rankers, test, exclude_seen)
        content |= {
            "test": dict(results[name]),
            "unknown_share": float(np.mean(~np.isin(test.target_ids, split.train.item_ids))),
            "comparison": _comparison(results, test),
            "baseline_settings": {title: chosen for title, _, chosen in rules if chosen},
            "slices": {
                way: _by_group(results, test, groups)
                for way, groups in slices_of(test, split.train).items()
            },
            "samples": _samples(test, results[name].lists),
        }
        content |= _with_bare_ids(rankers[name], test, exclude_seen)
        if model.catalog.domains:
            content["slices"]["domains"] = _by_domain(rankers, test, exclude_seen)
        if model.catalog.has_visits:
            content |= _open_baskets(rankers, test, exclude_seen)
    verdict = judge(content["comparison"], len(test))
    verdict["text"] = " ".join([verdict["text"], *findings(content)])
    return {"format_version": FORMAT_VERSION, "verdict": verdict, **content}


def describe_training(model: Task, refit: bool) -> Content:
    """Describe how the saved model was trained, and how it relates to the tested one.

    Args:
        model: The model to be saved.
        refit: Whether it was trained on the held-out events after its test.

    Returns:
        The entries of report.json that describe the model.
    """
    content: Content = {
        "refit": refit,
        "refit_note": (
            "The metrics describe the model before it learned from the held-out events. The saved "
            "model has learned from those too, so only later events can test it."
            if refit
            else "The metrics describe the saved model, which has not learned from held-out events."
        ),
    }
    return content | model.describe()


def _results(rankers: dict[str, Ranker], test: Holdout, exclude_seen: Seen) -> dict[str, Metrics]:
    return {name: evaluate(one, test, exclude_seen=exclude_seen) for name, one in rankers.items()}


def _with_bare_ids(model: Ranker, test: Holdout, exclude_seen: Seen) -> Content:
    """Score the requests of `serving_default`, in which nothing tells a view from a purchase."""
    is_unfiltered = bool(exclude_seen) and test.log.predicts_types
    keys = ["test_bare"] * bool(model.schema) + ["test_unfiltered"] * is_unfiltered
    if not keys:
        return {}
    seen = False if is_unfiltered else exclude_seen
    metrics = evaluate(model, test.without_columns(), exclude_seen=seen)
    return {key: dict(metrics) for key in keys}


def _open_baskets(rankers: dict[str, Ranker], test: Holdout, exclude_seen: Seen) -> Content:
    """Score the second job of a log with visits: the rest of a basket, given half of it."""
    if len(baskets := test.open_baskets().sample(_MAX_BASKETS)) < MIN_TARGETS:
        return {}
    comparison = _comparison(_results(rankers, baskets, exclude_seen), baskets)
    return {"open_basket": {"targets": len(baskets), "comparison": comparison}}


def _comparison(results: dict[str, Metrics], test: Holdout) -> list[Content]:
    rows: list[Content] = []
    model_gains = next(iter(results.values())).by_target("ndcg@10")
    for name, metrics in results.items():
        listed = np.unique(metrics.lists[:, :10])
        lead = model_gains - metrics.by_target("ndcg@10")
        rows.append(
            {
                "name": name,
                **metrics,
                "intervals": {
                    metric: mean_interval(metrics.by_target(metric), test.user_indices)
                    for metric in ("hr@10", "recall@10", "ndcg@10")
                },
                "model_lead": difference_interval(lead, test.user_indices) if rows else None,
                "coverage@10": float(np.sum(listed != PADDING_ID) / len(test.log.catalog)),
            }
        )
    return rows


def _by_group(
    results: dict[str, Metrics], test: Holdout, groups: dict[str, NDArray[np.bool_]]
) -> list[Content]:
    """Return NDCG@10 for each group of the targets' events, with only those as right answers."""
    rows = []
    for group, marks in ((group, marks) for group, marks in groups.items() if marks.any()):
        gains = {name: metrics.by_target("ndcg@10", marks) for name, metrics in results.items()}
        users = test.keep_targets(marks).user_indices
        rows.append(
            {
                "group": group,
                "targets": len(users),
                "items": int(marks.sum()),
                "ndcg@10": {name: float(values.mean()) for name, values in gains.items()},
                "hr@10": float(next(iter(results.values())).by_target("hr@10", marks).mean()),
                "interval": mean_interval(next(iter(gains.values())), users),
            }
        )
    return rows


def _by_domain(rankers: dict[str, Ranker], test: Holdout, exclude_seen: Seen) -> list[Content]:
    catalog = test.log.catalog
    results = {
        name: evaluate(ranker, test, k=10, by_domain=True, exclude_seen=exclude_seen)
        for name, ranker in rankers.items()
    }
    domain_ids = catalog.domain_ids[test.target_ids]
    return _by_group(results, test, {d: domain_ids == n for n, d in enumerate(catalog.domains, 1)})


def _samples(test: Holdout, lists: Indices) -> list[Content]:
    """Return recommendations for random targets, preferring histories of 3 or more events."""
    log, shuffled = test.log, np.random.default_rng(0).permutation(len(test))
    lengths = np.minimum(test.lengths, _SHOWN_ITEMS)

    def names(item_ids: Indices) -> list[str]:
        return [log.catalog.name_of(item) for item in log.catalog.decode(item_ids) if item]

    rows = shuffled[np.argsort(lengths[shuffled] < 3, kind="stable")[:_SAMPLES]]
    return [
        {
            "history": names(log.item_ids[end - lengths[row] : end]),
            "next": (visit := names(test.target_ids[test.rows == row]))[0],
            "next_visit": visit,
            "recommended": names(lists[row, :_SHOWN_ITEMS]),
        }
        for row, end in zip(rows, test.ends[rows], strict=True)
    ]
