"""`train`: from a log to a model that is tested, and then refitted on all events."""

import gc
import logging
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from kseqrec.data import EventLog, Split, choose_split, seen_choice
from kseqrec.data.split_choice import spare_validation
from kseqrec.files import local_path
from kseqrec.models import Task
from kseqrec.settings import RunSettings
from kseqrec.time_limit import TimeLimit
from kseqrec.workflows import format_1
from kseqrec.workflows.checkpoints import Checkpoints, files_in, format_in
from kseqrec.workflows.continuation import Start, open_earlier, settings_after, split_after
from kseqrec.workflows.controls import BY_CTRL_C, Controls, Interrupted
from kseqrec.workflows.creating import calibrates, paper_of, starting_model
from kseqrec.workflows.defaults import Schedule
from kseqrec.workflows.digests import digest_of, identity_of
from kseqrec.workflows.finishing import Plan, finish
from kseqrec.workflows.folder import claiming, finished_run, folder_for_unfinished, write_folder
from kseqrec.workflows.hardware import default_strategy, naming_lost_workers, require_agreement
from kseqrec.workflows.validating import fit_best

_TIME_SHARE, _TIME_SHARE_BEFORE_REFIT = 0.7, 0.5  # Main training's share of the time left.

logger = logging.getLogger(__name__)


def train(
    data: EventLog | Split,
    out: str | PathLike[str] | None = None,
    *,
    start_from: Start | None = None,
    overwrite: bool = False,
    resume: bool = False,
    strategy: tf.distribute.Strategy | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    **settings: Any,
) -> Task:
    """Train a model with good defaults, test it against baselines, and refit it on all events.

    The log is split, and training stops when the validation metric stalls. Ctrl-C tests and saves
    the best model so far, and then raises `Interrupted`.

    Args:
        data: A log, or a split of your own.
        out: A folder for the model and its report, and for checkpoints during the run.
        start_from: An earlier model from `train`, or its folder, to continue from. It is not
            modified.
        overwrite: Whether a model or an unfinished run in `out` may be replaced.
        resume: Whether to continue the same run in `out`, if there is one.
        strategy: Where to train; by default as `kseqrec.workflows.default_strategy` says.
        callbacks: More Keras callbacks for the main training.
        **settings: The fields of `RunSettings`, such as `model`, `epochs`, `split`, `refit`,
            `exclude_seen`, `seed`, `max_time` and `learning_rate`. Any other keyword goes to the
            model, such as `hidden_dim` or `loss`. With `preset="paper"`, the training follows the
            model's `paper`.

    Returns:
        The trained model. Its `record.report` has the test metrics, from before the refit.

    Examples:
        >>> import kseqrec
        >>> log = kseqrec.datasets.simulate(num_users=50, num_items=20)
        >>> model = train(log, epochs=1, refit=False, hidden_dim=8, num_layers=1)
        >>> sorted(model.record.report["verdict"])
        ['outcome', 'text']
    """
    chosen = RunSettings.of(**settings)
    limit, strategy = TimeLimit.of(chosen.max_time), strategy or default_strategy()
    check_data(data, chosen)
    if (folder := None if out is None else local_path(out)) is None and resume:
        raise ValueError("`resume=True` needs the run's folder in `out=`.")
    is_chief = strategy.extended.should_checkpoint
    with claiming(folder, overwrite, resume) if folder and is_chief else nullcontext():
        earlier = None if start_from is None else open_earlier(start_from)
        is_format_1 = folder is not None and resume and format_in(folder) == 1
        plan = plan_run(format_1.without_columns(data) if is_format_1 else data, chosen, earlier)
        plan = format_1.with_its_schedule(plan) if is_format_1 else plan
        identity = _identity(plan, limit, strategy.num_replicas_in_sync)
        plan = format_1.with_its_model(plan) if is_format_1 and earlier is None else plan
        plan = replace(plan, run_id=digest_of(identity))
        if (
            finished := _finished(plan, folder if resume else None, overwrite, strategy)
        ) is not None:
            logger.info("This run has finished already.")
            return finished
        checkpoints = Checkpoints(folder, identity, is_chief, resume) if folder else None
        controls = Controls(strategy.scope, checkpoints, limit)
        with controls.catching_ctrl_c(), naming_lost_workers():
            result = _run(plan, earlier, controls, callbacks)
            gc.collect()  # Free memory for saving.
            was_interrupted = result.record is not None and result.record.cut_short == BY_CTRL_C
            folder = folder_for_unfinished(folder) if folder and was_interrupted else folder
            if folder and is_chief:
                write_folder(result, folder)
        if was_interrupted:
            raise Interrupted(result, folder)
        if checkpoints:
            checkpoints.remove()
    if limit.left < 0:
        warnings.warn(
            f"The run took {-limit.left:.0f} s more than `max_time=`. Reading, counting, "
            "compiling, testing and saving cannot shrink to fit.",
            stacklevel=2,
        )
    return result


def check_data(data: object, settings: RunSettings) -> None:
    """Refuse data that no run could work with."""
    if not isinstance(data, EventLog | Split):
        raise TypeError(f"Read the {type(data).__name__} with `kseqrec.read_events` first.")
    if settings.split is not None and isinstance(data, Split):
        raise ValueError("The data is split already; leave out `split=`.")


def plan_run(data: EventLog | Split, settings: RunSettings, earlier: Task | None = None) -> Plan:
    """Split the data, and fill in the defaults that follow from it."""
    record = None if earlier is None else earlier.record
    skips_reloads = settings.exclude_seen is not False
    if settings.exclude_seen is None and record is not None:
        skips_reloads = record.skips_reloads
    data = data.skipping_reloads() if skips_reloads else data
    if earlier is None:
        split = data if isinstance(data, Split) else choose_split(data, settings.split)
    else:
        split = split_after(earlier, data, settings.split)
    split.train.require_targets()
    settings = settings if earlier is None else settings_after(earlier, settings, split.train)
    seen = seen_choice(split.train, settings.exclude_seen, record.exclude_seen if record else None)
    schedule = Schedule.of(split.train, settings, paper_of(settings))
    return Plan(split, settings, schedule, seen, skips_reloads, record)


def _identity(plan: Plan, limit: TimeLimit, num_replicas: int) -> dict[str, str]:
    """Return everything that determines the result, by which `resume` recognises the run."""
    settings, earlier = plan.settings, plan.earlier
    choices = {
        "data": digest_of(plan.split.log, plan.split.parts),
        "model": settings.model_name if earlier is None else earlier.weights,
        **plan.schedule.settings,
        **settings.model_settings,
        "refit": settings.refit,
        "exclude_seen": plan.seen.exclude,
        "max_time": limit.seconds,
        "replicas": num_replicas,
    }
    if isinstance(settings.model, Task):
        choices["design"] = [tuple(weight.shape) for weight in settings.model.weights]
    return identity_of(choices)


def _finished(
    plan: Plan, folder: Path | None, overwrite: bool, strategy: tf.distribute.Strategy
) -> Task | None:
    """Return the run's model if the folder to resume has it. All workers must find the same."""
    finished = finished_run(folder, plan.run_id, overwrite) if folder else None
    found = finished is None, len(files_in(folder)) if folder else 0
    require_agreement(strategy, digest_of(plan.run_id, found))
    return finished


def _run(
    plan: Plan,
    earlier: Task | None,
    controls: Controls,
    callbacks: Sequence[keras.callbacks.Callback],
) -> Task:
    split, schedule = plan.split, plan.schedule
    logger.info("%s\n%s", split.description, plan.seen.reason)
    has_second_step = plan.settings.model_settings.get("second_step", True)
    needs_targets = earlier is None and has_second_step and calibrates(plan.settings.model)
    inner = spare_validation(split) if needs_targets else split
    task, events = starting_model(inner.train, split, plan.settings, earlier, schedule, controls)
    seconds = controls.limit.left * (
        _TIME_SHARE_BEFORE_REFIT if plan.settings.refit else _TIME_SHARE
    )
    outcome = fit_best(
        task, events, inner.validation, schedule, plan.seen.exclude, callbacks, controls, seconds
    )
    del events
    if inner is not split:
        task.adapt(split.train)
    return finish(task, plan, outcome, controls)
