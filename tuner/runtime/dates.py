"""Dates as days since 1970, from text or a spreadsheet's serial numbers, and the parts that trees can use."""

import math
import re
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd

from .cells import to_number
from .periods import PERIOD, first_day

SERIAL = "serial"  # stands among a column's date formats
SERIAL_OF_1970 = 25_569
_SERIALS, _LAST_SERIAL = (10_000, 73_050), 2_958_465  # 1927 to 2099, and 9999-12-31
_ISO = "ISO8601"
_FAR_YEAR = re.compile(r"(?<![\d.])(0\d{3}|1[0-6]\d\d|2[2-9]\d\d|[3-9]\d{3})")
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def from_serials(numbers: np.ndarray) -> np.ndarray:
    """NaN for numbers that are unlikely to be dates."""
    is_date = ((_SERIALS[0] <= numbers) & (numbers <= _SERIALS[1])) | (np.floor(numbers) == _LAST_SERIAL)
    return np.where(is_date, numbers - SERIAL_OF_1970, np.nan)


def to_days(moments: Any) -> np.ndarray:
    """Days since 1970 in UTC, from a pandas array of datetimes."""
    return np.asarray(moments.to_numpy(dtype="datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def parse_dates(texts: Sequence[str], formats: Sequence[str]) -> np.ndarray:
    """Days since 1970 by the first of `formats` that fits each text, then as ISO or serials; NaN where none does."""
    days = np.full(len(texts), math.nan)
    spelled = np.asarray(texts, dtype=object)
    for spelling in dict.fromkeys([*formats, _ISO, SERIAL]):
        waiting = np.isnan(days)
        if not waiting.any():
            break
        days[waiting] = _days_by(spelled[waiting], spelling)
    return days


def _days_by(texts: np.ndarray, spelling: str) -> np.ndarray:
    if spelling == PERIOD:
        return np.array([first_day(text) for text in texts])
    if spelling == SERIAL:
        return from_serials(np.array([to_number(text) or to_number(text, ",") for text in texts], dtype=float))
    days = to_days(pd.to_datetime(texts, format=spelling, errors="coerce", utc=True))
    if pd.__version__.startswith("2."):  # which reads only the years 1678 to 2261, where 9999 often means "never"
        for place in np.flatnonzero(np.isnan(days)):
            days[place] = _far_day(texts[place], spelling)
    return days


def _far_day(text: str, spelling: str) -> float:
    if not _FAR_YEAR.search(text):
        return math.nan
    try:
        moment = datetime.fromisoformat(text) if spelling == _ISO else datetime.strptime(text, spelling)
    except ValueError:
        return math.nan
    return (moment.replace(tzinfo=moment.tzinfo or timezone.utc) - _EPOCH) / timedelta(days=1)


def date_parts(days: np.ndarray) -> np.ndarray:
    """What a tree can use of a date: the day count, month, day of month, weekday, day of year and hour."""
    whole = np.floor(np.nan_to_num(days))
    date = whole.astype("int64").astype("datetime64[D]")
    month, year = date.astype("datetime64[M]"), date.astype("datetime64[Y]")
    counts = [(later - earlier).astype(float) + 1 for later, earlier in ((month, year), (date, month), (date, year))]
    parts = np.column_stack([days, counts[0], counts[1], (whole + 3) % 7, counts[2], np.round((days - whole) * 24, 4)])
    parts[np.isnan(days)] = np.nan
    return parts
