"""The model that a run starts with: a new one, a pre-trained one, or an earlier one."""

import math
from typing import Any

import keras

from kseqrec import models
from kseqrec.data import EventLog, Split
from kseqrec.models import Paper, SequentialRecommender, Task
from kseqrec.models.backbone import DROPOUT
from kseqrec.settings import DEFAULT_MODEL, MODELS, RunSettings
from kseqrec.workflows.controls import Controls
from kseqrec.workflows.defaults import Schedule, items_to_train, lists_all_items
from kseqrec.workflows.fitting import Phase

_PRETRAINING_SHARE, _PRETRAINING_TIME_SHARE = 0.2, 0.15


def model_of(choice: Any) -> Any:
    """Return the class that a name stands for, or else the user's own class or model."""
    if not callable(choice):
        return getattr(models, MODELS[choice or DEFAULT_MODEL])
    if isinstance(choice, Task) or (
        isinstance(choice, type) and issubclass(choice, SequentialRecommender)
    ):
        return choice
    raise TypeError(
        f"`model=` takes a name, a `Task` or a subclass of `SequentialRecommender`, not {choice!r}."
    )


def calibrates(choice: Any) -> bool:
    """Return whether a model, or one of this name or class, learns from validation targets."""
    model = model_of(choice)
    return (type(model) if isinstance(model, Task) else model).calibrate is not Task.calibrate


def paper_of(settings: RunSettings) -> Paper | None:
    """Return the training that goes with the settings' preset, if they have one."""
    has_preset = settings.model_settings.get("preset") == "paper"
    return getattr(model_of(settings.model), "paper", None) if has_preset else None


def create(choice: Any, log: EventLog, **settings: Any) -> Task:
    """Return an untrained model for a log's training events and its catalogue."""
    model = model_of(choice)
    if isinstance(model, Task):
        if model.record is not None:
            raise ValueError("This model has been trained already. Give it as `start_from=`.")
        if settings:
            raise ValueError(f"`{min(settings)}=` cannot change a model that exists; leave it out.")
        return model.for_catalog(log.catalog)  # A copy, so that the user's stays untrained.
    if features := settings.get("event_features"):  # New ones, so that the user's stay untrained.
        settings["event_features"] = [one.from_config(one.get_config()) for one in features]
    created: Task = model.for_log(log, **settings)
    if callable(choice):
        # A user's model that cannot be saved and loaded must fail before it is trained.
        created.from_bytes(created.to_bytes())
    return created


def starting_model(
    events: EventLog,
    split: Split,
    settings: RunSettings,
    earlier: Task | None,
    schedule: Schedule,
    controls: Controls,
) -> tuple[Task, EventLog]:
    """Return the model to train, and the training `events` of the `split` in its catalogue."""
    keras.utils.set_random_seed(schedule.seed)
    existing = settings.model if isinstance(settings.model, Task) else earlier
    log, learns_new_items = (
        split.log,
        calibrates(earlier or settings.model) and lists_all_items(split),
    )
    trained = None if existing is None else existing.catalog
    events = events.with_catalog(items_to_train(log, trained, learns_new_items))
    design = dict(settings.model_settings)
    pretraining = design.pop("pretraining", {})
    with controls.scope():
        task = (
            create(settings.model, events, **design)
            if earlier is None
            else earlier.for_catalog(events.catalog)
        )
    if existing is None and task.pretrainer_class is not None and pretraining is not False:
        task.backbone.set_weights(
            pretrain(settings.model, events, schedule, design, controls, **pretraining)
        )
    elif pretraining:
        raise ValueError(
            f"{type(task).__name__} has no pre-training here; leave out `pretraining=`."
        )
    task.learns_new_items = learns_new_items
    read = [column.name for column in task.schema]
    if unread := [c.name for c in log.catalog.schema if c.name not in read and not c.is_automatic]:
        raise ValueError(
            f"This model has no layer for the column {unread[0]!r}. Leave it out of `features=`, "
            "or train a new model that has one."
        )
    return task, events.with_catalog(task.catalog)


def pretrain(
    choice: Any,
    log: EventLog,
    main: Schedule,
    design: dict[str, Any],
    controls: Controls,
    **settings: Any,
) -> list[Any]:
    """Return the weights of a backbone that is pre-trained on all of a log's event types.

    It has the default or the preset's dropout and optimiser, so it can be reused for any `main`
    training of that `design`.
    """
    keras.utils.set_random_seed(main.seed)
    with controls.scope():
        model = create(choice, log, **without_dropout(design))
        assert model.pretrainer_class is not None
        settings = {"preset": design["preset"], **settings} if "preset" in design else settings
        pretrainer = model.pretrainer_class(log.catalog, model.backbone, **settings)
    paper = main.paper and getattr(pretrainer, "paper", None)
    share = paper.epochs / main.paper.epochs if paper and main.paper else _PRETRAINING_SHARE
    epochs = math.ceil(main.epochs * share)
    hardware: dict[str, Any] = {
        "batch_size": main.batch_size,
        "mixed_precision": main.mixed_precision,
    }
    schedule = Schedule.of(log, RunSettings(epochs=epochs, seed=main.seed, **hardware), paper)
    log, seconds = log.with_columns(is_positive=None), controls.limit.left * _PRETRAINING_TIME_SHARE
    Phase("Pre-training", pretrainer, log, schedule, controls, seconds).run()
    return list(model.backbone.get_weights())


def without_dropout(design: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that pre-training depends on."""
    return {name: value for name, value in design.items() if name not in DROPOUT}
