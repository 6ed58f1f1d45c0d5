"""The batch format that the data pipeline writes and the layers read.

A batch is a dictionary of arrays. These have the shape (rows, max_length):

- `item_ids`: several histories end to end, oldest event first, then padding. A history's last
  event is only a target, and is not among these.
- `segment_ids`: which of the row's histories a position belongs to, from 1; 0 is padding.
- `target_ids`: the item that came next; 0 at padding, and where that event is not to be predicted.
- `target_times`: for a log with dates, the time of the target event, in microseconds.
- One entry for each column of the catalogue's schema, with the values of the `item_ids`' events.
- `request_time`: if one of those is `time`, the target event's time in the same form.

If the catalogue `has_visits`, packed rows are as wide as `max_length` visits are on average. An
event that is not the last of its visit has `VISIT_GOES_ON` added to its segment id, so that visits
reach every layer that segments do. A `Backbone` then gives each target the state after the visit
before its own.

`user_ids` is (rows, segments): a number from 1 for the user of each of a row's histories, and 0
where the row has no more. `catalog_id` is (rows,), and says which catalogue indexed the batch.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kseqrec.catalog import Catalog

MAX_LENGTH = 50
BATCH_POSITIONS = 1600  # Default positions per batch. More would not fit the CPU's caches.
ENTRIES = ("item_ids", "segment_ids", "target_ids", "user_ids")
VISIT_GOES_ON = 2**16


def max_segments(max_length: int) -> int:
    """Return how many histories a row may hold. It bounds the size of per-history tensors."""
    return (max_length + 2) // 3


def catalog_id(catalog: Catalog) -> int:
    """Return the `catalog_id` entry of batches that were made for this catalogue."""
    return int(catalog.fingerprint[:7], 16)


def check_catalog(batch: object, catalog: Catalog) -> None:
    """Refuse a batch of values that `to_dataset` made for another catalogue."""
    if not (isinstance(batch, Mapping) and "catalog_id" in batch):
        return
    if not np.isin(batch["catalog_id"], (0, catalog_id(catalog))).all():  # 0 is a row of padding.
        raise ValueError(
            "This data was indexed by another catalogue than the model's, so its items would be "
            "misread. Use `log.with_catalog(model.catalog).to_dataset()`."
        )


def check_visits(batch: object, max_length: int) -> None:
    """Refuse a batch of values whose rows hold more visits than the model reads."""
    if isinstance(batch, Mapping) and {"catalog_id", "segment_ids"} <= batch.keys():
        segment_ids = np.asarray(batch["segment_ids"])
        if np.sum((segment_ids > 0) & (segment_ids < VISIT_GOES_ON), axis=1).max() > max_length:
            raise ValueError(
                f"The model reads histories of {max_length} visits but the data has longer ones. "
                f"Use `to_dataset(max_length={max_length})`."
            )


def check_shapes(batch: Mapping[str, Any], max_length: int | None, may_be_packed: bool) -> None:
    """Refuse a batch that `to_dataset` made for another row width or kind of encoder."""
    if "catalog_id" not in batch:
        return
    if max_length not in (None, width := batch["item_ids"].shape[1]):
        raise ValueError(
            f"The model reads histories of {max_length} events but the data has rows of {width}. "
            f"Use `to_dataset(max_length={max_length})`. If the log has visits and the backbone "
            "is your own, add `packed=False`."
        )
    if not may_be_packed and batch["user_ids"].shape[1] > 1:
        raise ValueError(
            "The model's encoder takes no `segment_ids`, so it would run the histories of a "
            "packed row together. Use `to_dataset(packed=False)`."
        )


def check_shares(dataset: Any, num_replicas: int) -> None:
    """Refuse batches that cannot be split evenly among the replicas."""
    specs = getattr(dataset, "element_spec", None)
    shape = getattr(specs.get("item_ids"), "shape", None) if isinstance(specs, Mapping) else None
    if shape and (spare := (rows := shape[0] or 0) % num_replicas):
        raise ValueError(
            f"Batches of {rows} rows do not divide among {num_replicas} replicas. Use "
            f"`batch_size={rows - spare + num_replicas}`."
        )
