"""The simple rules that a model is compared with, each at its best on the validation targets."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from kseqrec.arguments import Seen
from kseqrec.data import Split
from kseqrec.data.split_choice import spare_validation
from kseqrec.ranking import (
    OwnItems,
    Popularity,
    RecentPopularity,
    SequentialRules,
    Successors,
    evaluate,
)
from kseqrec.ranking.ranker import Ranker

# The first value of each is the one for a log with too few validation targets to choose by.
_DECAYS = (None, 1.0, 0.99, 0.97, 0.94, 0.9, 0.8, 0.6)
_HALF_LIVES = (7.0, 1.0, 30.0)
_DAMPINGS = (0.5, 0.0)
_FEWEST_TARGETS, _MOST_TARGETS = 100, 5000
_SCORES_TO_TRACE = 2 * 10**7

Rule = tuple[str, Ranker, dict[str, Any]]


def rules_for(split: Split, exclude_seen: Seen, max_targets: int) -> Iterator[Rule]:
    """Yield each rule's title, its ranker, and the setting that was chosen for it."""
    train, trial = split.train, spare_validation(split)
    validation = trial.validation.sample(min(max_targets, _MOST_TARGETS)).trimmed
    ranker = partial(Ranker, is_traced=len(split.test) * len(train.catalog) > _SCORES_TO_TRACE)

    def best(title: str, kind: Any, name: str, values: Sequence[Any]) -> Rule:
        def quality(value: Any) -> float:
            rule = ranker(kind(trial.train, value))
            return evaluate(rule, validation, 10, exclude_seen=exclude_seen)["ndcg@10"]

        has_choice = len(validation) >= _FEWEST_TARGETS and len(values) > 1
        chosen = max(values, key=quality) if has_choice else values[0]
        return title, ranker(kind(train, chosen)), {name: chosen}

    yield "Popular items", ranker(Popularity(train)), {}
    if train.has_dates:
        yield best("Recently popular items", RecentPopularity, "half_life", _HALF_LIVES)
    yield "What follows the last item", ranker(Successors(train)), {}
    yield best("What follows recent items", SequentialRules, "damping", _DAMPINGS)
    may_repeat = exclude_seen is not True or train.predicts_types
    yield best("The user's own items", OwnItems, "decay", _DECAYS if may_repeat else _DECAYS[:1])
