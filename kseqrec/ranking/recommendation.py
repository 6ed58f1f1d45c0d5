"""Next items and similar items, in the user's own ids."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kseqrec.catalog import PADDING_ID, Catalog, Indices
from kseqrec.models.record import resolve_exclude_seen
from kseqrec.ranking.blocks import Best, rank, rank_similar
from kseqrec.ranking.requests import (
    Histories,
    Ids,
    as_list,
    encode_known,
    log_of,
    stock_of,
    warn_of,
)
from kseqrec.ranking.scorer import Recommender

Filter = Ids | Mapping[Any, Ids]


def recommend(
    model: Recommender,
    histories: Histories,
    k: int = 10,
    *,
    exclude_seen: bool | None = None,
    excluded: Filter | None = None,
    allowed: Filter | None = None,
    available: Ids | None = None,
    domain: str | None = None,
    category: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Return a table of `user`, `rank` (from 1), `item`, `score` and `is_popular`, best first.

    A list is shorter than `k` where items run out. Ids that the model does not know are skipped.
    A history without a known item gets popular items, scored by their share of the training
    events. A warning names both. No filter changes what counts as history.

    Args:
        model: A trained model, or a baseline.
        histories: Lists of item ids, oldest first, whose users are numbered from 0; a mapping
            from users to such lists; or an event log.
        k: How many items each user gets.
        exclude_seen: Whether a user's earlier items are left out; by default as `train` chose,
            or else True. After `predict=` that holds for a log alone, as lists have no types.
        excluded: Leave out these items: one list for all, or a mapping from users to theirs.
        allowed: Recommend only these items, likewise. A mapping must have every user.
        available: The items in stock. Others are in no list.
        domain: Recommend only this domain's items. A user needs no event in the domain.
        category: Recommend only this category's: a name at any level, or a path from the top.
    """
    catalog = model.backbone.catalog
    log = log_of(histories, catalog)
    has_fallback = hasattr(model.backbone, "popularity")
    answer = "Popular items" if has_fallback else "No recommendations"
    warn_of(f"{answer} for users without a known item", log.users[log.lengths == 0])

    pools, barred_by_user, allowed_by_user = [stock_of(available, catalog)], None, None
    if domain is not None:
        pools.append(catalog.encode(catalog.items_in(domain)))
    if category is not None:
        pools.append(catalog.encode(catalog.items_under(category)))
    if isinstance(excluded, Mapping):
        barred_by_user = _by_user(excluded, log.users, catalog, "excluded")
    elif excluded is not None:
        everything = np.arange(catalog.num_tokens, dtype=np.int32)
        pools.append(np.delete(everything, catalog.encode(as_list(excluded, "excluded"))))
    if isinstance(allowed, Mapping):
        if lacking := set(map(str, log.users)) - set(map(str, allowed)):
            raise ValueError(f"`allowed` has no list for the user {min(lacking)!r}. Add one.")
        lists = {user: as_list(ids, "allowed") for user, ids in allowed.items()}
        allowed_by_user = _by_user(lists, log.users, catalog, "allowed")
        allowed = {item for ids in lists.values() for item in ids}
    if allowed is not None:
        pools.append(encode_known(allowed, catalog, "allowed"))

    limits = [pool for pool in pools if pool is not None]
    best = rank(
        model,
        log,
        k,
        resolve_exclude_seen(model, exclude_seen, log.is_taken is not None),
        pool_ids=reduce(np.intersect1d, limits) if limits else None,
        barred=barred_by_user,
        allowed=allowed_by_user,
    )
    rows, table = _as_table(best, catalog)
    columns = {"user": log.users[rows], **table, "is_popular": log.lengths[rows] == 0}
    return pd.DataFrame(columns).infer_objects()


def score(
    model: Recommender, histories: Histories, candidates: Filter, *, available: Ids | None = None
) -> pd.DataFrame:
    """Rank given candidates, seen or not, in a table like `recommend`'s.

    Args:
        model: A trained model, or a baseline.
        histories: As for `recommend`.
        candidates: One list of ids for all, or a mapping from each user to theirs. Those that
            the model does not know are left out, with a warning.
        available: The items in stock. Other candidates are left out.
    """
    if isinstance(candidates, Mapping):
        candidates = {user: as_list(ids, "candidates") for user, ids in candidates.items()}
        k = max(map(len, candidates.values()), default=0)
    else:
        k = len(candidates := as_list(candidates, "candidates"))
    options: dict[str, Any] = {"allowed": candidates, "available": available}
    return recommend(model, histories, max(k, 1), exclude_seen=False, **options)


def similar(
    model: Recommender, items: Ids, k: int = 10, *, available: Ids | None = None
) -> pd.DataFrame:
    """Return a table of `source`, `rank`, `item` and `score`: the cosine of the items' vectors.

    Args:
        model: A trained model.
        items: The sources, in stock or not. An unknown one gets no list, with a warning.
        k: How many items each gets.
        available: The items in stock. Others are in no list.
    """
    catalog = model.backbone.catalog
    item_ids = encode_known(items, catalog, "source")
    rows, table = _as_table(rank_similar(model, item_ids, k, stock_of(available, catalog)), catalog)
    return pd.DataFrame({"source": catalog.decode(item_ids[rows]), **table}).infer_objects()


def _by_user(lists: Mapping[Any, Ids], users: Ids, catalog: Catalog, name: str) -> list[Indices]:
    """Each list also holds padding, so that an empty one is not taken for no limit."""
    own = {str(user): as_list(ids, name) for user, ids in lists.items()}
    return [np.pad(catalog.encode(own.get(str(user), ())), (1, 0)) for user in users]


def _as_table(best: Best, catalog: Catalog) -> tuple[NDArray[np.intp], dict[str, Any]]:
    item_ids, scores = best
    rows, places = cells = np.nonzero(item_ids != PADDING_ID)
    return rows, {
        "rank": places + 1,
        "item": catalog.decode(item_ids[cells]),
        "score": scores[cells],
    }
