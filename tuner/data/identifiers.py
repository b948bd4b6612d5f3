"""Columns that name a row or a thing, and measure nothing."""

import numpy as np
import pandas as pd

from tuner.data.column_types import Typed
from tuner.data.spelling import words_of

_HEAD_ROWS = 5000
_ID_WORDS = {
    "id",
    "uid",
    "uuid",
    "guid",
    "key",
    "no",
    "nr",
    "index",
    "idx",
    "row",
    "rownum",
    "serial",
    "unnamed",
    "ref",
}
PERSON_WORDS = {"customer", "client", "patient", "user", "subject", "account", "person", "member", "student", "device"}
_TIME_WORDS = {"year", "month", "week", "day", "days", "hour", "hours", "minute", "time", "date", "period", "age", "t"}


def names_an_identifier(name: str) -> bool:
    words = words_of(name) or [""]
    if len(words) > 1 and words[-1] == "index":  # a price index is a measurement
        return words[0] in _ID_WORDS
    is_numbered = words[-1] in ("number", "num", "code") and len(words) <= 2
    return (
        words[-1] in _ID_WORDS
        or words[0] in ("id", "unnamed")
        or is_numbered
        or "".join(words).removesuffix("id") in PERSON_WORDS
    )


def could_be_codes(typed: Typed) -> bool:
    return typed.column.kind == "category" or (
        typed.column.kind == "number" and not np.nansum(np.modf(typed.numbers[:1000])[0] != 0)
    )


def is_row_id(typed: Typed) -> bool:
    """Text that never repeats, or whole numbers that never repeat and count the rows or are named as an id."""
    if not could_be_codes(typed):
        return False
    name, numbers = typed.column.name, typed.numbers
    head = numbers[:_HEAD_ROWS]
    if len(pd.unique(head)) < 0.9 * len(head):
        return False
    distinct = len(pd.unique(numbers))
    if distinct < 0.9 * len(numbers):
        return False
    if typed.column.kind == "category":
        return distinct >= (0.95 if len(numbers) >= 20 else 1) * len(numbers)
    if names_an_identifier(name):
        return distinct >= 0.95 * len(numbers)
    counts_rows = distinct >= 0.99 * len(numbers) and np.ptp(numbers) < 1.1 * len(numbers)
    from_the_start = numbers.min() in (0, 1) and len(numbers) >= 50
    return bool(counts_rows and (from_the_start or len(numbers) >= 500)) and not _TIME_WORDS & set(words_of(name))
