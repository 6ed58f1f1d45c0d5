"""The default optimiser and its learning-rate schedule, for catalogues of any size."""

import warnings
from typing import Any

import keras
from keras import ops

from kseqrec.internals import OpenAdam
from kseqrec.layers.common import Tensor, is_large, read_rows, serializable
from kseqrec.models.backbone import Preset, check_preset

LEARNING_RATE, WEIGHT_DECAY = 0.005, 0.6


def make_optimizer(
    steps: int,
    preset: Preset = None,
    learning_rate: float = LEARNING_RATE,
    weight_decay: float = WEIGHT_DECAY,
) -> keras.optimizers.Optimizer:
    """Create the default optimiser: Adam with warm-up, cosine decay and strong weight decay.

    Args:
        steps: Total number of training steps, `epochs * len(dataset)`. The learning rate rises for
            the first 5% of them, and reaches 0 at the end.
        preset: "paper" for plain Adam at a constant 0.001, which ignores the other arguments. A
            model's `paper.optimizer` is the one that reproduces its published figures.
        learning_rate: The peak learning rate, reached at the end of the warm-up.
        weight_decay: Each step shrinks the weights by this fraction times its learning rate.

    Returns:
        A `LazyAdam` to pass to `model.compile`.

    Examples:
        >>> make_optimizer(steps=1000).weight_decay
        0.6
    """
    check_preset(preset)
    if preset == "paper":
        return LazyAdam(0.001)
    return LazyAdam(learning_rates(steps, learning_rate), weight_decay=weight_decay)


def learning_rates(
    steps: int, peak: float, anneals: bool = True
) -> keras.optimizers.schedules.LearningRateSchedule:
    """Return a rate that rises for a twentieth of the steps and falls to 0, or else stays."""
    if not anneals:
        return keras.optimizers.schedules.CosineDecay(peak, steps, alpha=1.0)
    return keras.optimizers.schedules.CosineDecay(
        0.0, steps - steps // 20, warmup_target=peak, warmup_steps=steps // 20
    )


@serializable
class LazyAdam(OpenAdam):
    """Adam that updates only the rows used by a step in tables of more than 32,768 rows.

    A row catches up when it is next used: its velocity (second moment) and its weights decay for
    the steps that it missed. It keeps no momentum, and instead moves at once as far as momentum
    would carry it over the following steps. Dropping that movement would leave rare items nearly
    untrained. Unused rows are skipped only on TensorFlow, which has sparse gradients.

    Smaller weights get Keras's Adam. Biases and normalisation scales get no weight decay.

    Args:
        *args: Passed to `keras.optimizers.Adam`.
        **kwargs: Passed to `keras.optimizers.Adam`, such as `learning_rate` or `weight_decay`.

    Examples:
        >>> isinstance(LazyAdam(learning_rate=0.001), keras.optimizers.Adam)
        True
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])

    def add_variable_from_reference(
        self, reference_variable: Tensor, name: str | None = None, initializer: Any = "zeros"
    ) -> Tensor:
        if name == "momentum" and is_large(reference_variable):
            # Instead of momentum, store the step at which each row was last used.
            return self.add_variable(reference_variable.shape[:1], dtype="int", name="last_step")
        return super().add_variable_from_reference(reference_variable, name, initializer)

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        if not is_large(variable):
            super().update_step(gradient, variable, learning_rate)
            return
        rows, (last_steps, velocities) = _Rows(gradient), self.slots_of(variable)
        step = ops.cast(self.iterations + 1, last_steps.dtype)
        before = rows.read(last_steps)
        missed = ops.cast(step - before, "float32")[:, None]

        velocity = rows.read(velocities) * ops.power(self.beta_2, missed)
        velocity += (1 - self.beta_2) * ops.square(rows.gradients)
        rate = ops.cast(learning_rate, "float32")
        warmed = ops.sqrt(1 - ops.power(self.beta_2, ops.cast(step, "float32")))
        decay = (self.weight_decay or 0.0) * self.decays(variable)
        weights = rows.read(variable) * ops.exp(-rate * decay * missed)
        weights -= rate * warmed * rows.gradients / (ops.sqrt(velocity) + self.epsilon)

        self.assign(variable, rows.spread(weights))
        self.assign(velocities, rows.spread(velocity))
        self.assign(last_steps, rows.spread(ops.maximum(before, step)))

    def decays_in_update_step(self, variable: Tensor) -> bool:
        return is_large(variable)


class StopWhenScheduleEnds(keras.callbacks.Callback):
    """Stop training, or refuse to start, once the learning rate of `make_optimizer` is 0."""

    _has_begun = False

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        if not self._has_begun and (problem := self._problem()):
            raise ValueError(problem)
        self._has_begun = True

    def on_epoch_end(self, epoch: int, logs: object = None) -> None:
        if (
            epoch + 1 < self.params["epochs"]
            and not self.model.stop_training
            and (problem := self._problem())
        ):
            warnings.warn(f"Training stops after epoch {epoch + 1}. {problem}", stacklevel=2)
            self.model.stop_training = True

    def _problem(self) -> str | None:
        optimizer = getattr(self.model.optimizer, "inner_optimizer", self.model.optimizer)
        schedule = optimizer.get_config()["learning_rate"]
        if not (isinstance(schedule, dict) and schedule["class_name"] == "CosineDecay"):
            return None
        steps = schedule["config"]["decay_steps"] + schedule["config"]["warmup_steps"]
        if schedule["config"]["alpha"] or int(ops.convert_to_numpy(optimizer.iterations)) < steps:
            return None
        return (
            f"The optimiser's {steps:,} steps are used up, so its learning rate is 0. To train "
            "further, compile the model with a new `make_optimizer(steps)`."
        )


class _Rows:
    """The rows that a gradient covers: those of a TensorFlow `IndexedSlices`, or else all."""

    def __init__(self, gradient: Tensor) -> None:
        self._kind, self._ids = type(gradient), getattr(gradient, "indices", None)
        if self._ids is None:
            self.gradients = gradient
            return
        # Shapes must be static, so duplicate ids stay. Each gets its row's summed gradient.
        order = ops.argsort(self._ids)
        self._ids = ops.take(self._ids, order)
        runs = ops.cumsum(ops.cast(ops.not_equal(self._ids, ops.roll(self._ids, 1, 0)), "int32"))
        values = ops.take(gradient.values, order, axis=0)
        sums = ops.segment_sum(values, runs, ops.shape(runs)[0] + 1)
        self.gradients = ops.take(sums, runs, axis=0)

    def read(self, table: Tensor) -> Tensor:
        return ops.convert_to_tensor(table) if self._ids is None else read_rows(table, self._ids)

    def spread(self, values: Tensor) -> Tensor:
        return values if self._ids is None else self._kind(values, self._ids)
