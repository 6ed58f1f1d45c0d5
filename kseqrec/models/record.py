"""What `kseqrec.train` leaves with a model. It travels inside model.keras."""

import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from kseqrec.data import EventLog, Holdout
from kseqrec.data.learned import LearnedEvents
from kseqrec.data.ragged import offsets_of

_IN_JSON = ("exclude_seen", "read_options", "item_options", "report")  # Part of the saved format.


@dataclass(frozen=True, eq=False, repr=False)
class TrainingRecord:
    """How a model was trained, and on what.

    Attributes:
        exclude_seen: Whether its lists leave out seen items, unless a call says otherwise.
        read_options: The `ReadOptions` of its log that differed from the defaults.
        item_options: Likewise for its items table, with `attributes`.
        learned: The events that it has learned from, or was chosen on.
        report: The content of report.json.
        tested: After a refit, the .keras file of the model as it was tested.
    """

    exclude_seen: bool
    read_options: dict[str, Any]
    item_options: dict[str, Any]
    learned: LearnedEvents
    report: dict[str, Any]
    tested: bytes | None = None

    def unlearned(self, holdout: Holdout) -> Holdout:
        """Return the targets that come after all that the model has learned of their user."""
        log = holdout.log
        learned_before = offsets_of(is_learned := self.learned.among(log))
        is_stranger = np.diff(learned_before[log.offsets])[holdout.owners] == 0
        if 2 * (count := (is_stranger & self.learned.in_period(log)[holdout.events]).sum()) > len(
            holdout
        ):
            warnings.warn(
                f"{count:,} targets are from the period that the model has learned, but of users "
                "that it has never met. If those are its own users under other ids, such as 7 for "
                "007, the figures are too high.",
                stacklevel=4,
            )
        return holdout.keep_targets(log.after_all(is_learned)[holdout.events])

    def targets_in(self, log: EventLog) -> Holdout:
        """Return a log's candidates for a test like the model's own."""
        if self.report["split"]["kind"] == "last":
            return log.leave_one_out().test
        return Holdout(log, np.flatnonzero(log.is_predictable))

    def write(self, folder: Path) -> None:
        """Write plain JSON and an array, so that loading runs no code."""
        plain = {name: getattr(self, name) for name in _IN_JSON}
        (folder / "record.json").write_text(json.dumps({**plain, "latest": self.learned.latest}))
        np.save(folder / "learned.npy", self.learned.keys)
        if self.tested is not None:
            (folder / "tested.keras").write_bytes(self.tested)

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """Read what `write` wrote, if it did."""
        if not (folder / "record.json").is_file():
            return None
        plain = json.loads((folder / "record.json").read_text())
        learned = LearnedEvents(
            np.load(folder / "learned.npy", allow_pickle=False), plain.pop("latest")
        )
        tested = file.read_bytes() if (file := folder / "tested.keras").is_file() else None
        return cls(learned=learned, tested=tested, **plain)


def record_of(model: object) -> TrainingRecord | None:
    """Return a model's record. One that was trained by plain `fit` has none."""
    return getattr(model, "record", None)


def resolve_exclude_seen(model: object, choice: bool | None, histories_have_types: bool) -> bool:
    """Return `choice` if given, or else the model's own; without a record, seen items are out."""
    if choice is not None or (record := record_of(model)) is None:
        return choice is not False
    # Without types, a viewed item would count as taken, and it is the likeliest to be bought.
    return record.exclude_seen and (histories_have_types or "predict" not in record.read_options)
