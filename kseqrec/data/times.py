"""Times as people write them. Dates and Unix times become datetimes, and nothing is rounded."""

import datetime
import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from kseqrec.data.cells import refuse
from kseqrec.data.columns import Misfit

Moment = str | int | float | datetime.date | np.datetime64

_NUMBER = r"-?\d+(\.\d*)?([eE]\+?\d+)?"
# Each unit's Unix times of the years 1973 to 2099.
_UNIX_RANGES = {
    unit: (1e8 * 1000**power, 4.1e9 * 1000**power)
    for power, unit in enumerate(("s", "ms", "us", "ns"))
}
# Dates of digits alone, by the smallest and the largest such number.
_DIGIT_FORMATS = {
    "%Y%m%d": (19700101, 20991231),
    "%Y%m%d%H%M": (197001010000, 209912312359),
    "%Y%m%d%H%M%S": (19700101000000, 20991231235959),
    "%d%m%Y": (1011970, 31122099),
    "%m%d%Y": (1011970, 12312099),
}


def parse_times(cells: pd.Series, time_format: str | None = None) -> NDArray[Any]:
    """Return a column without gaps as datetimes in UTC, or as numbers if it counts otherwise."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        return _in_utc(cells)
    if time_format is not None:
        return _parse_as_stated(cells.astype("str"), time_format)
    if pd.api.types.is_numeric_dtype(cells) or _starts_with_numbers(cells := cells.astype("str")):
        _refuse_short_dates(cells)
        return _numbers_as_times(parse_numbers(cells), cells)
    if cells.iloc[0].endswith(" UTC"):  # As BigQuery writes them.
        cells = cells.str.removesuffix(" UTC")
    for kind in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        with suppress(pa.ArrowInvalid):  # Arrow is ten times as fast, but knows only strict ISO.
            return np.asarray(pa.array(cells).cast(kind).to_numpy())
    return _parse_dates(cells, ["ISO8601", *_likely_formats(cells)])


def parse_numbers(cells: pd.Series) -> NDArray[Any]:
    """Return a column without gaps as integers if all are, or else as floats."""
    if not pd.api.types.is_numeric_dtype(cells):
        cells = cells.astype("str")
        with suppress(pa.ArrowInvalid):
            return np.asarray(pa.array(cells).cast(pa.int64()).to_numpy())
        refuse(
            cells[cells.str.fullmatch(r"\d(\.\d{0,5})?E\+\d+")],
            "was rounded by a spreadsheet. Export the column again, formatted as text.",
        )
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy()
    refuse(cells[~np.isfinite(numbers)], "is not a number like the others. Correct it.")
    return numbers


def as_log_time(moment: Moment, times: NDArray[Any]) -> Any:
    """Return `moment` in a form that compares with `times`."""
    cell = pd.Series([moment])
    if _starts_with_numbers(cell.astype("str")):
        numbers = parse_numbers(cell)
        time = _numbers_as_times(numbers, cell) if times.dtype.kind == "M" else numbers
    else:
        time = _in_utc(pd.to_datetime(cell, format="ISO8601", errors="coerce", utc=True))
        if np.isnat(time[0]):
            raise ValueError(f"{moment!r} is not an ISO date. Write it as in 2024-06-01.")
    if times.dtype.kind == "M" and time.dtype.kind != "M":
        raise ValueError(f"The log's times are dates, so give a date rather than {moment}.")
    if times.dtype.kind != "M" and time.dtype.kind == "M":
        raise ValueError(
            f"The log's times ({times.min()} to {times.max()}) are not Unix times, so give a "
            f"number in that range rather than {moment!r}."
        )
    return time[0]


def time_text(time: Any) -> str:
    """Return a time as people read it."""
    return str(pd.Timestamp(time) if isinstance(time, np.datetime64) else time).removesuffix(
        " 00:00:00"
    )


def _parse_as_stated(text: pd.Series, form: str) -> NDArray[np.datetime64]:
    try:
        sample = pd.to_datetime(text.iloc[:100], format=form, errors="coerce", utc=True)
    except re.error:
        raise ValueError(
            f"`time_format={form!r}` has one code twice. %m is the month, and %M the minute."
        ) from None
    if sample.isna().all():
        problem = f"`time_format={form!r}` does not fit times such as {text.iloc[0]!r}. Correct it."
        raise Misfit(problem, "time_format")
    return _parse_dates(text, [form])


def _refuse_short_dates(cells: pd.Series) -> None:
    """As numbers, dates such as 310124 and 010224 would sort by their day."""
    if pd.api.types.is_numeric_dtype(cells) or len(cells.iloc[0]) != 6:
        return
    text = cells.drop_duplicates()
    for form in ("%d%m%y", "%m%d%y"):
        if _are_dates(text, form):
            advice = f"looks like a date. State its form, as in `time_format={form!r}`."
            refuse(text[text.str.startswith("0")], advice)


def _starts_with_numbers(text: pd.Series) -> bool:
    return bool(text.iloc[:5].str.fullmatch(_NUMBER).mean() >= 0.5)


def _numbers_as_times(numbers: NDArray[Any], cells: pd.Series) -> NDArray[Any]:
    low, high = numbers.min(), numbers.max()
    sample = pd.Series(numbers[:: len(numbers) // 1000 + 1]).astype("int64").astype("str")
    formats = [
        form
        for form, (first, last) in _DIGIT_FORMATS.items()
        if first <= low and high <= last and _are_dates(sample.str.zfill(8), form)
    ]
    if formats:
        digits = pd.Series(numbers, cells.index, name=cells.name).astype("int64").astype("str")
        return _parse_dates(digits.str.zfill(8), formats[:1] if "%Y%" in formats[0] else formats)

    units = {
        unit: (first <= numbers) & (numbers <= last)
        for unit, (first, last) in _UNIX_RANGES.items()
        if low <= last and high >= first
    }
    counts = {unit: np.count_nonzero(fits) for unit, fits in units.items()}
    unit = max(counts, key=lambda unit: counts[unit], default="")
    if sum(counts.values()) == len(numbers):
        refuse(
            cells[~units[unit]],
            f"is in another unit than the other Unix times, which are in {unit}. Convert it.",
        )
    # A few early times, such as 0 for "unknown", do not make the rest any less real.
    if not unit or counts[unit] < 0.9 * len(numbers) or high > _UNIX_RANGES[unit][1] or low < 0:
        return numbers
    if numbers.dtype.kind == "f":
        return _in_utc(pd.to_datetime(pd.Series(numbers), unit=unit))  # type: ignore[call-overload]
    return numbers.astype(np.int64, copy=False).view(f"datetime64[{unit}]")


def _are_dates(text: pd.Series, form: str) -> bool:
    return bool(
        pd.to_datetime(text, format=form, errors="coerce").dt.year.between(1970, 2099).all()
    )


def _parse_dates(cells: pd.Series, formats: list[str]) -> NDArray[np.datetime64]:
    """Read the cells by whichever of the formats fits all of them."""
    text = cells.drop_duplicates()
    readings = []
    for candidate in formats:
        readings.append(pd.to_datetime(text, format=candidate, errors="coerce", utc=True))
        if candidate == "ISO8601" and readings[0].notna().all():
            break
    whole = [(f, r) for f, r in zip(formats, readings, strict=False) if r.notna().all()]
    if not whole:
        best = max(range(len(readings)), key=lambda number: readings[number].count())
        form = f"in the form {formats[best]}" if readings[best].count() else "that can be read"
        refuse(
            text[readings[best].isna()],
            f"is not a time {form}. Correct it, or state the form, as in "
            "`time_format='%d/%m/%y %H:%M'`.",
        )
    (first_format, first), *others = whole
    for other_format, other in others:
        refuse(
            text[first != other],
            "could be day-first or month-first, and no row tells which. "
            f"Pass `time_format={first_format!r}` or `time_format={other_format!r}`.",
        )
    return _in_utc(first)[pd.factorize(cells)[0]]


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
