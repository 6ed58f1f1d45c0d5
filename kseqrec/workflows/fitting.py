"""One phase of training: a whole learning-rate schedule, in rounds.

A round is what Keras calls an epoch, and validation and checkpoints come between rounds. It is an
epoch of the log, or an equal part of a long one.
"""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from kseqrec import replicas
from kseqrec.callbacks import RankingMetrics
from kseqrec.catalog import FIRST_ITEM_ID
from kseqrec.data import EventLog
from kseqrec.layers.common import takes_packed_rows
from kseqrec.models import Backbone, LazyAdam, Task
from kseqrec.models.optimizer import learning_rates
from kseqrec.progress import job
from kseqrec.workflows.checkpoints import Position
from kseqrec.workflows.controls import Controls, Pacer
from kseqrec.workflows.defaults import Schedule, batch_size_for, uses_xla
from kseqrec.workflows.hardware import set_precision

_MAX_ROUND_STEPS = 2000

logger = logging.getLogger(__name__)


class Phase:
    """One training phase. The constructor packs the log, and `run` trains the model on it.

    Args:
        name: For the progress bar and the checkpoint.
        model: The model to train. The batches use its catalogue.
        log: The events to learn.
        schedule: The epochs and optimiser settings.
        controls: The run's controls.
        seconds: The time left for the phase; by default there is no limit.
    """

    def __init__(
        self,
        name: str,
        model: Task,
        log: EventLog,
        schedule: Schedule,
        controls: Controls,
        seconds: float = math.inf,
    ) -> None:
        self.started, self._seconds = time.monotonic(), seconds
        self.name, self.model, self.schedule, self.controls = name, model, schedule, controls
        self._log, max_length = log.with_catalog(model.catalog), model.backbone.max_length
        packed = takes_packed_rows(model.backbone)
        self._batch_size = schedule.batch_size or batch_size_for(
            self._log, max_length, replicas.count_of(model), packed
        )
        self._dataset = self._log.to_dataset(
            self._batch_size, max_length, seed=schedule.seed, packed=packed
        )
        self.rounds_an_epoch = math.ceil(len(self._dataset) / _MAX_ROUND_STEPS)
        self.rounds = schedule.epochs * self.rounds_an_epoch
        self._round_steps = math.ceil(len(self._dataset) / self.rounds_an_epoch)

    def epochs_in(self, rounds: int) -> float:
        """Convert a number of rounds to epochs."""
        whole, part = divmod(rounds, self.rounds_an_epoch)
        return round(rounds / self.rounds_an_epoch, 3) if part else whole

    def run(
        self,
        stopping: RankingMetrics | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        is_main: bool = False,
    ) -> Position:
        """Train, from a checkpoint if there is one. Ctrl-C keeps the model only if `is_main`."""
        model, controls, schedule = self.model, self.controls, self.schedule
        anneals = schedule.paper is None or schedule.paper.anneals
        rates = learning_rates(self.rounds * self._round_steps, schedule.learning_rate, anneals)
        self._compile(rates)
        position = self._restore(stopping)
        model.adapt(self._log)
        done, last = len(position.curve), len(position.curve) if position.is_over else self.rounds
        steps = range(done * self._round_steps, self.rounds * self._round_steps)
        batches = self._dataset.repeat().skip(steps.start)

        seconds = self._seconds - (time.monotonic() - self.started)
        pacer = Pacer(controls, position, seconds, steps, rates, is_main)
        callbacks = [pacer, *filter(None, [stopping]), *callbacks]
        callbacks += model.default_callbacks(self._log, self._batch_size, schedule.seed)
        with job(self.name, steps.stop) as report:

            def report_paced(step: int) -> None:
                report(round(step * pacer.pace))

            callbacks.append(_Recorder(self, position, report_paced, stopping))
            rounds = {"initial_epoch": done, "epochs": last, "steps_per_epoch": self._round_steps}
            model.fit(batches, callbacks=callbacks, verbose=0, adapt=False, **rounds)
        controls.has_model |= is_main
        if isinstance(model.backbone, Backbone):  # `fit` counts targets, but no user's first event.
            model.backbone.popularity.assign(np.pad(self._log.item_counts, (FIRST_ITEM_ID, 0)))
        model.compile(optimizer=None)  # The optimiser holds as much memory as the model.
        return position

    def _compile(self, rates: Any) -> None:
        model, schedule = self.model, self.schedule
        if schedule.mixed_precision:
            set_precision(model, "mixed_bfloat16")
        with self.controls.scope():
            rate = 0.0 if math.isfinite(self._seconds) else rates  # The pacer then sets it.
            optimizer = LazyAdam(rate, weight_decay=schedule.weight_decay)
            model.compile(optimizer, jit_compile=uses_xla(self._log, schedule))

    def _restore(self, stopping: RankingMetrics | None) -> Position:
        if (checkpoints := self.controls.checkpoints) is None:
            return Position()
        position, stopping_state = checkpoints.restore(self.name, self.model)
        if replicas.from_chief(self.model, done := len(position.curve)) != done:
            raise ValueError(
                "This worker lacks the chief's checkpoint. Give all one `out=` folder."
            )
        if done:
            logger.info("%s goes on after epoch %g.", self.name, self.epochs_in(done))
        if stopping is not None:
            stopping.resume_from(**stopping_state)
        return position


@dataclass(eq=False)
class _Recorder(keras.callbacks.Callback):
    """Reports progress, records each round's metrics, and writes checkpoints. It runs last."""

    phase: Phase
    position: Position
    report: Callable[[int], None]
    stopping: RankingMetrics | None

    def __post_init__(self) -> None:
        super().__init__()
        self._has_stepped = False

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        if not self._has_stepped:
            self._has_stepped = True
            self.phase.controls.start_up = time.monotonic() - self.phase.started
        self.report(len(self.position.curve) * self.params["steps"] + batch + 1)

    def on_epoch_end(self, epoch: int, logs: dict[str, float] | None = None) -> None:
        phase, position, controls = self.phase, self.position, self.phase.controls
        metrics = {name: float(value) for name, value in (logs or {}).items()}
        position.curve.append({"epoch": (epochs := phase.epochs_in(epoch + 1)), **metrics})
        is_cut, paper = controls.is_interrupted or position.was_hurried, phase.schedule.paper
        if (score := metrics.get("val_ndcg@10")) is not None:
            logger.info(
                "Epoch %g of %d%s: loss %.3f, validation NDCG@10 %.4f%s",
                *(epochs, phase.schedule.epochs, ", cut short" * is_cut, metrics["loss"], score),
                f" against {paper.negatives} negatives" if paper and paper.negatives else "",
            )
        position.is_over = self.model.stop_training or epoch + 1 == phase.rounds
        # Ctrl-C leaves a partial round, which a resumed run must not start from.
        if controls.checkpoints is not None and not controls.is_interrupted:
            controls.checkpoints.write(phase.name, self.model, position, self.stopping)
