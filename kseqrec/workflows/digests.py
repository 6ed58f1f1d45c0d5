"""Hashes of data and settings, by which a later process recognises the same job."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from kseqrec.data import EventLog
from kseqrec.layers import EventFeature


def digest_of(*parts: object) -> str:
    """Return a hash of settings, layers, arrays and logs, which is the same in every process."""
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
        names = (
            *(column.name for column in part.catalog.schema if not column.is_time),
            "visit_ids",
            "is_reload",
        )
        others = (part.histories.columns[name] for name in names if name in part.histories.columns)
        return part.item_ids, part.offsets, part.times, part.is_positive, described, *others
    if isinstance(part, np.ndarray):
        return hashlib.sha256(part.tobytes()).hexdigest()
    if isinstance(part, keras.Layer):
        # Layer names and shared-object ids differ between processes.
        config = re.sub(r'"(name|shared_object_id)": [^,}]*', "", json.dumps(part.get_config()))
        return config, [] if isinstance(part, EventFeature) else part.get_weights()
    return part.get_config() if hasattr(part, "get_config") else repr(part)
