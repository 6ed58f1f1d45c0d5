"""A request's fields, its limits, and the graph that turns its text into indices.

Every input is a vector with one value for each row, and every output has the rows first. The
server's REST interface rejects rows of unequal length and its batcher cannot merge a scalar, so a
list travels as one string.
"""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from kseqrec.catalog import FIRST_ITEM_ID, PADDING_ID, Catalog, Indices
from kseqrec.histories import Histories
from kseqrec.ids import WHOLE_NUMBER
from kseqrec.layers.lists import ItemLists, spans_of
from kseqrec.ragged import offsets_of
from kseqrec.schema import EPOCH, NUMBER, TIME, Column

SEPARATOR, VISIT_END = "\t", "\n"
# These bound memory: scores grow as rows times items, and a reply as rows times the largest k.
MAX_ROWS = 256
MAX_K = 10_000
MAX_FIELD_BYTES = 2**22

_TYPES = {"k": tf.int32, "exclude_seen": tf.bool}


def spec_of(field: str) -> tf.TensorSpec:
    """Return a field's type and shape."""
    return tf.TensorSpec((None,), _TYPES.get(field, tf.string), name=field)


def within_limits(fields: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """Return the fields, once they are known to be within the limits."""
    sizes = tf.stack([tf.size(values) for values in fields.values()])
    checks = [
        require(sizes == sizes[0], f"Each of {', '.join(fields)} needs one value for each row."),
        require(sizes <= MAX_ROWS, f"A request holds at most {MAX_ROWS} rows. Send several."),
    ]
    for name, values in fields.items():
        if name == "k":
            checks.append(require(values <= MAX_K, f"k must be at most {MAX_K}."))
        elif values.dtype == tf.string:
            problem = f"A row's {name} holds at most {MAX_FIELD_BYTES} bytes. Send fewer ids."
            checks.append(require(tf.strings.length(values) <= MAX_FIELD_BYTES, problem))
    with tf.control_dependencies(checks):
        return {name: tf.identity(values) for name, values in fields.items()}


def require(conditions: tf.Tensor, problem: str) -> tf.Operation:
    """Fail the request with this message, unless all conditions hold."""
    return tf.raw_ops.Assert(condition=tf.reduce_all(conditions), data=[problem])


class Ids:
    """Turns a user's ids into indices and back."""

    def __init__(self, catalog: Catalog) -> None:
        for item in catalog.items:
            if SEPARATOR in item or not item or (catalog.has_visits and VISIT_END in item):
                raise ValueError(
                    f"A request cannot hold the id {item!r}, since tabs separate ids and line "
                    "breaks end visits. Rename the item."
                )
        self._has_visits = catalog.has_visits
        self.table = _table(list(catalog.items), FIRST_ITEM_ID, PADDING_ID)
        texts = catalog.decode(np.arange(catalog.num_tokens)).tolist()
        self._texts = tf.Variable(texts, trainable=False, name="ids")

    def encode(self, ids: tf.Tensor) -> tf.Tensor:
        """Return the indices; padding for an unknown id. As everywhere, " 7.0" is the id 7."""
        respelled = tf.strings.regex_replace(tf.strings.strip(ids), WHOLE_NUMBER, r"\1")
        exact = self.table.lookup(ids)
        return tf.where(exact != PADDING_ID, exact, self.table.lookup(respelled))

    def decode(self, item_ids: tf.Tensor) -> tf.Tensor:
        """Return the ids; "" for padding."""
        return tf.gather(self._texts, item_ids)

    def histories(
        self, joined: tf.Tensor, columns: Mapping[str, tf.Tensor] | None = None
    ) -> tuple[Histories, tf.Tensor]:
        """Return each row's events of known items, and how many unknown ids it had.

        For a model that reads visits, each line of a row with a line break is one visit.
        """
        rows, tokens = _tokens(_by_event(joined) if self._has_visits else joined)
        columns = {"item_ids": self.encode(tokens), **(columns or {})}
        if self._has_visits:
            is_plain = tf.strings.regex_full_match(joined, "[^\n]*")
            opens_visit = tf.gather(is_plain, rows) | (tf.strings.substr(tokens, 0, 1) == VISIT_END)
            columns["visit_ids"] = tf.cumsum(tf.cast(opens_visit, tf.int32))
        is_known = columns["item_ids"] != PADDING_ID
        known = Histories(columns, None).take(
            tf.where(is_known)[:, 0], _count(is_known, rows, joined)
        )
        return known, _count(~is_known & (tf.strings.strip(tokens) != ""), rows, joined)

    def split(self, joined: tf.Tensor) -> ItemLists:
        """Return each row's known items."""
        rows, tokens = _tokens(joined)
        is_known = (item_ids := self.encode(tokens)) != PADDING_ID
        return ItemLists(_keep(item_ids, is_known), _count(is_known, rows, joined))

    def split_limits(self, joined: tf.Tensor) -> ItemLists:
        """Return lists for `top_k`'s `allowed`: only an empty string sets no limit."""
        rows, tokens = _tokens(joined)
        is_limited = tf.gather(joined != "", rows)
        return ItemLists(_keep(self.encode(tokens), is_limited), _count(is_limited, rows, joined))


class ColumnParser:
    """Parses an extra column's request field into one value for each id in `history`."""

    def __init__(self, column: Column, has_visits: bool) -> None:
        self._column, self._has_visits = column, has_visits
        self.table = _table([label.lower() for label in column.labels or [SEPARATOR]], 1, 0)

    def parse(self, joined: tf.Tensor, history: tf.Tensor) -> tf.Tensor:
        """Return the values as they are stored. A row's empty string stands for all missing."""
        history = _by_event(history) if self._has_visits else history
        (rows, tokens), (event_rows, _) = _tokens(joined), _tokens(history)
        counts, expected = (_count(own >= 0, own, joined) for own in (rows, event_rows))
        problem = f"A row's {self._column.name} needs one value for each id of its history."
        with tf.control_dependencies([require((counts == expected) | (joined == ""), problem)]):
            tokens = tf.repeat(tokens, tf.gather(tf.where(joined == "", expected, 1), rows))
        tokens = tf.strings.regex_replace(tf.strings.strip(tokens), WHOLE_NUMBER, r"\1")
        if self._column.is_time:
            return parse_times(tokens, TIME)
        if self._column.labels is None:
            return tf.strings.to_number(
                tf.where(tf.strings.regex_full_match(tokens, NUMBER), tokens, "nan")
            )
        return self.table.lookup(tf.strings.lower(tokens, "utf-8"))


def parse_times(texts: tf.Tensor, field: str) -> tf.Tensor:
    """Return Unix seconds as `schema.as_seconds` does. An empty text is a missing time."""
    is_given = texts != ""
    is_valid = tf.strings.regex_full_match(texts, r"(-?\d{1,10}(\.\d*)?)?")
    with tf.control_dependencies([require(is_valid, f"{field} takes Unix times in seconds.")]):
        seconds = tf.floor(tf.strings.to_number(tf.where(is_given, texts, "0"), tf.float64)) - EPOCH
    seconds = tf.where(seconds == 0, tf.ones_like(seconds), seconds)
    return tf.cast(tf.where(is_given & (tf.abs(seconds) < 2**31), seconds, 0), tf.int32)


class Groups:
    """Turns names, such as those of domains, into lists for `top_k`'s `allowed`."""

    def __init__(self, members: Mapping[str, Indices]) -> None:
        # An empty name sets no limit, and an unknown one allows nothing.
        groups = {**members, "": np.zeros(0, np.int32)}
        lists = [np.array([PADDING_ID], np.int32), *groups.values()]
        self.table = _table(list(groups), 1, 0)
        self._offsets = tf.Variable(offsets_of([*map(len, lists)]).astype(np.int32), False)
        self._item_ids = tf.Variable(np.concatenate(lists), False)

    def numbers(self, names: tf.Tensor) -> tf.Tensor:
        """Return each row's group, numbered from 1; 0 for an empty or unknown name."""
        return tf.where(names == "", 0, self.table.lookup(names))

    def members(self, names: tf.Tensor) -> ItemLists:
        """Return the items of each row's group."""
        places, lengths = spans_of(self._offsets, self.table.lookup(names))
        return ItemLists(tf.gather(self._item_ids, places), lengths)


def _table(keys: list[str], first: int, default: int) -> tf.lookup.StaticHashTable:
    numbers = np.arange(first, first + len(keys), dtype=np.int32)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, numbers), default)


def _by_event(history: tf.Tensor) -> tf.Tensor:
    """Put a tab before each line break but a last one. The break then marks a visit's first id."""
    lines = tf.strings.regex_replace(history, "\n+$", "")
    return tf.strings.regex_replace(lines, "\n+", SEPARATOR + VISIT_END)


def _tokens(joined: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    # `tf.strings.split` would add dozens of checks, which slow down a small request.
    cells, tokens, _ = tf.raw_ops.StringSplitV2(input=joined, sep=SEPARATOR)
    return tf.cast(cells[:, 0], tf.int32), tokens


def _keep(values: tf.Tensor, marks: tf.Tensor) -> tf.Tensor:
    return tf.gather(values, tf.where(marks)[:, 0])


def _count(marks: tf.Tensor, rows: tf.Tensor, joined: tf.Tensor) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(tf.cast(marks, tf.int32), rows, tf.size(joined))
