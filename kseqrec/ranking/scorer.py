"""What ranking needs of a model, and the state that a history becomes."""

from collections.abc import Callable
from typing import Protocol

from keras import ops

from kseqrec.catalog import Catalog
from kseqrec.layers.common import Tensor
from kseqrec.layers.lists import Lists, newest_windows

Head = Callable[[Tensor], Tensor]


class Scorer(Protocol):
    """What ranking needs of a backbone.

    It may also have `popularity` (num_tokens,), by which an empty history is answered.
    """

    @property
    def catalog(self) -> Catalog: ...

    @property
    def max_length(self) -> int: ...

    def __call__(self, item_ids: Tensor) -> Tensor:
        """Return the states (batch, time, dim) of histories that are padded on the left."""

    def item_vectors(self) -> Tensor:
        """Return the vectors that a history's last state is scored against: (num_tokens, dim)."""


class Recommender(Protocol):
    """What `evaluate`, `recommend` and `export` need of a model.

    It may also have a `scoring_head`, through which states pass before they are scored, and two
    methods whose results are added to the scores: `biases()`, one for each index, and
    `bonuses(item_ids, lengths)`, which sees the whole histories and returns `Bonuses` for those
    that are not empty.
    """

    @property
    def backbone(self) -> Scorer: ...


def head_of(model: Recommender) -> Head:
    """Return the model's `scoring_head`, or else one that leaves states as they are."""
    head: Head = getattr(model, "scoring_head", None) or ops.convert_to_tensor
    return head


def last_states(model: Recommender, histories: Lists) -> Tensor:
    """Return the vector that items are scored against, for each history; zeros for an empty one."""
    windows = newest_windows(histories, model.backbone.max_length)
    states = ops.cast(head_of(model)(model.backbone(windows)[:, -1]), "float32")
    return ops.where(histories.lengths[:, None] > 0, states, 0.0)
