"""The settings of one training run. Python, the command line and the run's record all use them."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Self

from kseqrec.arguments import Seen, plain, seen_switch, switch, whole_number
from kseqrec.time_limit import TimeLimit

# The ready-made models: each one's name in settings, and its class in `kseqrec.models`.
MODELS = {
    "kseqrec": "KSeqRec",
    "sasrec": "SASRec",
    "s3rec": "S3Rec",
    "cl4srec": "CL4SRec",
    "cgrec": "CGRec",
}
DEFAULT_MODEL = "kseqrec"


@dataclass(frozen=True)
class RunSettings:
    """The keyword arguments of `kseqrec.train` that determine its result, validated up front.

    A setting that is None gets a default that suits the log.

    Args:
        model: "kseqrec" (the default), "sasrec", "s3rec", "cl4srec" or "cgrec"; or your own model,
            as a subclass of `SequentialRecommender` or as an untrained `Task`.
        epochs: The most epochs to train for: 40 by default, or fewer beyond a million events.
            Continuing from an earlier model takes an eighth of that.
        split: "time" or "last". By default the split is by time, if the log's times allow that.
        refit: Whether the model is also trained on the held-out events once it is tested.
        exclude_seen: Whether recommendations leave out a user's own items. By default they do if
            users seldom repeat, or as the earlier model does. The choice stays with the model.
            "last" leaves out only the last visit's. False also makes targets of reloads.
        seed: The random seed for the initial weights, the batches and all other randomness.
        max_time: Seconds for the whole run, or a span such as "15m". Training is shortened to fit.
        learning_rate: The peak of the learning rate's schedule.
        weight_decay: Each step shrinks the weights by this fraction times its learning rate.
        batch_size: The rows in a batch, for all replicas together.
        mixed_precision: Whether the encoder computes in bfloat16.
        model_settings: The model's own arguments, such as `hidden_dim`. For S3-Rec, `pretraining`
            is a dictionary of `S3RecPretrainer`'s arguments, or False for no pre-training.

    Examples:
        >>> RunSettings.of(epochs=5, hidden_dim=128).model_settings
        {'hidden_dim': 128}
    """

    model: Any = None
    epochs: int | None = None
    split: str | None = None
    refit: bool = True
    exclude_seen: Seen | None = None
    seed: int = 0
    max_time: float | str | TimeLimit | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    batch_size: int | None = None
    mixed_precision: bool | None = None
    model_settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, **arguments: Any) -> Self:
        """Sort keyword arguments into the run's settings and the model's own."""
        names = {one.name for one in fields(cls)} & arguments.keys() - {"model_settings"}
        return cls(**{name: arguments.pop(name) for name in names}, model_settings=arguments)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                object.__setattr__(self, name, _checked(name, plain(value)))

    @property
    def model_name(self) -> str:
        """The name of the model, or of its class if it is the user's own."""
        if not callable(self.model):
            return str(self.model or DEFAULT_MODEL)
        return (self.model if isinstance(self.model, type) else type(self.model)).__name__

    def as_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments that `of` would turn into these settings."""
        return {
            **{n: v for n, v in vars(self).items() if n != "model_settings"},
            **self.model_settings,
        }


def _checked(name: str, value: Any) -> Any:
    if name in ("epochs", "batch_size", "seed"):
        return whole_number(value, name, least=int(name != "seed"))
    if name == "exclude_seen":
        return seen_switch(value)
    if name in ("refit", "mixed_precision"):
        return switch(value, name)
    if name in ("learning_rate", "weight_decay"):
        is_number = isinstance(value, int | float) and 0 <= value < math.inf
        if not is_number or (name == "learning_rate" and not value):
            raise ValueError(f"`{name}={value!r}` must be a number above 0.")
    elif name == "max_time":
        TimeLimit.of(value)
    elif name == "split" and value not in ("time", "last"):
        raise ValueError(f"`split={value!r}` is unknown; use 'time' or 'last'.")
    elif name == "model" and not (callable(value) or value in MODELS):
        raise ValueError(f"`model={value!r}` is unknown; use one of {', '.join(MODELS)}.")
    return value
