"""Next items and similar items, in the user's own ids."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kseqrec.arguments import Seen, switch
from kseqrec.catalog import PADDING_ID, Catalog
from kseqrec.data.times import Moment
from kseqrec.io.id_lists import ids_in
from kseqrec.options import ReadOptions
from kseqrec.ranking.blocks import Best, rank, rank_similar
from kseqrec.ranking.ranker import Ranker
from kseqrec.ranking.requests import (
    Filter,
    GivenHistories,
    Ids,
    all_ids,
    encode_by_user,
    encode_known,
    filter_of,
    log_of,
    request_times,
    stock_of,
    warn_of,
)
from kseqrec.ranking.scorer import Recommender
from kseqrec.record.training_record import resolve_exclude_seen


def recommend(
    model: Recommender,
    histories: GivenHistories,
    k: int = 10,
    *,
    exclude_seen: Seen | None = None,
    open_basket: bool = False,
    at: Moment | Mapping[Any, Moment] | None = None,
    excluded: Filter | None = None,
    allowed: Filter | None = None,
    available: Ids | None = None,
    domain: str | None = None,
    category: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Recommend the `k` best next items for each history.

    A user gets fewer than `k` items if too few are left. Ids that the model does not know are
    skipped, and a history without a known item gets popular items, scored by their share of the
    training events. Both cases give a warning. The filters never change what counts as history.

    Args:
        model: A trained model, or a baseline.
        histories: Lists of item ids, oldest first, whose users are numbered from 0; a mapping
            from users to such lists; an event log; or a data frame or file of events. A list
            within a history is a visit, as in `[[["tea", "jam"], ["oil"]]]`.
        k: How many items each user gets.
        exclude_seen: Whether a user's earlier items are excluded; by default as `train` chose, or
            else True. If the training log was read with `predict=`, plain lists of ids default to
            False, since they have no event types. "last" excludes only the last visit's items.
        open_basket: Whether to complete each history's last visit, rather than predict the next.
            Its items are excluded. A plain list of ids is then one basket.
        at: The time of the request, as a date or a Unix time, or a mapping from users to such. It
            counts only if the histories have times. By default it is unknown.
        excluded: Items to exclude: one list or file for all users, or a list for each user.
        allowed: The only items to recommend, in the same forms. Lists by user must cover every
            user.
        available: The items in stock. No other item is recommended.
        domain: Recommend only this domain's items. A user needs no event in the domain.
        category: Recommend only this category's items: a name at any level, or a path from the top.

    Returns:
        A data frame of `user`, `rank` (from 1), `item`, `score` and `is_popular`, best item first.

    Examples:
        >>> import kseqrec
        >>> log = kseqrec.data.EventLog.from_histories({"u1": ["a", "b"], "u2": ["b", "c"]})
        >>> recommend(kseqrec.ranking.Popularity(log), {"new": ["a"]}, k=2)["item"].tolist()
        ['b', 'c']
    """
    model = ranker = Ranker.of(model)
    open_basket = switch(open_basket, "open_basket")
    catalog, log = model.backbone.catalog, log_of(histories, model, open_basket)
    answer = "Popular items" if ranker.head.has_fallback else "No recommendations"
    warn_of(f"{answer} for users without a known item", log.users[log.lengths == 0])

    pools, barred_by_user, allowed_by_user = [stock_of(available, catalog)], None, None
    if domain is not None:
        pools.append(catalog.encode(catalog.items_in(domain)))
    if category is not None:
        pools.append(catalog.encode(catalog.items_under(category)))
    if excluded is not None:
        lists = filter_of(excluded, "excluded", catalog)
        item_ids = encode_known(all_ids(lists), catalog, "excluded")
        if isinstance(lists, dict):
            barred_by_user = encode_by_user(lists, log, "excluded")
        else:
            pools.append(np.delete(np.arange(catalog.num_tokens, dtype=np.int32), item_ids))
    if allowed is not None:
        lists = filter_of(allowed, "allowed", catalog)
        pools.append(encode_known(all_ids(lists), catalog, "allowed"))
        if isinstance(lists, dict):
            allowed_by_user = encode_by_user(lists, log, "allowed")

    limits = [pool for pool in pools if pool is not None]
    best = rank(
        model,
        log,
        k,
        resolve_exclude_seen(model, exclude_seen, log.predicts_types),
        is_open=open_basket,
        at=request_times(at, log),
        domain=domain,
        pool_ids=reduce(np.intersect1d, limits) if limits else None,
        barred=barred_by_user,
        allowed=allowed_by_user,
    )
    rows, table = _as_table(best, catalog)
    columns = {"user": log.users[rows], **table, "is_popular": log.lengths[rows] == 0}
    return pd.DataFrame(columns).infer_objects()


def score(
    model: Recommender,
    histories: GivenHistories,
    candidates: Filter,
    *,
    at: Moment | Mapping[Any, Moment] | None = None,
    available: Ids | None = None,
) -> pd.DataFrame:
    """Score and rank given candidate items for each history, whether seen or not.

    Args:
        model: A trained model, or a baseline.
        histories: The users' histories, in any form that `recommend` accepts.
        candidates: One list of ids for all users, or a mapping from users to lists. Ids that
            the model does not know are left out, with a warning.
        at: When the scores are asked for, as in `recommend`.
        available: The items in stock. Other candidates are left out.

    Returns:
        A data frame with the same columns as that of `recommend`, best candidate first.

    Examples:
        >>> import kseqrec
        >>> log = kseqrec.data.EventLog.from_histories({"u1": ["a", "b"], "u2": ["b", "c"]})
        >>> score(kseqrec.ranking.Popularity(log), [["a"]], ["a", "b"])["item"].tolist()
        ['b', 'a']
    """
    lists = filter_of(candidates, "candidates", model.backbone.catalog)
    k = max(map(len, lists.values()), default=0) if isinstance(lists, dict) else len(lists)
    options: dict[str, Any] = {"allowed": lists, "available": available, "at": at}
    return recommend(model, histories, max(k, 1), exclude_seen=False, **options)


def similar(
    model: Recommender, items: Ids, k: int = 10, *, available: Ids | None = None
) -> pd.DataFrame:
    """Find the items most similar to given items, by the cosine of their vectors.

    Args:
        model: A trained model.
        items: The source items, in stock or not. An unknown one is skipped with a warning.
        k: How many similar items each source gets.
        available: The items in stock. No other item is returned.

    Returns:
        A data frame of `source`, `rank`, `item` and `score` (the cosine), most similar first.

    Examples:
        >>> import kseqrec
        >>> model = kseqrec.ranking.Popularity(kseqrec.datasets.simulate(num_items=20))
        >>> similar(model, ["item-03"], k=2)["rank"].tolist()
        [1, 2]
    """
    catalog = model.backbone.catalog
    item_ids = encode_known(ids_in(items, "items", ReadOptions()), catalog, "source")
    rows, table = _as_table(rank_similar(model, item_ids, k, stock_of(available, catalog)), catalog)
    return pd.DataFrame({"source": catalog.decode(item_ids[rows]), **table}).infer_objects()


def _as_table(best: Best, catalog: Catalog) -> tuple[NDArray[np.intp], dict[str, Any]]:
    item_ids, scores = best
    rows, places = cells = np.nonzero(item_ids != PADDING_ID)
    return rows, {
        "rank": places + 1,
        "item": catalog.decode(item_ids[cells]),
        "score": scores[cells],
    }
