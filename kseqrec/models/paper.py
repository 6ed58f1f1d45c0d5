"""How `preset="paper"` trains each method: its loss, optimiser, length and stopping rule."""

from dataclasses import dataclass
from typing import Any

import keras

from kseqrec.models.optimizer import LazyAdam, learning_rates
from kseqrec.objectives.next_item import Loss


@dataclass(frozen=True)
class Paper:
    """The training that goes with `preset="paper"`. Each published model has its own as `paper`.

    `kseqrec.train` follows it. With plain `fit`, compile with `optimizer(steps)`, train for up to
    `epochs`, and give `stopping` to `RankingMetrics`.

    Args:
        loss: The next-item loss.
        epochs: The most epochs to train for.
        learning_rate: The learning rate of Adam, which has no weight decay.
        anneals: Whether that rate is the peak of a warm-up and a cosine decay, or else constant.
        monitor: The validation metric that picks the best epoch.
        negatives: How many negatives that metric ranks against; None for the whole catalogue.

    Examples:
        >>> from kseqrec.models import S3Rec
        >>> S3Rec.paper.loss, S3Rec.paper.stopping["monitor"]
        ('bce', 'mrr@10')
    """

    loss: Loss = "bce"
    epochs: int = 200
    learning_rate: float = 0.001
    anneals: bool = False
    monitor: str = "ndcg@10"
    negatives: int | None = None

    @property
    def stopping(self) -> dict[str, Any]:
        """The keyword arguments of `RankingMetrics` for early stopping."""
        return {"monitor": self.monitor, "negatives": self.negatives, "every": 5, "patience": 20}

    def optimizer(self, steps: int) -> keras.optimizers.Optimizer:
        """Return the optimiser for a training of this many steps."""
        return LazyAdam(learning_rates(steps, self.learning_rate, self.anneals))
