"""Checkpoints, from which a resumed run reaches the same result as an uninterrupted one.

A run is a function of its data and settings. A resumed run starts from the beginning, and each
phase of training restores its own file: arrays in NumPy's .npz format, with a JSON header.
"""

import json
import shutil
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kseqrec.callbacks import RankingMetrics
from kseqrec.files import FORMAT_VERSION, check_version, writing
from kseqrec.models.model_file import CHECKPOINT_FOLDER

_REST = 20  # Wait this many times the last write's duration, so that writing costs 5% of a run.


@dataclass
class Position:
    """The progress of one training phase.

    Attributes:
        curve: The metrics of each round so far.
        is_over: Whether the phase has ended, early or not.
        was_hurried: Whether the time limit has shortened it.
    """

    curve: list[dict[str, float]] = field(default_factory=list)
    is_over: bool = False
    was_hurried: bool = False


class Checkpoints:
    """The checkpoint files of one run.

    Args:
        out: The run's folder.
        identity: Its data and settings, by name. Files of another run are refused.
        is_chief: Whether this worker is the one that writes.
        resume: Whether files that are there are read.
    """

    def __init__(self, out: Path, identity: dict[str, str], is_chief: bool, resume: bool) -> None:
        self._folder, self._identity, self._is_chief = out / CHECKPOINT_FOLDER, identity, is_chief
        self._earlier = files_in(out) if resume else []
        self._next_write = 0.0
        for file in self._earlier:
            with _opened(file) as (header, _):
                self._check_identity(header["identity"])
        self._is_replacing = not resume  # Keep another run's files until this one first writes.

    def restore(self, phase: str, model: keras.Model) -> tuple[Position, dict[str, Any]]:
        """Load a phase into a compiled model. Return its position and early stopping's state."""
        if (file := self._file(phase)) not in self._earlier:
            return Position(), {}
        with _opened(file) as (header, arrays):
            for number, variable in enumerate(_state_of(model)):
                variable.assign(arrays[f"state {number}"])
            best = [arrays[name] for name in arrays if name.startswith("best ")]
        stopping = {**header["stopping"], "best_weights": best} if best else {}
        return Position(**header["position"]), stopping

    def write(
        self, phase: str, model: keras.Model, position: Position, stopping: RankingMetrics | None
    ) -> None:
        """Save a phase after one of its rounds, unless that was done a moment ago."""
        started = time.monotonic()
        if not self._is_chief or (started < self._next_write and not position.is_over):
            return
        if self._is_replacing:
            self._is_replacing = False
            self.remove()
        header = {
            "format_version": FORMAT_VERSION,
            "identity": self._identity,
            "position": asdict(position),
            "stopping": {"best": stopping.best, "best_epoch": stopping.best_epoch}
            if stopping
            else {},
        }
        groups = {"state": _state_of(model), "best": (stopping and stopping.best_weights) or []}
        arrays = {f"{name} {n}": one for name in groups for n, one in enumerate(groups[name])}
        with writing(self._file(phase)) as draft:
            np.savez(draft, header=json.dumps(header), allow_pickle=False, **arrays)
        self._next_write = started + _REST * (time.monotonic() - started)

    def remove(self) -> None:
        """Delete the files."""
        if self._is_chief:
            remove_from(self._folder.parent)

    def _file(self, phase: str) -> Path:
        return self._folder / f"{phase.lower()}.kseqrec.npz"

    def _check_identity(self, theirs: dict[str, str]) -> None:
        for name in {**self._identity, **theirs}:
            if (then := theirs.get(name)) != (now := self._identity.get(name)):
                change = "other events, items or parts"
                if name != "data":
                    change = f"{name} {then or 'by default'}, not {now or 'by default'}"
                raise ValueError(
                    f"The unfinished run in {self._folder.parent} had {change}. Resume it as it "
                    "was started, or start anew with `overwrite=True` in place of `resume=True`."
                )


def files_in(out: Path) -> list[Path]:
    """Return the checkpoints in a run's folder."""
    return sorted((out / CHECKPOINT_FOLDER).glob("*.kseqrec.npz"))


def format_in(out: Path) -> int:
    """Return the format version of the checkpoints in a run's folder; ours if there are none."""
    for file in files_in(out):
        with _opened(file) as (header, _):
            return int(header["format_version"])
    return FORMAT_VERSION


def remove_from(out: Path) -> None:
    """Delete a run's checkpoints, and any partial files that a killed process left."""
    for draft in (out / CHECKPOINT_FOLDER).glob(".writing-*"):
        shutil.rmtree(draft)
    for file in files_in(out):
        file.unlink()
    with suppress(OSError):  # It is not there, or holds something of the user's.
        (out / CHECKPOINT_FOLDER).rmdir()


def _state_of(model: keras.Model) -> list[Any]:
    """Return the variables to save, including random state, sampler counts and domain weights."""
    metrics = {*map(id, model.metrics_variables)}
    return [*(one for one in model.variables if id(one) not in metrics), *model.optimizer.variables]


@contextmanager
def _opened(file: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    with file.open("rb") as opened:
        try:
            arrays = np.lib.npyio.NpzFile(opened, allow_pickle=False)
            header = json.loads(str(arrays["header"]))
            check_version(header["format_version"], file)
            yield header, arrays
        except (zipfile.BadZipFile, KeyError, json.JSONDecodeError):
            raise ValueError(
                f"{file} is not a whole checkpoint. Copy it again, or delete it and resume."
            ) from None
