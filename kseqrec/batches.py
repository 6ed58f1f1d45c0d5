"""The batch format that the data pipeline writes and the layers read.

A batch is a dictionary of int32 arrays. Three have the shape (rows, max_length):

- `item_ids`: several histories end to end, oldest event first, then padding. A history's last
  event is only a target, and is not among these.
- `segment_ids`: which of the row's histories a position belongs to, from 1; 0 is padding.
- `target_ids`: the item that came next; 0 at padding.

`user_ids` is (rows, segments): a number from 1 for the user of each of a row's histories, and 0
where the row has no more. It is as wide as the data set's fullest row needs.

One more entry carries the catalogue's fingerprint in its name. A name is known when a step is
traced, so a model can refuse another catalogue's indices at no cost to the step.
"""

from collections.abc import Mapping
from typing import Any

from kseqrec.catalog import Catalog

MAX_LENGTH = 50
BATCH_POSITIONS = 1600  # By default. A larger step falls out of a processor's caches.
ENTRIES = ("item_ids", "segment_ids", "target_ids", "user_ids")

_TAG_PREFIX = "catalog_"


def catalog_tag(catalog: Catalog) -> str:
    """Return the name of the entry that says which catalogue indexed a batch."""
    return _TAG_PREFIX + catalog.fingerprint


def check_batch(
    batch: Mapping[str, Any], catalog: Catalog, max_length: int, may_be_packed: bool
) -> None:
    """Refuse a batch that `to_dataset` made for another catalogue, row width or kind of encoder."""
    tag = next((name for name in batch if name.startswith(_TAG_PREFIX)), None)
    if tag is None:
        return
    if tag != catalog_tag(catalog):
        raise ValueError(
            "This data was indexed by another catalogue than the model's, so its items would be "
            "misread. Use `log.with_catalog(model.catalog).to_dataset()`."
        )
    if (width := batch["item_ids"].shape[1]) != max_length:
        raise ValueError(
            f"The model reads histories of {max_length} events but the data has rows of {width}. "
            f"Use `to_dataset(max_length={max_length})`."
        )
    if not may_be_packed and batch["user_ids"].shape[1] > 1:
        raise ValueError(
            "The model's encoder takes no `segment_ids`, so it would run the histories of a "
            "packed row together. Use `to_dataset(packed=False)`."
        )


def check_shares(dataset: Any, num_replicas: int) -> None:
    """Refuse batches that cannot be dealt evenly to the replicas."""
    specs = getattr(dataset, "element_spec", None)
    shape = getattr(specs.get("item_ids"), "shape", None) if isinstance(specs, Mapping) else None
    if shape and (spare := (rows := shape[0] or 0) % num_replicas):
        raise ValueError(
            f"Batches of {rows} rows do not divide among {num_replicas} replicas. Use "
            f"`batch_size={rows - spare + num_replicas}`."
        )
