"""Next items, in the user's own ids."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from kseqrec.catalog import PADDING_ID
from kseqrec.data import EventLog
from kseqrec.models.record import resolve_exclude_seen
from kseqrec.ranking.blocks import rank
from kseqrec.ranking.top_k import Recommender

Histories = EventLog | Mapping[Any, Iterable[object]] | Iterable[Iterable[object]]


def recommend(
    model: Recommender,
    histories: Histories,
    k: int = 10,
    *,
    exclude_seen: bool | None = None,
    allowed: Iterable[object] | None = None,
    domain: str | None = None,
) -> pd.DataFrame:
    """Return a table of `user`, `rank` (from 1), `item` and `score`, each user's best first.

    A list is shorter than `k` where items run out. Ids that the model does not know are skipped,
    and a history without a known item gets no list; a warning names both.

    Args:
        model: A trained model, or a baseline.
        histories: Lists of item ids, oldest first, whose users are numbered from 0; a mapping
            from users to such lists; or an event log.
        k: How many items each user gets.
        exclude_seen: Whether a user's earlier items are left out; by default as `train` chose,
            or else True.
        allowed: Recommend only these items. Others still count as history.
        domain: Recommend only this domain's items, from the whole history. A user needs no event
            in the domain.
    """
    catalog = model.backbone.catalog
    if isinstance(histories, EventLog):
        log = histories.with_catalog(catalog)
        named = histories.catalog.decode(np.flatnonzero(np.bincount(histories.item_ids)))
    else:
        lists = _as_lists(histories)
        log = EventLog.from_histories(lists, catalog)
        named = np.array(list({str(item) for items in lists.values() for item in items}), object)
    _warn("Skipped item ids that the model does not know", named[catalog.encode(named) == 0])
    _warn("No recommendations for users without a known item", log.users[log.lengths == 0])

    if isinstance(allowed, str):
        raise TypeError(f"`allowed` must be a list of ids; pass [{allowed!r}].")
    pool_ids = None if allowed is None else catalog.encode(allowed)
    if domain is not None:
        members = catalog.encode(catalog.items_in(domain))
        pool_ids = members if pool_ids is None else np.intersect1d(members, pool_ids)
    exclude_seen = resolve_exclude_seen(model, exclude_seen, log.is_target is not None)
    item_ids, scores = rank(model, log, k, exclude_seen, pool_ids=pool_ids)
    users, places = np.nonzero(item_ids != PADDING_ID)
    table = {
        "user": log.users[users],
        "rank": places + 1,
        "item": catalog.decode(item_ids[users, places]),
        "score": scores[users, places],
    }
    return pd.DataFrame(table).infer_objects()


def _as_lists(histories: Any) -> dict[Any, list[object]]:
    if isinstance(histories, pd.DataFrame):
        raise TypeError("Read a table of events with `read_events` first.")
    by_user = dict(histories.items() if hasattr(histories, "items") else enumerate(histories))
    for history in by_user.values():
        if isinstance(history, str) or not isinstance(history, Iterable):
            raise TypeError(
                f"Each history must be a list of ids, but one is {history!r}. "
                "For a single user, pass [history]."
            )
    return {user: list(history) for user, history in by_user.items()}


def _warn(problem: str, names: Iterable[object]) -> None:
    if shown := sorted(map(str, names)):
        more = f" and {len(shown) - 5:,} more" if len(shown) > 5 else ""
        warnings.warn(f"{problem}: {', '.join(map(repr, shown[:5]))}{more}.", stacklevel=3)
