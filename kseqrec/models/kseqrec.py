"""The default model: a network that generalises, plus counts that memorise item pairs."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from kseqrec.arguments import Seen
from kseqrec.catalog import FIRST_ITEM_ID, Catalog
from kseqrec.data import EventLog, Holdout, links
from kseqrec.data.item_statistics import (
    item_terms,
)
from kseqrec.data.outliers import is_ordinary
from kseqrec.histories import Histories
from kseqrec.layers.candidates import Candidates
from kseqrec.layers.common import Config, Tensor, serializable
from kseqrec.layers.count_scorer import LINKS, CountScorer
from kseqrec.layers.lists import Bonuses, Visits, visit_ages
from kseqrec.models.backbone import Backbone
from kseqrec.models.recommender import NUM_NEGATIVES
from kseqrec.models.sasrec import SASRec
from kseqrec.models.second_step import SecondStep
from kseqrec.objectives.next_item import Loss
from kseqrec.ragged import offsets_of

if TYPE_CHECKING:
    from kseqrec.ranking import Metrics

# These two set the shapes of saved tables.
_WIDTHS = np.array([48, 32, 32, 32])  # For each of the `LINKS`, then for companions.
_MAX_LINKS = 2**25  # A larger catalogue gets fewer links per item.
_IN_BASKET = {"companions_of_last": 12.0}


@serializable
class KSeqRec(SASRec):
    """The default model, which adds count-based scores to those of a SASRec network.

    The network reads all item features in the catalogue. The counts cover which items occur near
    each other or share labels, a user's repeats, popularity and recent trend. `fit` counts the
    events in its batches, and gives the counts default weights that suit most logs.
    `kseqrec.ranking.fit_blend` fits those weights on validation data, as `kseqrec.train` does. It
    also fits a second step, which reorders the best 128 items by their words, the times and types
    of the user's events, and more.

    Args:
        catalog: The items, with any attributes, categories, domains and precomputed vectors.
        backbone: An existing backbone, which training updates in place. By default a new one.
        loss: The next-item loss: "sampled_softmax" (the default), "softmax", "bce" or "bpr".
        num_negatives: Number of negative items that the sampled softmax draws per batch.
        second_step: Whether to have the second step. Without it, ranking is faster and less
            accurate.
        domain_attention: Whether a request for one domain gets a query of its own, from a
            `DomainAttention`. It has no effect without several domains.
        **kwargs: The model's `name` and `trainable`, and settings for a new backbone, such as
            `hidden_dim` (see `Backbone.create`).

    Examples:
        >>> model = KSeqRec(Catalog(["tea", "jam"]), hidden_dim=8)
        >>> model.adapt(EventLog.from_histories({"ann": ["tea", "jam"]}))
        >>> model.blend["followers_of_last"]
        6.0
    """

    reads_categories = True

    def __init__(
        self,
        catalog: Catalog,
        backbone: Backbone | None = None,
        loss: Loss | None = None,
        num_negatives: int = NUM_NEGATIVES,
        second_step: bool = True,
        domain_attention: bool = False,
        **kwargs: Any,
    ) -> None:
        if kwargs.pop("preset", None):
            raise ValueError("KSeqRec has no paper, so no preset. Use `model='sasrec'` or another.")
        if backbone is None:
            kwargs = {"use_categories": True, **kwargs}
        super().__init__(catalog, backbone, None, loss, num_negatives, domain_attention, **kwargs)
        widths = _WIDTHS[: len(LINKS) + catalog.has_visits]
        widths = widths * min(_MAX_LINKS / (widths.sum() * len(catalog)), 1)
        widths = np.ceil(widths).clip(max=len(catalog)).astype(int)
        self.counts = CountScorer(
            catalog.num_tokens, tuple(widths.tolist()), second_step, name="counts"
        )
        self.settings = {**self.settings, "second_step": second_step}
        num_terms = len(self.counts.terms)
        self.second_step = SecondStep(catalog, num_terms, self.schema) if second_step else None

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return super().from_config({"second_step": False, **config})  # Format 1 had none.

    @property
    def blend(self) -> dict[str, float]:
        """The weight of each count-based term, by name. The network's score has weight 1."""
        weights = ops.convert_to_numpy(self.counts.term_weights).tolist()
        return dict(zip(self.counts.terms, weights, strict=True))

    def adapt(self, log: EventLog) -> None:
        """Replace the counts with those of `log`, which must not contain held-out events."""
        log, counts = log.with_catalog(self.catalog), self.counts
        tables = counts.link_ids, counts.link_strengths, counts.item_terms
        labels = self._labels()
        if not (self.learns_new_items or (counts.rates_new and ops.any(counts.num_rated))):
            has_event = np.bincount(log.item_ids, minlength=self.catalog.num_tokens) > 0
            labels = (labels * has_event[:, None]).tocsr()
        for table, values in zip(tables, _count(log, counts.widths, labels), strict=True):
            table.assign(values)
        if self.second_step is not None:
            self.second_step.adapt(log)
        if not any(self.blend.values()):
            usual = _usual_weights(log)
            counts.term_weights.assign([usual.get(term, 0.0) for term in counts.terms])
        if counts.has_visits and not ops.any(counts.basket_weights):
            usual = self.blend | _IN_BASKET
            counts.basket_weights.assign([usual[term] for term in counts.terms])

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Count the events of the batches, then fit as `Task.fit` does."""
        history = super().fit(*args, **kwargs)
        if not any(self.blend.values()):
            warnings.warn(
                "These batches could not be read twice, so nothing was counted and the network "
                "ranks alone. Call `model.adapt(split.train)`.",
                stacklevel=2,
            )
        return history

    def calibrate(self, validation: Holdout, exclude_seen: Seen) -> "Metrics":
        """Fit both scoring steps on validation targets, and return the validation metrics."""
        from kseqrec.ranking import fit_blend  # Loads SciPy's optimisers.

        return fit_blend(self, validation, exclude_seen)

    def describe(self) -> dict[str, Any]:
        """Return the counts' weights, for the training report."""
        return {"blend": self.blend}

    def for_catalog(self, catalog: Catalog) -> Self:
        """Return an uncompiled copy for another catalogue, keeping the weights and counts.

        A new item is linked only to items that share its labels, until `adapt` counts new events.
        Links to removed items point to padding.
        """
        copy = super().for_catalog(catalog)
        old, new, sources = self.counts, copy.counts, self.catalog.indices_of(catalog)
        weights = self.blend
        new.term_weights.assign([weights.get(term, 0.0) for term in new.terms])
        if old.has_visits:
            new.basket_weights.assign(old.basket_weights)
        new.item_terms.assign(terms := ops.convert_to_numpy(old.item_terms)[sources])
        link_ids, strengths = (
            np.zeros(new.link_ids.shape, kind) for kind in (np.int32, np.float32)
        )
        old_ids, old_strengths = map(ops.convert_to_numpy, (old.link_ids, old.link_strengths))
        new_indices = catalog.indices_of(self.catalog)
        starts = zip(offsets_of(old.widths), offsets_of(new.widths), strict=False)
        for (before, after), width in zip(starts, map(min, old.widths, new.widths), strict=False):
            source, target = slice(before, before + width), slice(after, after + width)
            link_ids[:, target] = new_indices[old_ids[sources, source]]
            strengths[:, target] = old_strengths[sources, source]
        del old_ids, old_strengths
        labels = copy._labels()
        if self.second_step is not None and copy.second_step is not None:
            new.num_rated.assign(old.num_rated)
            copy.second_step.copy_from(self.second_step, sources)
        if not sources[FIRST_ITEM_ID:].all():
            kind = LINKS.index("relatives")
            columns = slice(*offsets_of(new.widths)[kind : kind + 2])
            link_ids[:, columns], strengths[:, columns] = links.relatives(
                labels, terms[:, 0], new.widths[kind]
            )
        new.link_ids.assign(link_ids)
        new.link_strengths.assign(strengths)
        return copy

    def biases(self) -> Tensor:
        """Return what ranking adds to each item's score, whatever the history."""
        return self.counts.biases()

    def bonuses(self, item_ids: Tensor, lengths: Tensor, visits: Visits | None = None) -> Bonuses:
        """Return the rows, items and amounts that ranking adds, given concatenated histories."""
        return self.counts.bonuses(item_ids, lengths, visits or Visits(visit_ages(lengths)))

    @property
    def rescore(self) -> Callable[[Histories, Visits, Candidates], Tensor] | None:
        """The function that gives the changes to the best candidates' scores; None if unfitted."""
        is_fitted = self.second_step is not None and ops.any(self.second_step.reranker.scales)
        return self._rescore if is_fitted else None

    def has_event(self) -> NDArray[np.bool_]:
        """Mark the indices whose item had an event of any type when `adapt` last counted."""
        table = self.second_step.pairs.statistics if self.second_step else self.counts.item_terms
        return np.asarray(ops.convert_to_numpy(table)[:, 0] > 0)

    def features_of(self, histories: Histories, visits: Visits, candidates: Candidates) -> Tensor:
        """Return the second step's input for each candidate."""
        assert self.second_step is not None
        terms = self.counts.terms_of(histories, visits, candidates)
        return self.second_step.pairs.describe(histories, visits, candidates, terms)

    def _rescore(self, histories: Histories, visits: Visits, candidates: Candidates) -> Tensor:
        assert self.second_step is not None
        changes = self.second_step.reranker(self.features_of(histories, visits, candidates))
        return ops.mean(changes, axis=2)

    def _labels(self) -> Any:
        """Return what makes items relatives. A second step reads it too, and adds their words."""
        if self.second_step is None:
            return self.catalog.label_matrix()
        return self.second_step.read_items(self.catalog)


def _count(log: EventLog, widths: tuple[int, ...], labels: Any) -> tuple[Tensor, Tensor, Tensor]:
    terms = item_terms(log)
    with ThreadPoolExecutor(2) as pool:  # NumPy releases the GIL.
        both_ways = pool.map(partial(links.followers, log), widths, (False, True))
        companions = pool.map(partial(links.companions, log), widths[len(LINKS) :])
        relatives = links.relatives(labels, terms[:, 0], widths[2])
        kinds = [*both_ways, relatives, *companions]
    item_ids, strengths = zip(*kinds, strict=True)
    return np.hstack(item_ids), np.hstack(strengths), terms


def _usual_weights(log: EventLog) -> dict[str, float]:
    """Return default weights: rounded mid values of those fitted on six logs' validation sets."""
    is_own = (log.with_columns(is_positive=None) if log.predicts_types else log).is_repeat
    targets = log.is_predictable & is_ordinary(log.lengths)
    own_rate = is_own[targets].mean() if targets.any() else 0.0
    return {
        "followers_of_last": 6,
        "followers_of_earlier": 6,
        "precursors_of_earlier": 3,
        "relatives_of_last": 1.5,
        "relatives_of_earlier": 2,
        "own_item": 25 * own_rate,
        "own_item_recency": 4 * own_rate,
        "trend": 0.5,
    }
