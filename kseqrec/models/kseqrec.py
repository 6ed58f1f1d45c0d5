"""The default model: a network for what generalises, and counts for what must be remembered."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from kseqrec.catalog import Catalog
from kseqrec.data import EventLog, links
from kseqrec.data.splits import time_at_share
from kseqrec.layers.common import Tensor, serializable
from kseqrec.layers.count_scorer import TERMS, CountScorer
from kseqrec.layers.lists import Bonuses
from kseqrec.layers.next_item import Loss
from kseqrec.models.backbone import Backbone
from kseqrec.models.sasrec import SASRec

NUM_NEGATIVES = 1024

# These two set the shapes of saved tables.
_WIDTHS = np.array([48, 32, 32])
_MAX_LINKS = 2**25  # A larger catalogue gets fewer links an item.
_TREND_HALF_LIFE = 0.01  # As a share of the log's events.


@serializable
class KSeqRec(SASRec):
    """SASRec that reads all that the catalogue knows, with a `CountScorer` added to its scores.

    `fit` counts the log that its batches come from. The counts' weights then have values that suit
    most logs; `kseqrec.ranking.fit_blend` fits them to this one, as `kseqrec.train` does.

    Args:
        catalog: The items, with any attributes, categories, domains and ready-made vectors.
        backbone: An existing backbone to train further, in place. By default a new one.
        loss: "sampled_softmax" (the default), "softmax", "bce" or "bpr".
        num_negatives: How many negatives the sampled softmax draws for a batch.
        **kwargs: A new backbone's settings, such as `hidden_dim`; see `Backbone.create`.
    """

    def __init__(
        self,
        catalog: Catalog,
        backbone: Backbone | None = None,
        loss: Loss | None = None,
        num_negatives: int = NUM_NEGATIVES,
        **kwargs: Any,
    ) -> None:
        if kwargs.pop("preset", None):
            raise ValueError("KSeqRec has no paper, so no preset. Use `model='sasrec'` or another.")
        if backbone is None:
            kwargs = {"use_categories": True, **kwargs}
        super().__init__(catalog, backbone, None, loss, num_negatives, **kwargs)
        widths = _WIDTHS * min(_MAX_LINKS / (_WIDTHS.sum() * len(catalog)), 1)
        widths = np.ceil(widths).clip(max=len(catalog)).astype(int)
        self.counts = CountScorer(catalog.num_tokens, tuple(widths.tolist()), name="counts")

    @property
    def blend(self) -> dict[str, float]:
        """Each count's weight, beside the network's 1."""
        weights = ops.convert_to_numpy(self.counts.term_weights).tolist()
        return dict(zip(TERMS, weights, strict=True))

    def adapt(self, log: EventLog) -> None:
        """Count a log's events, in place of any earlier ones. Never give it held-out events."""
        log, counts = log.with_catalog(self.catalog), self.counts
        tables = counts.link_ids, counts.link_strengths, counts.item_terms
        for table, values in zip(tables, log.once(_count, counts.widths), strict=True):
            table.assign(values)
        if not any(self.blend.values()):
            counts.term_weights.assign(_usual_weights(log))

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Count the log that `to_dataset` made the batches from, then fit as Keras does."""
        if isinstance(log := getattr(x, "log", None), EventLog):
            self.adapt(log)
        elif not any(self.blend.values()):
            warnings.warn(
                "These batches do not come straight from `to_dataset`, so nothing is counted and "
                "the network ranks alone. Call `model.adapt(split.train)`.",
                stacklevel=2,
            )
        return super().fit(x, *args, **kwargs)

    def biases(self) -> Tensor:
        """For ranking: what is added to each item's score."""
        return self.counts.biases()

    def bonuses(self, item_ids: Tensor, lengths: Tensor) -> Bonuses:
        """For ranking: what each history adds to some."""
        return self.counts.bonuses(item_ids, lengths)


def _count(log: EventLog, widths: tuple[int, ...]) -> tuple[Tensor, Tensor, Tensor]:
    item_terms = _item_terms(log)
    with ThreadPoolExecutor(2) as pool:  # NumPy lets go of the interpreter.
        both_ways = pool.map(partial(links.followers, log), widths, (False, True))
        kinds = [*both_ways, links.relatives(log.catalog, item_terms[:, 0], widths[2])]
    item_ids, strengths = zip(*kinds, strict=True)
    return np.hstack(item_ids), np.hstack(strengths), item_terms


def _item_terms(log: EventLog) -> Tensor:
    taken_ids, size = log.taken_ids, log.catalog.num_tokens
    trend = np.zeros(size)
    if log.has_dates and log.times is not None:
        # An earlier event would add under a millionth.
        is_recent = log.times >= time_at_share(log.times, 1 - 20 * _TREND_HALF_LIFE)
        _, moments, sizes = np.unique(log.times[is_recent], return_inverse=True, return_counts=True)
        later_shares = (sizes.sum() - np.cumsum(sizes)) / len(log)
        fading = (0.5 ** (later_shares / _TREND_HALF_LIFE))[moments]
        trend += np.bincount(taken_ids[is_recent], fading, size)
    return np.log1p(np.stack([np.bincount(taken_ids, minlength=size), trend], axis=1))


def _usual_weights(log: EventLog) -> list[float]:
    """Round values from the middle of those fitted on six logs' validation targets."""
    is_own = (log if log.is_taken is None else replace(log, is_taken=None)).is_repeat
    own_rate = is_own[targets].mean() if (targets := log.is_predictable).any() else 0.0
    weights = {
        "followers_of_last": 6,
        "followers_of_earlier": 6,
        "precursors_of_earlier": 3,
        "relatives_of_last": 1.5,
        "relatives_of_earlier": 2,
        "own_item": 25 * own_rate,
        "own_item_recency": 4 * own_rate,
        "trend": 0.5,
    }
    return list((dict.fromkeys(TERMS, 0.0) | weights).values())
