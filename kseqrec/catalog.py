"""The catalogue: the user's item ids, their indices, attributes, domains and categories."""

import copy
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kseqrec import limits
from kseqrec.ids import as_id, elements, is_collection, loosely, respelled
from kseqrec.schema import Column, Schema, merged

PADDING_ID = 0
MASK_ID = 1
FIRST_ITEM_ID = 2
NO_DOMAIN = "(no domain)"

Indices = NDArray[np.int32]
CategoryPath = tuple[str, ...]


class Catalog:
    """Map item ids, always text, to the indices that layers work on.

    Index 0 is padding and 1 the mask token. Items follow in sorted order, so the same ids
    always get the same indices, and an index says nothing about when an item was first seen.

    Args:
        items: The item ids.
        attributes: Each item's attributes. An item may have any number, or be left out.
        names: What people call the items, for display.
        domains: Each item's shop or service. Items that are left out share "(no domain)".
        categories: Each item's categories, coarsest first. Paths may differ in depth, and None
            marks a missing level.
        schema: The extra columns of an event, such as its device, with their labels.
        has_visits: Whether a model reads a history visit by visit, rather than event by event.
            `read_events` sets it if at least 2% of events join another in a visit.
        texts: Further text about the items, whose words count as those of their names do.

    Attributes:
        vectors: The vectors from `with_vectors`, of shape (num_tokens, dim), with zeros for an item
            that has none. A model keeps them among its weights, so a loaded model's catalogue has
            None.

    Examples:
        >>> catalog = Catalog(["tea", "jam"], {"tea": ["drink", "hot"]})
        >>> catalog.encode(["tea", "unknown", "jam"]).tolist()
        [3, 0, 2]
        >>> catalog.attributes_of("tea")
        ['drink', 'hot']
        >>> paths = {"tea": ["drinks", "sale"], "jam": ["spreads", "sale"]}
        >>> Catalog(["tea", "jam"], categories=paths).levels[1]
        (('drinks', 'sale'), ('spreads', 'sale'))
    """

    vectors: NDArray[np.float32] | None = None

    def __init__(
        self,
        items: Iterable[object],
        attributes: Mapping[Any, Iterable[object]] | None = None,
        names: Mapping[Any, str] | None = None,
        domains: Mapping[Any, object] | None = None,
        categories: Mapping[Any, Sequence[object]] | None = None,
        schema: Iterable[Column] = (),
        has_visits: bool = False,
        texts: Mapping[Any, str] | None = None,
    ) -> None:
        if not (distinct := set(_texts(items, "`items`"))):
            raise ValueError("A catalogue needs at least one item.")
        limits.ITEMS.check(len(distinct), "The catalogue")
        self.items: tuple[str, ...] = tuple(sorted(distinct))
        longest = max(self.items, key=len)
        limits.ID_LENGTH.check(len(longest), f"The item id that starts with {longest[:40]!r}")
        self._indices = {item: index for index, item in enumerate(self.items, FIRST_ITEM_ID)}
        # An id that was stored as "7.0", as in a model of format 1, also matches 7.
        for item in [item for item in self.items if respelled(item) != item]:
            self._indices.setdefault(respelled(item), self._indices[item])
        self._attributes = {
            item: sorted(set(_texts(values if is_collection(values) else [values], "Attributes")))
            for item, values in self._known(attributes).items()
        }
        if self._attributes:
            richest = max(self._attributes, key=lambda item: len(self._attributes[item]))
            limits.ATTRIBUTES.check(len(self._attributes[richest]), f"The item {richest!r}")
        self.schema = tuple(Column(**one) if isinstance(one, dict) else one for one in schema)
        self.has_visits = has_visits
        self._names: dict[str, str] = self._known(names)
        self._texts: dict[str, str] = self._known(texts)
        self.attributes: tuple[str, ...] = tuple(sorted(set().union(*self._attributes.values())))
        given = self._known(domains)
        self._domains = {item: _text(given.get(item, NO_DOMAIN)) for item in self.items if given}
        self.domains: tuple[str, ...] = tuple(sorted(set(self._domains.values())))
        limits.DOMAINS.check(len(self.domains), "The catalogue")
        self._categories = {item: _as_path(path) for item, path in self._known(categories).items()}

    def __len__(self) -> int:
        return len(self.items)

    def __contains__(self, item: object) -> bool:
        return self._index(item) != PADDING_ID

    def __repr__(self) -> str:
        counts = {"domains": len(self.domains), "categories": sum(map(len, self.levels))}
        extras = "".join(f", {count:,} {name}" for name, count in counts.items() if count)
        return f"Catalog({len(self):,} items, {len(self.attributes):,} attributes{extras})"

    @property
    def num_tokens(self) -> int:
        """The number of indices: one for each item, plus padding and the mask token."""
        return FIRST_ITEM_ID + len(self)

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for catalogues that give every item and label the same index."""
        columns = (vars(column) for column in self.schema if not column.is_time)
        content = json.dumps([*self.items, *columns, *[True] * self.has_visits])
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    def column(self, name: str) -> Column:
        """Return the column of the schema that has this name or heading."""
        names = (name, Column.named_after(name, None).name)
        for column in (column for column in self.schema if column.name in names):
            return column
        raise ValueError(f"The events have no column {name!r}. Read them with `features={name!r}`.")

    def with_schema(self, schema: Schema, has_visits: bool) -> Self:
        """Return the same catalogue for events with these extra columns, in visits or not."""
        if (schema, has_visits) == (self.schema, self.has_visits):
            return self
        catalog = copy.copy(self)
        catalog.schema, catalog.has_visits = schema, has_visits
        vars(catalog).pop("fingerprint", None)
        return catalog

    def encode(self, items: Iterable[object]) -> Indices:
        """Return each item's index; an unknown item gets the padding index."""
        listed = items if isinstance(items, list | tuple) else elements(items, "`items`")
        return np.array([*map(self._index, listed)], np.int32)

    def decode(self, indices: NDArray[np.integer]) -> NDArray[np.object_]:
        """Return the id at each index; a reserved index gives ""."""
        return self._ids.take(indices)

    def translate(self, indices: Indices, source: "Catalog") -> Indices:
        """Turn another catalogue's indices into this one's, by id."""
        return self.indices_of(source)[indices]

    def indices_of(self, source: "Catalog") -> Indices:
        """Return this catalogue's index for each of another's; padding for what it lacks."""
        if source.items is self.items:
            return np.pad(
                np.arange(FIRST_ITEM_ID, self.num_tokens, dtype=np.int32), (FIRST_ITEM_ID, 0)
            )
        return np.pad(self.encode(source.items), (FIRST_ITEM_ID, 0))

    @cached_property
    def loose_spellings(self) -> dict[str, str]:
        """A mapping from each id without letter case and leading zeros to the id itself."""
        return {loosely(item): item for item in self.items}

    def name_of(self, item: str) -> str:
        """Return an item's name, or its id if it has none."""
        return self._names.get(self._id_of(item), item)

    def text_of(self, item: str) -> str:
        """Return an item's name and any further text; "" if it has neither."""
        parts = (own.get(self._id_of(item), "") for own in (self._names, self._texts))
        return " ".join(map(str, parts)).strip()

    def attributes_of(self, item: str) -> list[str]:
        """Return the names of an item's attributes."""
        return list(self._attributes.get(self._id_of(item), []))

    @cached_property
    def attribute_lists(self) -> tuple[Indices, Indices]:
        """All items' attribute indices (from 1), concatenated, and their count for each index."""
        numbers = {name: number for number, name in enumerate(self.attributes, 1)}
        lists = [self._attributes.get(item, ()) for item in self.items]
        ids = np.array([numbers[name] for names in lists for name in names], np.int32)
        return ids, np.pad(np.array([*map(len, lists)], np.int32), (FIRST_ITEM_ID, 0))

    def label_matrix(self) -> Any:
        """Return a sparse 0/1 matrix of each index's attributes and categories."""
        from scipy import sparse  # Slow to load.

        (ids, lengths), (rows, levels) = self.attribute_lists, np.nonzero(self.category_ids)
        ids = np.append(ids, self.category_ids[rows, levels] + len(self.attributes))
        rows = np.append(np.repeat(np.arange(self.num_tokens), lengths), rows)
        shape = (self.num_tokens, ids.max(initial=0) + 1)
        return sparse.csr_array((np.ones(len(ids)), (rows, ids)), shape)

    def domain_of(self, item: str) -> str:
        """Return an item's domain."""
        return self._domains.get(self._id_of(item), NO_DOMAIN)

    def items_in(self, domain: object) -> list[str]:
        """Return the ids of one domain's items."""
        self.require_domains()
        if (name := _text(domain)) not in self.domains:
            raise ValueError(f"There is no domain {name!r}. The domains are {list(self.domains)}.")
        return list(self._ids[self.domain_ids == 1 + self.domains.index(name)])

    def require_domains(self) -> None:
        """Raise an error if the catalogue has no domains."""
        if not self.domains:
            raise ValueError(
                "The catalogue has no domains. Name their column with `domain=` when you read "
                "the log that the model is trained on."
            )

    @cached_property
    def domain_ids(self) -> Indices:
        """Each index's position in `domains`, from 1, or 0 for a reserved index: (num_tokens,)."""
        numbers = {name: number for number, name in enumerate(self.domains, 1)}
        ids = [numbers.get(self._domains.get(item, ""), 0) for item in self.items]
        return np.pad(np.array(ids, np.int32), (FIRST_ITEM_ID, 0))

    def path_of(self, item: str) -> CategoryPath:
        """Return an item's domain, if there are any, then its categories; "" at a missing level."""
        return self._paths.get(self._id_of(item), ())

    @cached_property
    def levels(self) -> tuple[tuple[CategoryPath, ...], ...]:
        """The categories of each level above the items. Domains are the first level.

        A category is the whole path down to it, so one name under two parents is two categories.
        """
        paths = set(self._paths.values())
        levels = (
            {path[:depth] for path in paths if any(path[depth - 1 : depth])}
            for depth in range(1, 1 + max(map(len, paths)))
        )
        return tuple(tuple(sorted(level)) for level in levels if level)

    @cached_property
    def category_ids(self) -> Indices:
        """Each index's categories (num_tokens, levels), numbered from 1 across levels, or 0."""
        table = np.zeros((self.num_tokens, len(self.levels)), np.int32)
        for column, level in enumerate(self.levels):
            first, depth = 1 + sum(map(len, self.levels[:column])), len(level[0])
            numbers = {category: number for number, category in enumerate(level, first)}
            table[FIRST_ITEM_ID:, column] = [
                numbers.get(path[:depth], 0) for path in self._paths.values()
            ]
        return table

    def items_under(self, category: str | Sequence[str]) -> list[str]:
        """Return the items of a category: by its path from the top, or by its name at any level."""
        key = tuple(map(_text, category if is_collection(category) else [category]))
        if key not in self.category_members:
            examples = [list(path) for level in self.levels for path in level[:1]]
            raise ValueError(
                f"There is no category {list(key)}. Give a name, or a path such as {examples[-1]}."
                if examples
                else "The catalogue has no categories. Name their columns with `hierarchy=`."
            )
        return list(self._ids[self.category_members[key]])

    @cached_property
    def category_members(self) -> dict[CategoryPath, Indices]:
        """The item indices for each category that `items_under` accepts, with or without domain."""
        by_path: dict[CategoryPath, list[int]] = defaultdict(list)
        members: dict[CategoryPath, list[int]] = defaultdict(list)
        for index, path in enumerate(self._paths.values(), FIRST_ITEM_ID):
            by_path[tuple(filter(None, path))].append(index)
        for path, indices in by_path.items():
            ends = range(1, len(path) + 1)
            keys = {path[start:end] for end in ends for start in (0, bool(self.domains), end - 1)}
            for key in keys - {()}:
                members[key] += indices
        return {key: np.array(members[key], np.int32) for key in sorted(members)}

    def completed_by(self, earlier: "Catalog") -> Self:
        """Return this catalogue, with missing item details filled in from an earlier one."""
        own, parts = self._arguments(), earlier._arguments()
        for part in parts.keys() - {"items", "schema", "has_visits"}:
            said = {item: v for item, v in own.get(part, {}).items() if v and v != NO_DOMAIN}
            own[part] = {**parts[part], **said}
        own["schema"] = merged(earlier.schema, self.schema)
        own["has_visits"] = earlier.has_visits or self.has_visits
        return self._with_own_vectors(type(self)(**own))

    def select(self, items: Iterable[object]) -> Self:
        """Return the catalogue of some of the items, with all that is known about them."""
        return self._with_own_vectors(type(self)(**{**self._arguments(), "items": items}))

    def with_vectors(self, items: Iterable[object], vectors: ArrayLike) -> Self:
        """Return the catalogue with a precomputed vector, such as a text embedding, per item."""
        item_ids, given = self.encode(items), np.asarray(vectors, np.float32)
        if given.ndim != 2 or len(given) != len(item_ids) or not np.isfinite(given).all():
            raise ValueError(f"Give one row of finite numbers for each of {len(item_ids)} items.")
        catalog = copy.copy(self)
        catalog.vectors = np.zeros((self.num_tokens, given.shape[1]), np.float32)
        catalog.vectors[item_ids[item_ids != PADDING_ID]] = given[item_ids != PADDING_ID]
        return catalog

    def to_json(self) -> str:
        """Return the catalogue as a JSON string, as it is stored in a model's config."""
        return json.dumps(self._arguments())

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Rebuild a catalogue from the string that `to_json` returned."""
        return cls(**json.loads(text))

    def _with_own_vectors(self, other: Self) -> Self:
        if self.vectors is not None:
            other.vectors = self.vectors[self.indices_of(other)]
        return other

    def _arguments(self) -> dict[str, Any]:
        parts = ("attributes", "names", "domains", "categories")
        optional = {"schema": [*map(vars, self.schema)], "has_visits": self.has_visits}
        optional["texts"] = self._texts
        return {
            "items": self.items,
            **{part: getattr(self, f"_{part}") for part in parts},
            **{name: value for name, value in optional.items() if value},
        }

    def _known(self, by_item: Mapping[Any, Any] | None) -> dict[str, Any]:
        pairs = () if by_item is None else by_item.items()
        known = ((self._id_of(item), value) for item, value in pairs if not _is_gap(value))
        return {item: value for item, value in known if item}

    def _index(self, item: object) -> int:
        if isinstance(item, str):
            return self._indices.get(item) or self._indices.get(respelled(item), PADDING_ID)
        return self._indices.get(as_id(item) or "", PADDING_ID)

    def _id_of(self, item: object) -> str:
        """Return the catalogue's own spelling of an id, or "" for an unknown one."""
        return self.items[index - FIRST_ITEM_ID] if (index := self._index(item)) else ""

    @cached_property
    def _ids(self) -> NDArray[np.object_]:
        return np.array([""] * FIRST_ITEM_ID + list(self.items), object)

    @cached_property
    def _paths(self) -> dict[str, CategoryPath]:
        paths = {item: self._categories.get(item, ()) for item in self.items}
        if not self.domains:
            return paths
        # A tree's top level is often the domain over again.
        tops = {(path[0], self._domains[item]) for item, path in paths.items() if path}
        repeats = all(top.casefold() in ("", domain.casefold()) for top, domain in tops)
        return {item: (self._domains[item], *path[repeats:]) for item, path in paths.items()}


def _text(value: object) -> str:
    """Return a value as an id. Text is unchanged, so a stored catalogue keeps its ids and order."""
    return str(value) if isinstance(value, str) else as_id(value) or ""


def _texts(values: Iterable[object], argument: str) -> Iterator[str]:
    return filter(None, map(_text, elements(values, argument)))


def _is_gap(value: object) -> bool:
    """Return whether a value is None, or NumPy's or pandas' missing value."""
    return not isinstance(value, Iterable) and str(value) in ("None", "nan", "<NA>")


def _as_path(categories: Sequence[object]) -> CategoryPath:
    given = categories if is_collection(categories) else [categories]
    path = ["" if _is_gap(name) else _text(name) for name in given]
    while path and not path[-1]:
        path.pop()
    limits.LEVELS.check(len(path), f"The category path that starts with {path[:3]}")
    return tuple(path)
