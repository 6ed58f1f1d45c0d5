"""The search space of each model. Every default is the one that `train` uses."""

import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import keras_tuner
import numpy as np
from keras_tuner import HyperParameters

from kseqrec.arguments import Seen
from kseqrec.data import Split, seen_choice
from kseqrec.files import writing
from kseqrec.layers import SequenceAugmenter
from kseqrec.models import Task
from kseqrec.models.recommender import PublishedModel, dropout_for
from kseqrec.models.s3rec import TASK_WEIGHTS
from kseqrec.ranking.metrics import METRICS, USUAL_KS
from kseqrec.settings import RunSettings
from kseqrec.tuning.tuner_internals import saves_best_epoch
from kseqrec.workflows.controls import Controls
from kseqrec.workflows.creating import calibrates, create, model_of, pretrain, without_dropout
from kseqrec.workflows.defaults import Schedule, items_to_train, lists_all_items
from kseqrec.workflows.digests import digest_of
from kseqrec.workflows.validating import Outcome, fit_best

Settings = dict[str, Any]


class SASRecHyperModel(keras_tuner.HyperModel):
    """A Keras Tuner hypermodel that builds and trains SASRec as `kseqrec.train` does.

    It searches the width, depth, heads, dropout rates, learning rate and weight decay; override
    `settings` to change that. Pass it to any tuner with `objective=hypermodel.objective`. It keeps
    no test events. Paper: Kang and McAuley, "Self-Attentive Sequential Recommendation" (2018).

    Args:
        split: The data. Trials use its training events and its validation targets.
        epochs: The epochs of a trial, unless the tuner sets them; by default as in `train`.
        exclude_seen: Whether validation excludes seen items; by default as in `train`.
        seed: The random seed, shared by all trials so that only their settings differ.
        objective: The validation metric to maximise: hr, ndcg or mrr, at 5, 10 or 20.

    Attributes:
        last_run: The latest trial's learning curve and metrics, as in report.json.
        method: The model: a name that `train` accepts, or a subclass of `SequentialRecommender`.
        cache: A folder for work that trials share.

    Examples:
        >>> from kseqrec.datasets import simulate
        >>> hypermodel = SASRecHyperModel(simulate(num_users=20).leave_one_out())
        >>> hypermodel.settings(HyperParameters())["hidden_dim"]
        64
    """

    method: Any = "sasrec"

    def __init__(
        self,
        split: Split,
        epochs: int | None = None,
        exclude_seen: Seen | None = None,
        seed: int = 0,
        objective: str = "ndcg@10",
    ) -> None:
        super().__init__()
        objectives = [f"{metric}@{k}" for metric in METRICS for k in USUAL_KS]
        if objective not in objectives:
            raise ValueError(f"`objective={objective!r}` is unknown; use one of {objectives}.")
        if not len(split.validation):
            raise ValueError(
                "There are no validation targets to compare trials on: histories are too short, "
                "or ready-split files lack `validation=`."
            )
        split = split if exclude_seen is not None and not exclude_seen else split.skipping_reloads()
        self._learns_new_items = calibrates(self.method) and lists_all_items(split)
        self.train = split.train.with_catalog(
            items_to_train(split.log, None, self._learns_new_items)
        )
        self.validation = split.without_test()
        self.schedule = Schedule.of(self.train, RunSettings(epochs=epochs, seed=seed))
        self.seen = seen_choice(self.train, exclude_seen)
        self.objective = keras_tuner.Objective(f"val_{objective}", "max")
        self.last_run: Outcome | None = None
        self._executions: Counter[str] = Counter()
        self._dropout = dropout_for(self.train)
        self.cache = Path(tempfile.mkdtemp())
        weakref.finalize(self, shutil.rmtree, self.cache, ignore_errors=True)

    def settings(self, hp: HyperParameters) -> Settings:
        """Return a trial's model and optimiser settings, as keyword arguments of `train`."""
        design = {}
        if issubclass(model_of(self.method), PublishedModel):  # Others may lack these arguments.
            rates = self._dropout
            design = {
                "hidden_dim": hp.Choice("hidden_dim", [32, 64, 128], default=64),
                "num_layers": hp.Choice("num_layers", [1, 2, 3], default=2),
                "num_heads": hp.Choice("num_heads", [1, 2, 4], default=2),
                "dropout": hp.Float("dropout", 0.0, 0.5, default=rates["dropout"]),
                "input_dropout": hp.Float(
                    "input_dropout", 0.1, 0.8, default=rates["input_dropout"]
                ),
            }
        return design | {
            "learning_rate": _spread(hp, "learning_rate", self.schedule.learning_rate, 3),
            "weight_decay": _spread(hp, "weight_decay", self.schedule.weight_decay, 5),
        }

    def build(self, hp: HyperParameters) -> Task:
        """Return the trial's untrained model."""
        self.settings(hp)  # Fills in the values that identify a trial.
        keras.utils.set_random_seed(self._seed_of(hp))
        model = create(self.method, self.train, **self._model_settings(hp))
        model.learns_new_items = self._learns_new_items
        return model

    def fit(
        self,
        hp: HyperParameters,
        model: Task,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        epochs: int | None = None,
        initial_epoch: int = 0,
        verbose: object = None,
    ) -> dict[str, float]:
        """Train the model and return its validation metrics. `verbose` is ignored."""
        optimizer = {n: value for n, value in self.settings(hp).items() if n in Schedule.OPTIMIZER}
        schedule = replace(
            self.schedule,
            epochs=epochs or self.schedule.epochs,
            seed=self._seed_of(hp),
            **optimizer,
        )
        self._executions[digest_of(hp.values)] += 1
        if initial_epoch:  # Hyperband continues a model for its remaining epochs.
            schedule = replace(schedule, epochs=max(schedule.epochs - initial_epoch, 1))
        else:
            self.prepare(hp, model)
        savers = [callback for callback in callbacks if saves_best_epoch(callback)]
        others = [callback for callback in callbacks if callback not in savers]
        self.last_run = fit_best(
            model,
            self.train,
            self.validation,
            schedule,
            self.seen.exclude,
            others,
            Controls.of(model),
        )
        metrics = {f"val_{name}": value for name, value in self.last_run["validation"].items()}
        # The model that was scored exists only now, with its best epoch restored.
        for saver in savers:
            saver.set_model(model)
            saver.on_epoch_end(schedule.epochs, metrics)
        return metrics

    def prepare(self, hp: HyperParameters, model: Task) -> None:
        """Prepare a model for the main training, as by pre-training. This one does nothing."""

    def _seed_of(self, hp: HyperParameters) -> int:
        """Return the seed. Each repeat of a trial, as with `executions_per_trial`, adds 1."""
        return self.schedule.seed + self._executions[digest_of(hp.values)]

    def _model_settings(self, hp: HyperParameters) -> Settings:
        others = (*Schedule.OPTIMIZER, "pretraining")
        return {name: value for name, value in self.settings(hp).items() if name not in others}


class KSeqRecHyperModel(SASRecHyperModel):
    """A hypermodel for KSeqRec, with the same search space as `SASRecHyperModel`.

    Each trial also fits its own blend of the network's scores and the counts.

    The arguments are those of `SASRecHyperModel`.

    Examples:
        >>> from kseqrec.datasets import simulate
        >>> hypermodel = KSeqRecHyperModel(simulate(num_users=20).leave_one_out())
        >>> hypermodel.settings(HyperParameters())["num_layers"]
        2
    """

    method = "kseqrec"


class CL4SRecHyperModel(SASRecHyperModel):
    """A hypermodel for CL4SRec, which extends the search space of `SASRecHyperModel`.

    It adds the augmentation rates, and the contrastive loss's weight and temperature. Paper: Xie et
    al., "Contrastive Learning for Sequential Recommendation" (2022).

    The arguments are those of `SASRecHyperModel`.

    Examples:
        >>> from kseqrec.datasets import simulate
        >>> hypermodel = CL4SRecHyperModel(simulate(num_users=20).leave_one_out())
        >>> hypermodel.settings(HyperParameters())["temperature"]
        0.2
    """

    method = "cl4srec"

    def settings(self, hp: HyperParameters) -> Settings:
        """Return SASRec's settings, plus those of the augmenter and the contrastive loss."""
        rates = {"crop": 0.6, "mask": 0.3, "reorder": 0.6}
        rates = {name: hp.Float(name, 0.1, 0.9, default=rate) for name, rate in rates.items()}
        return {
            **super().settings(hp),
            "augmenter": SequenceAugmenter(**rates),  # type: ignore[arg-type]
            "contrastive_weight": _spread(hp, "contrastive_weight", 0.5, 5),
            "temperature": _spread(hp, "temperature", 0.2, 3),
        }


class CGRecHyperModel(SASRecHyperModel):
    """A hypermodel for CGRec, which extends the search space of `SASRecHyperModel`.

    It adds the weight of the category levels' losses. Paper: Park et al., "Cracking the Code of
    Negative Transfer" (2023).

    The arguments are those of `SASRecHyperModel`.

    Examples:
        >>> from kseqrec.datasets import simulate
        >>> hypermodel = CGRecHyperModel(simulate(num_users=20).leave_one_out())
        >>> hypermodel.settings(HyperParameters())["level_weight"]
        0.1
    """

    method = "cgrec"

    def settings(self, hp: HyperParameters) -> Settings:
        """Return SASRec's settings, plus the weight of the category levels' losses."""
        return {**super().settings(hp), "level_weight": _spread(hp, "level_weight", 0.1, 10)}


class S3RecHyperModel(SASRecHyperModel):
    """A hypermodel for S3-Rec, which extends the search space of `SASRecHyperModel`.

    It adds the mask rate and the weights of the pre-training tasks. Pre-training always uses the
    default dropout and optimiser, so trials that differ only in those share one pre-training run.
    Paper: Zhou et al., "S3-Rec: Self-Supervised Learning for Sequential Recommendation with Mutual
    Information Maximization" (2020).

    The arguments are those of `SASRecHyperModel`.

    Examples:
        >>> from kseqrec.datasets import simulate
        >>> hypermodel = S3RecHyperModel(simulate(num_users=20).leave_one_out())
        >>> hypermodel.settings(HyperParameters())["pretraining"]["mask_rate"]
        0.2
    """

    method = "s3rec"

    def settings(self, hp: HyperParameters) -> Settings:
        """Return SASRec's settings, plus those of pre-training."""
        factors = {"sp": hp.Choice("sp_factor", [0.25, 1.0], default=1.0)}
        if self.train.catalog.attributes:
            factor = hp.Choice("attribute_factor", [0.25, 1.0], default=1.0)
            factors |= {"aap": factor, "map": factor}
        pretraining = {
            "task_weights": {task: TASK_WEIGHTS[task] * factors[task] for task in factors},
            "mask_rate": hp.Choice("mask_rate", [0.2, 0.4], default=0.2),
        }
        return {**super().settings(hp), "pretraining": pretraining}

    def prepare(self, hp: HyperParameters, model: Task) -> None:
        """Load pre-trained weights into the backbone, pre-training first if none are cached."""
        design = without_dropout(self._model_settings(hp))
        pretraining = self.settings(hp).get("pretraining", {})
        file = self.cache / f"pretrained-{digest_of(design, pretraining)}.npz"
        if not file.exists():
            weights = pretrain(
                self.method, self.train, self.schedule, design, Controls.of(model), **pretraining
            )
            with writing(file) as draft:
                np.savez(draft, *weights)
        with np.load(file, allow_pickle=False) as saved:
            model.backbone.set_weights(list(saved.values()))


HYPERMODELS = {kind.method: kind for kind in (SASRecHyperModel, *SASRecHyperModel.__subclasses__())}


def _spread(hp: HyperParameters, name: str, default: float, factor: float) -> float:
    """Search up to a factor above and below the default."""
    return float(hp.Float(name, default / factor, default * factor, None, "log", default))
