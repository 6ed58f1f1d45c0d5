"""What ranking needs of a model."""

from typing import Protocol

from kseqrec.catalog import Catalog
from kseqrec.layers.common import Tensor


class Scorer(Protocol):
    """The protocol that a model's backbone must follow for ranking.

    A backbone may also have `popularity`, of shape (num_tokens,), which ranks the items for an
    empty history, and a `schema` of extra event columns, which a call then receives as the
    dictionary `columns`.

    Attributes:
        catalog: The items that the backbone knows.
        max_length: How many of a history's most recent events it reads.

    Examples:
        >>> import kseqrec
        >>> scorer: Scorer = kseqrec.ranking.Popularity(kseqrec.datasets.simulate(num_items=20))
        >>> tuple(scorer.item_vectors().shape)
        (22, 1)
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
    """The protocol that a model must follow for `evaluate`, `recommend` and `export`.

    A model may also have a `scoring_head`, which transforms the states before they are scored, and
    two methods whose results are added to the scores. `biases()` returns one value for each
    catalogue index. `bonuses(item_ids, lengths)` receives the histories' newest 2,048 events, and
    returns `Bonuses` for those that are not empty. If it names the argument `visits`, it also
    receives their `Visits`.

    Attributes:
        backbone: The `Scorer` that encodes histories and holds the item vectors.

    Examples:
        >>> import kseqrec
        >>> class MyModel:
        ...     backbone = kseqrec.ranking.Popularity(kseqrec.datasets.simulate(num_items=20))
        >>> len(kseqrec.recommend(MyModel(), [["item-03"]], k=5))
        5
    """

    @property
    def backbone(self) -> Scorer: ...
