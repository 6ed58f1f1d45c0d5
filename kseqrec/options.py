"""How a log is read. The command line makes its flags from these fields."""

import ast
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import PurePath
from typing import Any

from kseqrec.arguments import plain, switch, whole_number
from kseqrec.ids import is_collection, respelled

TIES = ("auto", "visit", "file", "reverse", "shuffle")


def _option(group: str, metavar: str, meaning: str, default: Any = None) -> Any:
    return field(default=default, metadata={"group": group, "metavar": metavar, "help": meaning})


@dataclass(frozen=True)
class ReadOptions:
    """The keyword arguments of `read_events`, which say how to read and filter a log.

    Columns with usual names are found automatically. A list of one may be given as a plain string.

    Args:
        user: The name of the user column.
        item: The name of the item column.
        time: The name of the time column.
        event: The name of the column of event types.
        order: A column of numbers that order a user's events where times are missing or equal.
        basket: The name of the column of basket ids. A user's events with one id are one visit.
        time_format: The format of ambiguous dates, such as "%d/%m/%Y".
        columns: The column names for a file without a header.
        encoding: The encoding of all text files, or of one, as in "items.csv=cp1252".
        item_columns: The column names for an items file without a header. A final "..." stands for
            the remaining columns.
        all_items: Whether the catalogue includes the items table's items that have no event yet.
        domain: The column with an item's shop or service, in either table.
        hierarchy: The columns of an item's categories, coarsest first, or one column of paths.
        text: Columns of the items table whose words the model reads, beside those of the name.
        item_vectors: A table of precomputed item vectors, such as text or image embeddings.
        predict: The event types to predict. Events of other types are only history.
        ties: What a user's events with equal times are. "visit" takes them as one visit, and so
            does "auto", unless that leaves almost nothing to predict. "file" and "reverse" say that
            the rows' order is real, and "shuffle" invents one, as some benchmarks do.
        seed: The random seed for shuffling ties.
        keep_types: The only event types to keep.
        where: Conditions that a row must meet, such as "rating >= 4".
        since: Keep only the events from this time on, such as "2024-06-01".
        until: Keep only the events before this time.
        drop_users: The users to drop, as ids or a file of ids.
        drop_items: The items to drop, as ids or a file of ids.
        drop_incomplete: Whether to drop rows that lack a user, an item or a plausible time.
        drop_duplicates: Whether to drop rows that repeat another's user, item, time and type.
        min_user_events: Drop the users with fewer events than this.
        min_item_events: Drop the items with fewer events than this.
        features: Extra columns for the model to read, such as a device or a price. One that only
            the items table has gives attributes: its labels, or its numbers' deciles.

    Examples:
        >>> ReadOptions(user="customer", predict="purchase").predict
        ['purchase']
    """

    user: str | None = _option("layout", "COL", "the user column, if its name is not a usual one")
    item: str | None = _option("layout", "COL", "the item column, likewise")
    time: str | None = _option("layout", "COL", "the time column, likewise")
    event: str | None = _option("layout", "COL", "the column of event types, likewise")
    order: str | None = _option(
        "layout", "COL", "numbers that order a user's events where times are missing or equal"
    )
    time_format: str | None = _option(
        "layout", "FORMAT", "for dates that could be read in two ways, such as '%d/%m/%Y'"
    )
    columns: Sequence[str] | None = _option(
        "layout", "COL,...", "names for a file without a header: user,item,rating,timestamp"
    )
    encoding: str = _option(
        "layout", "NAME", "of text files, such as cp1252; or of one: items.csv=cp1252", "utf-8"
    )

    item_columns: Sequence[str] | None = _option(
        "items",
        "COL,...",
        "names for an items file without a header; a last ... stands for the rest",
    )
    all_items: bool = _option(
        "items", "", "also recommend its items that have no event yet; default with --from", False
    )
    domain: str | None = _option("items", "COL", "an item's shop or service, in either table")
    hierarchy: Sequence[str] | None = _option(
        "items", "COL,...", "an item's categories, coarsest first, or one column of whole paths"
    )
    item_vectors: Any = _option(
        "vectors", "FILE", "a table of ready-made vectors, such as those of texts or images"
    )

    predict: Sequence[str] | None = _option(
        "events", "TYPE,...", "the event types to predict; the others stay in the history"
    )
    ties: str = _option(
        "events",
        "|".join(TIES),
        "a user's events of one time are a visit, unless file or reverse gives their real order",
        "auto",
    )
    seed: int = _option("events", "N", "fixes all that is random", 0)

    keep_types: Sequence[str] | None = _option("filters", "TYPE,...", "keep only these event types")
    since: Any = _option("filters", "DATE", "keep events from this time on: 2024-06-01")
    until: Any = _option("filters", "DATE", "keep events before this time")
    drop_users: Any = _option("filters", "IDS", "leave out these users: ID,... or a file")
    drop_items: Any = _option("filters", "IDS", "leave out these items, likewise")
    drop_incomplete: bool = _option(
        "filters", "", "leave out rows that lack a user, an item or a plausible time", False
    )
    drop_duplicates: bool = _option(
        "filters", "", "leave out rows that repeat another's user, item, time and type", False
    )
    min_user_events: int = _option("filters", "N", "leave out users with fewer events", 1)
    min_item_events: int = _option("filters", "N", "leave out items with fewer events", 1)

    where: Sequence[str] | None = _option(
        "filters", "CONDITION", "keep only the rows that meet it, such as 'rating >= 4'"
    )
    features: Sequence[str] | None = _option(
        "layout", "COL,...", "further columns for the model to read, such as a device or a price"
    )
    basket: str | None = _option("layout", "COL", "ids that join a user's events into one visit")
    text: Sequence[str] | None = _option("items", "COL,...", "text to read beside a name or title")

    def __post_init__(self) -> None:
        for option in fields(self):
            value, metavar = plain(getattr(self, option.name)), option.metadata["metavar"]
            if value is not None and (metavar.endswith("...") or metavar == "CONDITION"):
                values = value if is_collection(value) else [value]
                value = [
                    text for one in values if (text := respelled(str(one))) or metavar[:3] == "COL"
                ]
            elif metavar == "N":
                value = whole_number(value, option.name, 0)
            elif not metavar:
                value = switch(value, option.name)
            object.__setattr__(self, option.name, value)
        if self.ties not in TIES:
            raise ValueError(f"`ties={self.ties!r}` is unknown; use one of {', '.join(TIES)}.")
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"`seed={self.seed}` must be from 0 to {2**32 - 1}.")
        for _, name in self._encodings():
            try:
                "a".encode(name)
            except LookupError:
                raise ValueError(
                    f"`encoding={name!r}` is unknown; try utf-8, utf-16, cp1252 or latin-1."
                ) from None

    def encoding_of(self, file: str) -> str:
        """Return the encoding that is named for this file, or else the one for all files."""
        path, encodings = PurePath(file), self._encodings()
        own = [name for key, name in encodings if key and (key == path.name or path.match(key))]
        return [*own, *(name for key, name in encodings if not key), "utf-8"][0]

    def _encodings(self) -> list[tuple[str, str]]:
        parts = (part.rpartition("=") for part in self.encoding.split(","))
        return [(file.strip(), name.strip()) for file, _, name in parts]

    @property
    def finds_visits(self) -> bool:
        """Whether events with one basket id, or with equal times, are one visit."""
        return self.ties in ("auto", "visit")

    @property
    def taxonomy(self) -> list[tuple[str, str]]:
        """The (option, column) pairs for the columns that `domain` and `hierarchy` name."""
        levels = [("hierarchy", name) for name in self.hierarchy or ()]
        return levels if self.domain is None else [("domain", self.domain), *levels]

    @classmethod
    def names(cls, *groups: str) -> list[str]:
        """Return the names of the options in these groups, such as "layout" or "filters"."""
        return [option.name for option in fields(cls) if option.metadata["group"] in groups]

    def chosen(self, *groups: str) -> dict[str, Any]:
        """Return the options in these groups that differ from their defaults, ready for JSON."""
        own, defaults = vars(self), vars(ReadOptions())
        values = {name: own[name] for name in self.names(*groups) if own[name] != defaults[name]}
        return {n: v if isinstance(v, int | float | list) else str(v) for n, v in values.items()}


def as_flags(message: str) -> str:
    """Rewrite the keyword arguments that a message names as the command line spells them.

    >>> print(as_flags("Try `time=`, `drop_users=['NA', 'a b']` or `refit=False`."))
    Try --time, --drop-users 'NA,a b' or --no-refit.
    """

    def as_flag(argument: re.Match[str]) -> str:
        name = argument[1].replace("_", "-")
        try:
            value = ast.literal_eval(argument[2] or "True")
        except (ValueError, SyntaxError):  # Users' own text can look like an argument.
            return argument[0]
        if name == "exclude-seen" and value is False:
            return "--include-seen"
        if isinstance(value, bool):
            return f"--{name}" if value else f"--no-{name}"
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        return f"--{name}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"

    return re.sub(r"`(\w+)=([^`]*)`", as_flag, message)
