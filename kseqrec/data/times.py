"""Times as people write them. Numbers stay numbers, and nothing is rounded."""

import datetime
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

Moment = str | int | float | datetime.date | np.datetime64

# Each unit, with the size of its Unix times from 1973 on.
_UNIX_UNITS = (("ns", 1e17), ("us", 1e14), ("ms", 1e11), ("s", 1e8))


def parse_times(cells: pd.Series, time_format: str | None = None) -> NDArray[Any]:
    """Return a column as numbers, or as datetimes in UTC. Its index numbers the rows."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        return _in_utc(cells)
    if pd.api.types.is_numeric_dtype(cells) and time_format is None:
        return cells.to_numpy()
    text = cells.astype("str").str.strip()
    if time_format is None and text.iloc[:1].str.fullmatch(r"-?\d+(\.\d*)?([eE]\+?\d+)?").all():
        return _parse_numbers(text)

    formats = [time_format] if time_format else ["ISO8601", *_likely_formats(text)]
    readings = []
    for candidate in formats:
        readings.append(pd.to_datetime(text, format=candidate, errors="coerce", utc=True))
        if candidate == "ISO8601" and readings[0].notna().all():
            break
    whole = [(f, r) for f, r in zip(formats, readings, strict=False) if r.notna().all()]
    if not whole:
        _refuse(
            text[max(readings, key=pd.Series.count).isna()],
            "is not a time like the others. Correct it, or pass `time_format`, "
            "such as '%d/%m/%y %H:%M'.",
        )
    (first_format, first), *others = whole
    for other_format, other in others:
        _refuse(
            text[first != other],
            "could be day-first or month-first, and no row tells which. "
            f"Pass time_format={first_format!r} or time_format={other_format!r}.",
        )
    return _in_utc(first)


def as_log_time(moment: Moment, times: NDArray[Any]) -> Any:
    """Return `moment` in a form that compares with `times`."""
    is_number = isinstance(moment, int | float | np.number)
    if times.dtype.kind != "M" and is_number:
        return moment
    if is_number:
        raise ValueError(f"The log's times are dates, so give a date rather than {moment}.")
    date = pd.to_datetime(moment, format="ISO8601", utc=True).tz_localize(None)
    if times.dtype.kind == "M":
        return date.to_datetime64()
    for unit, size in _UNIX_UNITS:
        if times.max() >= size:
            return date.to_datetime64().astype(f"datetime64[{unit}]").astype(np.int64)
    raise ValueError(
        f"The log's times ({times.min()} to {times.max()}) are not Unix times, so give a number "
        f"in that range rather than {moment!r}."
    )


def _parse_numbers(text: pd.Series) -> NDArray[Any]:
    if text.str.fullmatch(r"-?\d{1,19}").all():
        return text.astype("int64[pyarrow]").to_numpy(np.int64)
    _refuse(
        text[text.str.fullmatch(r"\d(\.\d{0,5})?E\+\d+")],
        "was rounded by a spreadsheet. Export the column again, formatted as text.",
    )
    numbers = pd.to_numeric(text, errors="coerce")
    _refuse(text[~np.isfinite(numbers)], "is not a number like the first row's. Correct it.")
    return numbers.to_numpy()


def _likely_formats(text: pd.Series) -> list[str]:
    """Return the formats with a year that rows across the column suggest, either way round."""
    with warnings.catch_warnings(action="ignore"):  # pandas warns of each day-first guess.
        guesses = {
            guess_datetime_format(cell, dayfirst=dayfirst) or ""
            for cell in text.iloc[:: len(text) // 20 + 1]
            for dayfirst in (False, True)
        }
    # Nobody writes year, day, month.
    return sorted(
        g for g in guesses if "%Y" in g and not g.find("%Y") < g.find("%d") < g.find("%m")
    )


def _in_utc(dates: pd.Series) -> NDArray[np.datetime64]:
    return pd.to_datetime(dates, utc=True).dt.tz_localize(None).to_numpy()


def _refuse(bad_cells: pd.Series, problem: str) -> None:
    if len(bad_cells):
        where = f"Data row {bad_cells.index[0]}, column {bad_cells.name!r}"
        raise ValueError(f"{where}: {bad_cells.iloc[0]!r} {problem}")
