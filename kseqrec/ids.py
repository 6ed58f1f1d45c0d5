"""The one rule that turns a value into an id, for logs, histories and filters alike."""

import os
import re
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

# How a whole number is printed once a table has held it as a float. The export uses this too.
WHOLE_NUMBER = r"^(-?(?:0|[1-9]\d*))\.0+$"

_WHOLE_NUMBER = re.compile(WHOLE_NUMBER)
_SCIENTIFIC = re.compile(r"-?\d([.,]\d+[eE]\+?|[eE]\+)\d+")
_LONG_FLOAT = re.compile(r"-?\d{17,}\.0+")
_FILE_NAME = re.compile(
    r"(?i)\.(txt|csv|tsv|dat|json|jsonl|ndjson|parquet|xlsx?|ods|lst|ya?ml|zip|gz)(\?.*)?$"
)


def as_id(value: object) -> str | None:
    """Return the id that a value stands for, or None if the value is missing.

    An id has one spelling, whatever type holds it. A number that has lost digits is refused,
    because it may stand for several ids.

    >>> [as_id(value) for value in (7, 7.0, " 7.0", b"7", "007", float("nan"))]
    ['7', '7', '7', '7', '007', None]
    """
    if isinstance(value, str):
        if _SCIENTIFIC.fullmatch(value.strip()) or _LONG_FLOAT.fullmatch(value.strip()):
            raise _rounded(value, "was rounded by a spreadsheet or a data frame")
        return respelled(value) or None
    if isinstance(value, float | np.floating):
        if abs(float(value)) >= 2.0 ** (np.finfo(type(value)).nmant + 1):
            raise _rounded(value, "is too long for a float, which has rounded it")
        return None if np.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, int | np.integer):
        return str(value)
    if isinstance(value, bytes):
        if (text := value.decode(errors="replace")).isprintable() and "\ufffd" not in text:
            return as_id(text)
        return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()
    if hasattr(value, "as_py"):  # An Arrow scalar.
        return as_id(value.as_py())
    if is_collection(value):
        raise ValueError(f"{str(value)[:80]!r} is not one id. Give plain numbers or text.")
    if hasattr(value, "__array__"):  # A tensor of one value.
        return as_id(np.asarray(value).item())
    return None if str(value) in ("None", "<NA>", "NaT") else as_id(str(value))


def as_ids(values: Any, argument: str) -> list[str]:
    """Return the ids in a container of any kind, in order. Missing values are left out."""
    return [text for value in elements(values, argument) if (text := as_id(value)) is not None]


def as_visits(history: Any) -> list[list[str]]:
    """Return a history's visits. A container within it is one, and so is each id on its own."""
    visits = []
    for part in elements(history, "A history"):
        if not isinstance(part, str | int) and is_collection(part):
            visits.append(as_ids(part, "A visit"))
        elif (text := as_id(part)) is not None:
            visits.append([text])
    return visits


def elements(values: Any, argument: str) -> Iterable[Any]:
    """Return a container's values. Text is refused, since it would be read letter by letter."""
    if not is_collection(values) or hasattr(values, "columns"):
        raise TypeError(
            f"{argument} must be a list of ids, such as ['sku-1'], not the "
            f"{type(values).__name__} {str(values)[:40]!r}."
        )
    # A pandas Series would hand out its float32 values as Python floats, and hide their rounding.
    found: Iterable[Any] = values.numpy() if hasattr(values, "numpy") else values
    return getattr(found, "array", found)


def respelled(text: str) -> str:
    """Return an id without surrounding spaces, and a whole number without its ".0"."""
    text = text.strip()
    return _WHOLE_NUMBER.sub(r"\1", text) if "." in text else text


def is_collection(value: object) -> bool:
    """Return whether a value is a container. Text counts as a single value."""
    is_text = isinstance(value, str | bytes)
    return not is_text and isinstance(value, Iterable) and getattr(value, "ndim", 1) != 0


def names_a_file(text: str) -> bool:
    """Tell whether text that could be an id or a path is meant as a path."""
    is_path = os.path.exists(text) or os.path.isdir(os.path.dirname(text))
    return is_path or text == "-" or bool(_FILE_NAME.search(text))


def loosely(text: str) -> str:
    """Return an id without letter case and leading zeros, which spreadsheets and people change."""
    return text.casefold().lstrip("0")


def refuse_near_misses(
    unknown: Iterable[str], listed: Iterable[str], known: Mapping[str, str], argument: str
) -> None:
    """Raise an error for a filter's unknown ids that look like misspellings or file names.

    Args:
        unknown: The filter's ids that match nothing.
        listed: All of the filter's ids.
        known: The ids that exist, each under its `loosely` spelled key.
        argument: The filter's name.
    """
    settled = {None, *listed}
    for text in unknown:
        if _FILE_NAME.search(text):
            raise ValueError(
                f"`{argument}=` holds {text!r}, which is a file's name rather than a known id. "
                "Give the file on its own, not inside a list."
            )
        for part in (text, *re.split(r"[,;|\t]", text)):
            if (meant := known.get(loosely(respelled(part)))) not in settled and part.strip():
                raise ValueError(
                    f"`{argument}=` holds {text[:80]!r}, which matches nothing, although "
                    f"{meant!r} exists. Spell each id as the log does, one to a line in a file."
                )


def _rounded(value: object, problem: str) -> ValueError:
    return ValueError(
        f"{str(value)!r} {problem}, so it may stand for several ids. Export or load the ids "
        "again, as text or as integers."
    )
