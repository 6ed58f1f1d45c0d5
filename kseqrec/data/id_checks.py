"""Ids that stand for many users or items rather than one. `counts` has each id's events."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from kseqrec.data.cells import BadCell

_MANY_TWINS = 3
_PLACEHOLDER = (
    r"(?i)[(<#]?(na|n/a|nan|null|none|nil|undefined|unknown|missing|not set|guest([ _-]?user)?"
    r"|anon(ymous)?([ _-]?user)?|\\n|-+|\?|-1(\.0)?|0{8}[-0]*)[)>]?"
)


def check_rounding(counts: pd.Series, role: str, first_row: Callable[[str], Any]) -> None:
    """Refuse ids that were taken for floats: cut to their first digits, or 7.0 beside 7."""
    for text in counts.index[counts.index.str.fullmatch(r"\d[.,]\d+E\+\d\d")][:1]:
        raise BadCell(
            first_row(text),
            role,
            f"{text!r} was rounded by a spreadsheet, which merges different {role}s. Export the "
            "column again, formatted as text.",
        )
    floats = counts.index[counts.index.str.endswith(".0")]
    twins = floats[floats.str.removesuffix(".0").isin(counts.index)] if len(floats) else floats
    if len(twins) >= _MANY_TWINS:
        raise BadCell(
            first_row(twins[0]),
            role,
            f"{len(twins):,} {role}s are spelled in two ways, such as {twins[0]!r} and "
            f"{twins[0].removesuffix('.0')!r}. Export the column again, as whole numbers or text.",
        )


def check_placeholders(counts: pd.Series, role: str, first_row: Callable[[str], Any]) -> list[str]:
    """Refuse a user such as "guest" with an outsized share. For such an item, return a note."""
    least = max(4, counts.sum() / 100)
    if counts.max() <= least:
        return []
    is_suspect = counts.index.str.fullmatch(_PLACEHOLDER)
    others = counts[~is_suspect]
    limit = max(least, 3 * others.mean() if len(others) else 0)
    outsized = counts[is_suspect & (counts > limit)]
    # Ids often count from 0, and from the most active down, so a real 0 can be well ahead.
    is_zero = (others.index == "0") & (role == "user") & (len(others) > 1)
    is_far_ahead = others > max(limit, 5 * others[~is_zero].max())
    outsized = pd.concat([outsized, others[is_zero & is_far_ahead]])
    if not len(outsized):
        return []
    names = list(outsized.index)
    problem = (
        f"The {role} {names[0]!r} holds {outsized.iloc[0]:,} of {counts.sum():,} events, and looks "
        f"like a placeholder for many {role}s. Leave those rows out with `drop_{role}s={names}`"
    )
    if role == "user":
        raise BadCell(
            first_row(names[0]),
            role,
            f"{problem}, or name a column that tells people or sessions apart with `user=`.",
        )
    return [f"{problem}, unless it is a real item."]
