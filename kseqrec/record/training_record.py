"""The record that `kseqrec.train` attaches to a model."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from kseqrec.arguments import Seen, seen_switch
from kseqrec.data import EventLog, Holdout
from kseqrec.data.event_hashes import hashes_of
from kseqrec.data.learned import Learned, LearnedUnknown
from kseqrec.settings import RunSettings

# Filters that select training data, and so do not apply to histories at recommendation time.
TRAINING_FILTERS = ("since", "min_user_events", "min_item_events")


@dataclass(frozen=True, eq=False, repr=False)
class TrainingRecord:
    """A record of how a model was trained, and on which events.

    A model from `kseqrec.train` has one as its `record`. The dropped users, the report's sample
    histories and any event hashes are personal data. They are saved in the run's folder, and never
    in the model's own file.

    Args:
        exclude_seen: Whether recommendations exclude seen items by default; "last" for only
            those of the last visit.
        read_options: The log's `ReadOptions` that differed from the defaults.
        item_options: The options for the items table that differed, including `attributes`.
        report: The content of report.json.
        learned: The events that were used for training or validation.
        settings: The run's settings, without the model's own, and with defaults filled in.
        split_kind: How the log was split: "time", "last" or "given".
        run_id: A digest of the run's data and settings, by which `resume` recognises the run.
        cut_short: "time_limit" or "interrupt", if one of those ended the run early.
        knows_more: Whether `fit` has since trained the model on events that could not be recorded.
        weights: A digest of the weights that this record describes.
        ancestors: The digests of the models that training continued from.
        test_digest: A digest of the test targets, unless the model was trained on those too.
        num_dropped: How many users were dropped. It is known even without the personal data.
        skips_reloads: Whether the same item again within minutes was no target.
        tested: After a refit, the .keras file of the model as it was tested, and its record.
        folder: Where the personal data is saved, if anywhere.

    Examples:
        >>> import kseqrec
        >>> log = kseqrec.datasets.simulate(num_users=20, num_items=20)
        >>> model = kseqrec.train(log, epochs=1, refit=False, hidden_dim=8, num_layers=1)
        >>> model.record.split_kind, model.record.settings.epochs
        ('last', 1)
    """

    exclude_seen: Seen
    read_options: dict[str, Any]
    item_options: dict[str, Any]
    report: dict[str, Any]
    learned: Learned
    settings: RunSettings
    split_kind: str
    run_id: str | None = None
    cut_short: str | None = None
    knows_more: bool = False
    weights: str | None = None
    ancestors: list[str] = field(default_factory=list)
    test_digest: str | None = None
    num_dropped: int = 0
    skips_reloads: bool = False
    tested: tuple[bytes, "TrainingRecord"] | None = None
    folder: Path | None = None

    @property
    def dropped_users(self) -> list[str]:
        """The users that were dropped from training, if the personal data is loaded."""
        return list(self.read_options.get("drop_users", ()))

    def options_for_newer_log(self, *unwanted: str) -> dict[str, Any]:
        """Return `read_options` without the `unwanted` ones and `until`, which hides new events."""
        return {n: v for n, v in self.read_options.items() if n not in ("until", *unwanted)}

    def skips_reloads_with(self, exclude_seen: Seen | None) -> bool:
        """Return whether reloads are no targets, given what was asked for seen items."""
        return self.skips_reloads and (exclude_seen is None or bool(seen_switch(exclude_seen)))

    def unlearned(self, holdout: Holdout) -> Holdout:
        """Return the targets that come after all of their user's learned events."""
        if self.test_digest == digest_of_targets(holdout):
            return holdout
        log = holdout.log
        return holdout.keep_targets(log.after_all(self.learned.among(log))[holdout.events])

    def targets_in(self, log: EventLog) -> Holdout:
        """Return a log's possible test targets, chosen by the model's own kind of split."""
        self.require_complete()
        if self.split_kind == "last":
            return log.leave_one_out().test
        return Holdout(log, np.flatnonzero(log.is_predictable))

    def require_complete(self) -> None:
        """Raise an error if the model was trained on events that are not recorded."""
        if self.knows_more:
            raise LearnedUnknown(
                "`fit` has trained this model further on batches without dates, so nothing says "
                "which events it has learned from. Evaluate it on a holdout of your own, or "
                "continue from the saved model with `start_from=` in place of `fit`."
            )

    def after_fit(self, model: keras.Model, log: EventLog | None) -> Self:
        """Return the record of the model once `fit` has trained it on a log, or on unknown data."""
        # Batches have no user ids, so only the time of the last learned event can be updated.
        is_dated = log is not None and log.has_dates and self.learned.until is not None
        learned = Learned.of(log, None, self.learned) if log and is_dated else self.learned
        ancestors = [*self.ancestors, *filter(None, [self.weights])]
        changes: dict[str, Any] = {"test_digest": None, "tested": None, "folder": None}
        changes["knows_more"] = self.knows_more or not is_dated
        return replace(
            self, learned=learned, weights=digest_of_weights(model), ancestors=ancestors, **changes
        )


def digest_of_weights(model: keras.Model) -> str:
    """Return a short hash of a model's weights."""
    digest = hashlib.sha256()
    for weight in model.weights:
        digest.update(np.ascontiguousarray(keras.ops.convert_to_numpy(weight)).data)
    return digest.hexdigest()[:16]


def digest_of_targets(holdout: Holdout) -> str:
    """Return one checksum over all targets' items and places. No user's id goes into it."""
    ids = holdout.log.catalog.decode(np.arange(holdout.log.catalog.num_tokens))
    terms = hashes_of(ids, "item")[holdout.target_ids]
    terms *= holdout.lengths[holdout.rows].astype(np.uint64)
    return hashlib.sha256(terms.sum().tobytes()).hexdigest()[:16]


def record_of(model: object) -> TrainingRecord | None:
    """Return a model's record. One that was trained by plain `fit` has none."""
    return getattr(model, "record", None)


def resolve_exclude_seen(model: object, choice: Seen | None, histories_have_types: bool) -> Seen:
    """Return `choice` if given, or else the model's own; True for a model without a record."""
    if choice is not None or (record := record_of(model)) is None:
        return choice is None or seen_switch(choice)
    # Without types, a viewed item would be excluded, though it is the likeliest to be bought.
    return (histories_have_types or "predict" not in record.read_options) and record.exclude_seen
