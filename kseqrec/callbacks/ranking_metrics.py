"""Validation by ranking, with early stopping."""

from typing import Any

import keras

from kseqrec import replicas
from kseqrec.data import Holdout
from kseqrec.ranking import evaluate
from kseqrec.ranking.metrics import METRICS


class RankingMetrics(keras.callbacks.Callback):
    """A callback that computes ranking metrics on validation data, with early stopping.

    The metrics appear in the progress bar and the history, by default as `val_hr@10`,
    `val_recall@10`, `val_ndcg@10` and `val_mrr@10`. When training ends, the best epoch's weights
    are restored.

    Args:
        validation: The held-out targets, usually `split.validation`.
        monitor: The metric that picks the best epoch. Its cut-off k applies to all metrics.
        patience: Stop after this many epochs without improvement. None never stops early.
        every: Number of epochs between validations. The last epoch is always validated. On a sparse
            log, one validation costs about as much as an epoch.
        **evaluation: Passed to `kseqrec.evaluate`, such as `exclude_seen=False`.

    Attributes:
        best: The best value of `monitor` so far.
        best_epoch: The epoch that reached it, counted from 1.
        best_weights: The weights of that epoch, kept until training ends.

    Examples:
        >>> from kseqrec.data import EventLog
        >>> split = EventLog.from_histories({"ann": ["tea", "jam", "oil", "tea"]}).leave_one_out()
        >>> callback = RankingMetrics(split.validation, monitor="val_hr@20", patience=3)
        >>> callback.monitor
        'hr@20'
    """

    def __init__(
        self,
        validation: Holdout,
        monitor: str = "ndcg@10",
        patience: int | None = 10,
        every: int = 1,
        **evaluation: Any,
    ) -> None:
        super().__init__()
        self.monitor = monitor.removeprefix("val_")
        metric, _, k = self.monitor.partition("@")
        if metric not in METRICS or not k.isdigit():
            raise ValueError(f"{monitor=} is unknown; use one of {METRICS} and a k, as in 'hr@20'.")
        if "k" in evaluation:
            raise ValueError("The k comes from `monitor`: use monitor='ndcg@20', say.")
        if every < 1:
            raise ValueError(f"{every=} must be at least 1.")
        if not len(validation):
            raise ValueError("There are no validation targets: no user has enough events.")
        self.validation = validation
        self.patience = patience
        self.every = every
        self.evaluation = {"k": int(k), **evaluation}
        self._resumed: dict[str, Any] = {}
        self.on_train_begin()

    def resume_from(self, **state: Any) -> None:
        """Have the next `fit` start from an earlier `best`, `best_epoch` and `best_weights`."""
        self._resumed = state

    def on_train_begin(self, logs: dict[str, float] | None = None) -> None:
        state, self._resumed = self._resumed, {}
        self.best: float = state.get("best", float("-inf"))
        self.best_epoch: int = state.get("best_epoch", 0)
        self.best_weights: list[Any] | None = state.get("best_weights")

    def on_epoch_end(self, epoch: int, logs: dict[str, float] | None = None) -> None:
        done = epoch + 1
        if done % self.every and done != self.params["epochs"] and not self.model.stop_training:
            return
        metrics = evaluate(self.model, self.validation, **self.evaluation)
        agreed = replicas.from_chief(self.model, list(metrics.values())).tolist()
        metrics.update(zip(metrics, agreed, strict=True))
        if logs is not None:
            logs.update({f"val_{name}": value for name, value in metrics.items()})
        if metrics[self.monitor] > self.best:
            self.best, self.best_epoch = metrics[self.monitor], done
            self.best_weights = None  # Or there would be two copies for a moment.
            self.best_weights = self.model.get_weights()
        elif self.patience is not None and done - self.best_epoch >= self.patience:
            self.model.stop_training = True

    def on_train_end(self, logs: dict[str, float] | None = None) -> None:
        if self.best_weights is not None:
            self.model.set_weights(self.best_weights)
            self.best_weights = None
