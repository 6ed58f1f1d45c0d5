"""`tune`: a search that starts from the defaults, and ends as `train` does."""

import contextlib
import glob
import io
import logging
import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import keras_tuner
import numpy as np
from keras_tuner.errors import FatalError

from kseqrec.arguments import Seen, whole_number
from kseqrec.data import EventLog, Split
from kseqrec.files import local_path
from kseqrec.models import Task
from kseqrec.report.trials import settings_text
from kseqrec.settings import DEFAULT_MODEL, RunSettings
from kseqrec.tuning.hypermodels import HYPERMODELS, SASRecHyperModel
from kseqrec.tuning.trial import load_trial, run_trial
from kseqrec.tuning.tuner_internals import reseed
from kseqrec.workflows.checkpoints import remove_from
from kseqrec.workflows.controls import Controls
from kseqrec.workflows.digests import digest_of
from kseqrec.workflows.finishing import finish
from kseqrec.workflows.folder import claiming, write_folder
from kseqrec.workflows.training import check_data, plan_run
from kseqrec.workflows.validating import Outcome

_RANDOM_TRIALS = 6
_FAILURE = "failure.txt"
_TRIAL_FORMAT = 1  # Raise it when stored trials no longer compare with new ones.

logger = logging.getLogger(__name__)


def tune(
    data: EventLog | Split,
    out: str | PathLike[str],
    *,
    model: str | type | None = None,
    max_trials: int = 20,
    objective: str = "ndcg@10",
    epochs: int | None = None,
    split: str | None = None,
    refit: bool = True,
    exclude_seen: Seen | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Task:
    """Search for the best hyperparameters on validation, then test, refit and save that model.

    The first trial uses the defaults, so the result is never worse than those on validation.
    Finished trials are kept in `out`, and repeating the call resumes the search.

    Args:
        data: A log, or a split of your own.
        out: A folder for what `train` writes, and for trials.csv and trials.png.
        model: A model name that `train` accepts, or your own subclass of a hypermodel or of
            `SequentialRecommender`. For the latter, the learning rate and weight decay are
            searched.
        max_trials: The total number of trials. The defaults and six random trials come first, and
            Bayesian optimisation proposes the rest.
        objective: The validation metric to maximise: hr, ndcg or mrr, at 5, 10 or 20.
        epochs: The most epochs for a trial; by default as in `train`.
        split: "time" or "last". By default the split is by time, if the log's times allow that.
        refit: Whether the best model is also trained on the held-out events once it is tested.
        exclude_seen: Whether seen items are excluded. By default they are if users seldom repeat.
        seed: The random seed for the search and for every trial.
        overwrite: Whether a model or an unfinished run in `out` may be replaced.

    Returns:
        The best model. Its `record.report` has the test metrics and, under "search", the trials.

    Examples:
        >>> import kseqrec, tempfile
        >>> log = kseqrec.datasets.simulate(num_users=20, num_items=20)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model = tune(log, folder, max_trials=1, epochs=1, refit=False)
        >>> model.record.report["search"]["best_trial"]
        1
    """
    settings = RunSettings(model, epochs, split, refit, exclude_seen, seed)
    check_data(data, settings)
    max_trials, kind = whole_number(max_trials, "max_trials", 1), _hypermodel_for(model)
    if glob.has_magic(str(out)):
        raise ValueError(
            "Keras Tuner cannot reopen a folder with *, ? or [ in its name. Avoid those."
        )
    with claiming(folder := local_path(out), overwrite):
        plan = plan_run(data, settings)
        hypermodel = kind(
            plan.split, settings.epochs, settings.exclude_seen, settings.seed, objective
        )
        logger.info("%s\n%s", plan.split.description, plan.seen.reason)
        best, outcome = _search(hypermodel, max_trials, folder)
        optimizer: dict[str, Any] = outcome["optimizer"]
        plan = replace(plan, schedule=replace(plan.schedule, **optimizer))
        result = finish(best, plan, outcome, Controls())
        write_folder(result, folder)
        remove_from(folder)  # Or resuming an older `train` would replace this model.
    return result


def _hypermodel_for(model: Any) -> type[SASRecHyperModel]:
    if isinstance(model, Task):
        raise TypeError("Each trial builds a model of its own, so give `model=` a class or a name.")
    if not isinstance(model, type):
        return HYPERMODELS[model or DEFAULT_MODEL]
    if issubclass(model, SASRecHyperModel):
        return model
    return type(f"{model.__name__}HyperModel", (SASRecHyperModel,), {"method": model})


def _search(hypermodel: SASRecHyperModel, max_trials: int, folder: Path) -> tuple[Task, Outcome]:
    """Return the best trial's model, and how it and the search went."""
    objective = hypermodel.objective.name.removeprefix("val_")
    oracle = _DefaultsFirst(
        hypermodel.objective,
        max_trials,
        num_initial_points=1 + _RANDOM_TRIALS,
        seed=hypermodel.schedule.seed + 1,  # Keras Tuner takes 0 for no seed.
    )
    with contextlib.redirect_stdout(io.StringIO()):  # It announces a reload there.
        tuner = _Tuner(
            oracle, hypermodel, directory=folder / "trials", project_name=_key(hypermodel)
        )
    hypermodel.cache = Path(tuner.project_dir)
    if oracle.trials:
        logger.info("Going on after %d finished trials.", len(oracle.end_order))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="sklearn")
            tuner.search(verbose=0)
    except FatalError as error:
        raise ValueError(str(error)) from error.__cause__

    trials = [oracle.trials[trial_id] for trial_id in oracle.start_order]
    rows = [_row(number, trial, tuner.folder(trial)) for number, trial in enumerate(trials, 1)]
    number = int(np.argmax([row["score"] or 0.0 for row in rows]))
    best, run = load_trial(hypermodel, trials[number].hyperparameters, tuner.folder(trials[number]))
    run["search"] = {"objective": objective, "best_trial": number + 1, "trials": rows}
    return best, run


class _DefaultsFirst(keras_tuner.oracles.BayesianOptimizationOracle):
    def populate_space(self, trial_id: str) -> dict[str, Any]:
        if self.trials:
            reseed(self, [self.seed, len(self.trials)])  # Or a resume would repeat its draws.
            return dict(super().populate_space(trial_id))
        defaults = {hp.name: hp.default for hp in self.hyperparameters.space}
        return {"status": "RUNNING", "values": defaults}


class _Tuner(keras_tuner.Tuner):
    """A tuner that logs each trial's result and records its failure."""

    def folder(self, trial: Any) -> Path:
        return Path(self.get_trial_dir(trial.trial_id))

    def run_trial(self, trial: Any, *args: Any, **kwargs: Any) -> dict[str, float] | None:
        number = self.oracle.start_order.index(trial.trial_id) + 1
        settings = settings_text(trial.hyperparameters.values)
        logger.info("Trial %d of %d: %s", number, self.oracle.max_trials, settings)
        try:
            metrics = run_trial(self.hypermodel, trial.hyperparameters, self.folder(trial))
        except Exception as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            # A full disk says nothing about the settings, so the trial is left to be run again.
            if number == 1 or isinstance(error, OSError):
                raise FatalError(f"Trial {number} stopped the search. {cause}") from error
            logger.warning("Trial %d failed. %s", number, cause)
            (self.folder(trial) / _FAILURE).write_text(cause)
            # The oracle ignores a trial without a score, and would propose the same point again.
            return {self.oracle.objective.name: 0.0}
        name = self.oracle.objective.name
        logger.info("Trial %d: validation %s %.4f", number, name[4:].upper(), metrics[name])
        return dict(metrics)


def _row(number: int, trial: Any, folder: Path) -> dict[str, Any]:
    failure = (folder / _FAILURE).read_text() if (folder / _FAILURE).exists() else None
    if trial.status != "COMPLETED":  # As release 0.1.0 stored a failure.
        failure = trial.message.rpartition("FailedTrialError: ")[2].strip()
    score = None if failure else trial.score
    return {
        "trial": number,
        "score": score,
        "settings": trial.hyperparameters.values,
        "failure": failure,
    }


def _key(hypermodel: SASRecHyperModel) -> str:
    """Hash everything that a score depends on, so that a different search never reuses trials."""
    settings = hypermodel.settings(space := keras_tuner.HyperParameters())
    design = type(hypermodel).__qualname__, space, settings, hypermodel.schedule
    rules = hypermodel.objective.name, hypermodel.seen.exclude, hypermodel.validation.events
    return digest_of(_TRIAL_FORMAT, design, rules, hypermodel.train, hypermodel.validation.log)
