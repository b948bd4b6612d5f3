"""What one cell means: a number, a level, a time of day or a date, however it was spelled."""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .periods import PERIOD, first_day

# These mean "missing" among numbers and dates. Among categories they are levels like any other.
MISSING_MARKS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "nil", "missing", "?", "-", "--", "–", "—", "."}
    | {"\\n", "#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"}
)
TRUTH = {"true": 1.0, "false": 0.0}

_DECORATED = re.compile(r"(\(?)([-+]?) ?[$€£¥₹]? ?([-+]?)([\d.,' ’]*\d[.,]?)(e[-+]?\d+)? ?[$€£¥₹]? ?(%?)(\)?|-)", re.I)
_DIGITS = {
    decimal: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{marks}]\d{{2,3}})*[{marks}]\d{{3}})(?:[{decimal}](\d*))?")
    for decimal, marks in ((".", ",' ’"), (",", ".' ’"))
}
_CLOCK = re.compile(r"(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?", re.I)


def to_text(value: Any) -> str:
    """One spelling for values that people see as the same: 7, 7.0 and " 7 "; True and "TRUE"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    return text.lower() if text.lower() in TRUTH else text


def loosely(text: str) -> str:
    """What spellings of one word share: Yes, YES and "yes.". Short codes, such as a and A, stay apart."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".") if len(text) > 2 or text.lower() == "no" else text


def to_number(text: str, decimal: str = ".") -> float | None:
    """The number that `text` spells, with thousands marks, currency or a percent sign; None if it spells none."""
    if "_" not in text and (decimal == "." or "." not in text):
        try:
            return float(text)
        except ValueError:
            pass
    decorated = _DECORATED.fullmatch(unicodedata.normalize("NFKC", text).replace("−", "-"))
    if not decorated:
        return None
    opening, sign, inner_sign, digits, exponent, percent, closing = decorated.groups()
    parts = _DIGITS[decimal].fullmatch(digits)
    if not parts or bool(opening) != (closing == ")"):
        return None
    whole = re.sub(r"\D", "", parts[1]) or "0"
    power = int((exponent or "e0")[1:]) - 2 * bool(percent)
    number = float(f"{whole}.{parts[2] or 0}e{power}")
    return -number if closing or "-" in (sign, inner_sign) else number


def matching_name(name: str, names: Collection[str]) -> str | None:
    """`name` or, failing that, the one name that differs from it only by case."""
    alike = [name] if name in names else [other for other in names if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def to_hours(text: str) -> float | None:
    clock = _CLOCK.fullmatch(text)
    if not clock:
        return None
    hours = int(clock[1]) % 12 + 12 * (clock[4].lower() == "pm") if clock[4] else int(clock[1])
    return hours + int(clock[2]) / 60 + float(clock[3] or 0) / 3600


def to_days(moments: Any) -> np.ndarray:
    """Days since 1970 in UTC, from a pandas array of datetimes."""
    return np.asarray(moments.to_numpy(dtype="datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def parse_dates(texts: Sequence[str], formats: Sequence[str]) -> np.ndarray:
    """Days since 1970 by the first of `formats` that fits each text, ISO last; NaN where none does."""
    days = np.full(len(texts), math.nan)
    spelled = np.asarray(texts, dtype=object)
    for spelling in (*formats, "ISO8601"):
        waiting = np.isnan(days)
        if not waiting.any():
            break
        if spelling == PERIOD:
            days[waiting] = [first_day(text) for text in spelled[waiting]]
        else:
            days[waiting] = to_days(pd.to_datetime(spelled[waiting], format=spelling, errors="coerce", utc=True))
    return days


def date_parts(days: np.ndarray) -> np.ndarray:
    """What a tree can use of a date: the day count, month, day of month, weekday, day of year and hour."""
    whole = np.floor(np.nan_to_num(days))
    date = whole.astype("int64").astype("datetime64[D]")
    month, year = date.astype("datetime64[M]"), date.astype("datetime64[Y]")
    counts = [(later - earlier).astype(float) + 1 for later, earlier in ((month, year), (date, month), (date, year))]
    parts = np.column_stack([days, counts[0], counts[1], (whole + 3) % 7, counts[2], np.round((days - whole) * 24, 4)])
    parts[np.isnan(days)] = np.nan
    return parts
