"""The catalogue: the user's item ids, their indices and their attributes."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

PADDING_ID = 0
MASK_ID = 1
FIRST_ITEM_ID = 2

Indices = NDArray[np.int32]


class Catalog:
    """Map item ids, always text, to the indices that layers work on.

    Index 0 is padding and 1 the mask token. Items follow in sorted order, so the same ids
    always get the same indices, and an index says nothing about when an item was first seen.

    Args:
        items: The item ids.
        attributes: Each item's attributes. An item may have any number, or be left out.
        names: What people call the items, for display.

    Example:
        >>> catalog = Catalog(["tea", "jam"], {"tea": ["drink", "hot"]})
        >>> catalog.encode(["tea", "unknown", "jam"]).tolist()
        [3, 0, 2]
        >>> catalog.attributes_of("tea")
        ['drink', 'hot']
    """

    def __init__(
        self,
        items: Iterable[object],
        attributes: Mapping[Any, Iterable[object]] | None = None,
        names: Mapping[Any, str] | None = None,
    ) -> None:
        self.items: tuple[str, ...] = tuple(sorted(set(map(str, items))))
        if not self.items:
            raise ValueError("A catalogue needs at least one item.")
        self._indices = {item: index for index, item in enumerate(self.items, FIRST_ITEM_ID)}
        self._attributes = {
            str(item): sorted(set(map(str, values)))
            for item, values in (attributes or {}).items()
            if str(item) in self._indices
        }
        self._names = {str(item): name for item, name in (names or {}).items()}
        self.attributes: tuple[str, ...] = tuple(sorted(set().union(*self._attributes.values())))

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        return f"Catalog({len(self):,} items, {len(self.attributes):,} attributes)"

    @property
    def num_tokens(self) -> int:
        """How many indices there are: the items and the reserved ones."""
        return FIRST_ITEM_ID + len(self)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two catalogues when they give every item the same index."""
        return hashlib.sha256(json.dumps(self.items).encode()).hexdigest()[:16]

    def encode(self, items: Iterable[object]) -> Indices:
        """Return each item's index; an unknown item gets the padding index."""
        return np.array([self._indices.get(str(item), PADDING_ID) for item in items], np.int32)

    def decode(self, indices: Indices) -> NDArray[np.object_]:
        """Return the id at each index; a reserved index gives ""."""
        return self._ids[indices]

    def translate(self, indices: Indices, source: "Catalog") -> Indices:
        """Turn another catalogue's indices into this one's, by id."""
        return np.pad(self.encode(source.items), (FIRST_ITEM_ID, 0))[indices]

    def name_of(self, item: str) -> str:
        """Return an item's name, or its id if it has none."""
        return self._names.get(item, item)

    def attributes_of(self, item: str) -> list[str]:
        """Return the names of an item's attributes."""
        return list(self._attributes.get(item, []))

    @cached_property
    def attribute_ids(self) -> Indices:
        """(num_tokens, most attributes of any item): indices from 1, then 0 as padding."""
        numbers = {name: number for number, name in enumerate(self.attributes, 1)}
        width = max(map(len, self._attributes.values()), default=0)
        table = np.zeros((self.num_tokens, width), np.int32)
        for item, names in self._attributes.items():
            table[self._indices[item], : len(names)] = [numbers[name] for name in names]
        return table

    def to_json(self) -> str:
        """Return the catalogue as one string, which is how it travels in a model's config."""
        return json.dumps(
            {"items": self.items, "attributes": self._attributes, "names": self._names}
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Rebuild what `to_json` wrote."""
        return cls(**json.loads(text))

    @cached_property
    def _ids(self) -> NDArray[np.object_]:
        return np.array([""] * FIRST_ITEM_ID + list(self.items), object)
