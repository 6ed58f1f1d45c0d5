"""Checks of plain arguments, which may arrive as NumPy values."""

from typing import Any, Literal

import numpy as np

Seen = bool | Literal["last"]  # Whether to leave out a history's items: all, none, or the last.


def plain(value: Any) -> Any:
    """Return a value with Python numbers in place of NumPy's, also inside lists and dicts."""
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, list):
        return [plain(part) for part in value]
    is_scalar = isinstance(value, np.generic | np.ndarray) and value.ndim == 0
    return value.item() if is_scalar and value.dtype.kind in "biufU" else value


def switch(value: object, name: str) -> bool:
    """Return True or False. Text is refused, since "false" would count as true."""
    if (value := plain(value)) not in (0, 1, None):
        raise ValueError(f"`{name}=` must be True or False, not {value!r}.")
    return bool(value)


def seen_switch(value: object) -> Seen:
    """Return a value of `exclude_seen=`."""
    return "last" if plain(value) == "last" else switch(value, "exclude_seen")


def whole_number(value: Any, name: str, least: int) -> int:
    """Return a whole number of at least `least`."""
    number = plain(value)
    if not isinstance(number, int | float) or not number >= least or number % 1:
        raise ValueError(f"`{name}={number!r}` must be a whole number of at least {least}.")
    return int(number)
