"""What one cell means: a number, a level, a time of day or a duration, however it was spelled."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

# These mean "missing" among numbers and dates. Among categories they are levels like any other.
MISSING_MARKS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "nil", "missing", "?", "-", "--", "–", "—", "."}
    | {"\\n", "#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"}
)
TRUTH = {"true": 1.0, "false": 0.0}
EXACT_WHOLE_NUMBERS = 2**53  # from here on, 64-bit floats skip some

CURRENCY = r"(?:[A-Z]{1,2}\$|[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|SEK|NOK|DKK|PLN|kr\.?|zł|Kč|Rs\.?)"
_SIGNED = r"([-+]?) ?([\d.,' ’]*\d[.,]?)([eE][-+]?\d+)?"
_DECORATED = re.compile(rf"(\(?)([-+]?) ?{CURRENCY}? ?(\(?){_SIGNED} ?{CURRENCY}? ?(%?)(\)?|-) ?{CURRENCY}?")
ACCOUNTING_ZERO = rf"{CURRENCY}\s*-|-\s*{CURRENCY}"
PADDED_ZERO = "-   "  # the same format without a currency; any other dash is a missing value
_DIGITS = {
    decimal: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{marks}]\d{{2,3}})*[{marks}]\d{{3}})(?:[{decimal}](\d*))?")
    for decimal, marks in ((".", ",' ’"), (",", ".' ’"))
}
_CLOCK = re.compile(r"(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?", re.I)
_TERM = r"\d+(?:\.\d+)? ?(?:days?|hours?|hrs?|minutes?|mins?|seconds?|secs?|[dhms])"
_ELAPSED = r"[-+]?\d+:\d\d(?::\d\d(?:\.\d+)?)?"
_DURATION = re.compile(
    rf"-?(?:{_TERM},? ?)+(?:{_ELAPSED})?|{_ELAPSED}|-?P(?=.)(?:\d+D)?(?:T(?:\d+H)?(?:\d+M)?(?:[\d.]+S)?)?", re.I
)
# What pandas needs respelled.
DURATION_SPELLINGS = {r"^([-+]?\d+:\d\d)$": r"\1:00", r"(hr|min|sec)s\b": r"\1", r"(\d ?)d(?![a-z])": r"\1D"}
_NAME_SEPARATORS = re.compile(r"[\s_]|(?<=[^\W\d])[.-](?=[^\W\d])")


def to_text(value: Any) -> str:
    """One spelling for values that people see as the same: 7, 7.0 and " 7 "; True and "TRUE"."""
    if isinstance(value, str):
        if value.endswith(PADDED_ZERO) and value.lstrip() == PADDED_ZERO:
            return "0"
    elif isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    elif isinstance(value, float | np.floating | Decimal) and float(value).is_integer():
        return str(int(value)) if value == int(value) else str(value)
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
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    decorated = _DECORATED.fullmatch(text)
    if not decorated:
        return 0.0 if "-" in text and re.fullmatch(ACCOUNTING_ZERO, text) else None
    opening, sign, inner_opening, inner_sign, digits, exponent, percent, closing = decorated.groups()
    parts = _DIGITS[decimal].fullmatch(digits)
    if not parts or len(opening + inner_opening) != (closing == ")"):
        return None
    whole = re.sub(r"\D", "", parts[1]) or "0"
    power = int((exponent or "e0")[1:]) - 2 * bool(percent)
    number = float(f"{whole}.{parts[2] or 0}e{power}")
    return -number if closing or "-" in (sign, inner_sign) else number


def name_key(name: str) -> str:
    """What `Avg Price`, `avg_price` and `avgPrice` share."""
    return _NAME_SEPARATORS.sub("", name).casefold()


def matching_name(name: str, names: Collection[str]) -> str | None:
    """`name` or, failing that, the one name that differs from it only by case, or else by what parts its words."""
    if name in names:
        return name
    for key in (str.casefold, name_key):
        wanted = key(name)
        if alike := [other for other in names if key(other) == wanted]:
            return alike[0] if len(alike) == 1 else None
    return None


def to_hours(text: str) -> float | None:
    clock = _CLOCK.fullmatch(text)
    if not clock:
        return None
    hours = int(clock[1]) % 12 + 12 * (clock[4].lower() == "pm") if clock[4] else int(clock[1])
    return hours + int(clock[2]) / 60 + float(clock[3] or 0) / 3600


def is_duration(text: str) -> bool:
    return bool(_DURATION.fullmatch(text))


def parse_durations(texts: Sequence[str]) -> np.ndarray:
    """Seconds; NaN where a text spells no duration."""
    spelled = pd.Series([text if is_duration(text) else None for text in texts], dtype=object)
    for pattern, replacement in DURATION_SPELLINGS.items():
        spelled = spelled.str.replace(pattern, replacement, regex=True)
    return pd.to_timedelta(spelled, errors="coerce").dt.total_seconds().to_numpy(float)
