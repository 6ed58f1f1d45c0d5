"""Short names for data and settings, by which a later process knows the same job again."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from kseqrec.data import EventLog


def digest_of(*parts: object) -> str:
    """Return a name for settings, layers, arrays and logs, which is the same in every process."""
    return hashlib.sha256(json.dumps(parts, default=_plain).encode()).hexdigest()[:16]


def identity_of(choices: Mapping[str, object]) -> dict[str, str]:
    """Return each choice that was made as text: a plain value itself, and others by a digest."""
    return {
        name: str(value) if isinstance(value, str | int | float) else digest_of(value)
        for name, value in choices.items()
        if value is not None
    }


def _plain(part: Any) -> object:
    if isinstance(part, EventLog):
        described = part.catalog.to_json(), part.catalog.vectors
        return part.item_ids, part.offsets, part.times, part.is_target, described
    if isinstance(part, np.ndarray):
        return hashlib.sha256(part.tobytes()).hexdigest()
    return {**part.get_config(), "name": None} if hasattr(part, "get_config") else repr(part)
