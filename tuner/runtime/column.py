"""One column's type, decided once in training and replayed on every row to be scored."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .cells import EXACT_WHOLE_NUMBERS, MISSING_MARKS, TRUTH, loosely, parse_durations, to_hours, to_number, to_text
from .dates import date_parts, parse_dates, to_days
from .errors import TunerError
from .words import word_codes, words_in

Distinct = tuple[np.ndarray, list[str]]

_DESCRIPTIONS = {
    "number": "numbers",
    "boolean": "true or false",
    "date": "dates",
    "time": "times of day",
    "duration": "durations",
}
_LARGEST_FRACTION = 1000  # past which 32 bits would merge levels that differ in their decimals
_SECONDS_AN_HOUR = 3600


def distinct_texts(values: pd.Series) -> Distinct:
    """Each row's place among the distinct values (-1 if missing), and those values as text."""
    if len(values) == 1:  # scoring one row should not pay for a hash table
        only = values.tolist()[0]
        if not isinstance(only, list | dict | np.ndarray):
            return (np.array([-1]), []) if pd.isna(only) is True else (np.array([0]), [to_text(only)])
    try:
        places, distinct = values.array.factorize()
    except (TypeError, NotImplementedError):
        raise TunerError(f"Column {values.name!r} holds lists or nested records. Flatten it or drop it.") from None
    return places, [to_text(value) for value in distinct.tolist()]


def _with_decimal_comma(value: Any) -> Any:
    return str(value).replace(".", ",") if isinstance(value, float | np.floating | Decimal) else value


@dataclass
class Column:
    """Fingerprints hash the repr. It leaves out the fields that format 1 lacks, so that stored studies keep theirs."""

    name: str
    kind: str  # number, boolean, category, date, time, duration or text
    levels: list[str] = field(default_factory=list)  # of a text, its words
    missing: list[str] = field(default_factory=list)  # further marks that mean "missing"
    decimal: str = "."
    percent: bool = False
    formats: list[str] = field(default_factory=list)
    parts: list[int] = field(default_factory=lambda: [0])  # which of `date_parts` varied, or the places of words
    # Where 32 bits could not tell the values apart: an offset and a factor or, failing those, values to rank among.
    shift: float = 0.0
    scale: float = field(default=1.0, repr=False)
    knots: list[float] | None = field(default=None, repr=False)
    # Whether unlisted text takes the code after the last level or, in other kinds, counts as missing.
    pools_rare: bool = field(default=False, repr=False)
    typical: float | None = field(default=None, repr=False)  # stands for a blank, if training met none
    origin: int = field(default=0, repr=False)  # taken off whole numbers that are too long even for 64 bits
    is_exposure: bool = field(default=False, repr=False)  # predictions are proportional to it

    def read(self, values: pd.Series, distinct: Callable[[pd.Series], Distinct] = distinct_texts) -> np.ndarray:
        """One float a row: the number, the level's code, days since 1970, hours since midnight or seconds.

        A text gives a row of its words' codes.
        """
        if self.kind == "text":
            places, texts = distinct(values)
            return self.coded([words_in(text) for text in texts], places)
        kind = values.dtype.kind
        if self.kind in ("number", "boolean", "duration") and kind in "biuf" and not self.origin:
            numbers = (
                np.asarray(values.array, dtype=float)
                if isinstance(values.dtype, np.dtype)
                else values.to_numpy(float, na_value=np.nan)
            )
        elif self.kind in ("number", "duration") and kind == "m":
            numbers = values.dt.total_seconds().to_numpy(float, na_value=np.nan)
        elif self.kind == "date" and kind == "M":
            numbers = to_days(pd.to_datetime(values, utc=True).array)
        else:
            if self.decimal == "," and not isinstance(values.dtype, pd.StringDtype):  # a number's point is no mark
                values, distinct = values.astype(object).map(_with_decimal_comma), distinct_texts
            places, texts = distinct(values)
            numbers = np.append(self._read_texts(texts), np.nan)[places]
        return self.unmarked(numbers)

    def coded(self, words: list[list[str]], places: np.ndarray) -> np.ndarray:
        """From the words of each distinct text, and each row's place among those."""
        return word_codes([*words, []], self._codes, len(self.parts))[places]

    def unmarked(self, numbers: np.ndarray) -> np.ndarray:
        """Without the numbers that mean "missing"."""
        if self.kind == "number" and self.missing_numbers:
            return np.where(np.isin(numbers, self.missing_numbers), np.nan, numbers)
        return numbers

    def _read_texts(self, texts: list[str]) -> np.ndarray:
        if self.kind == "category":
            return np.array([self._code(text) for text in texts], dtype=float)
        present = np.array([text.lower() not in MISSING_MARKS and text not in self.missing for text in texts], bool)
        numbers = np.full(len(texts), np.nan)
        numbers[present] = self.parsed([text for text, is_present in zip(texts, present, strict=True) if is_present])
        if self.pools_rare:
            return numbers
        for unreadable in np.flatnonzero(present & np.isnan(numbers))[:1]:
            raise TunerError(
                f"Column {self.name!r} holds {_DESCRIPTIONS[self.kind]}, but one value is {texts[unreadable]!r}. "
                "Correct it, or leave it blank if it is missing."
            )
        return numbers

    def parsed(self, texts: list[str]) -> np.ndarray:
        """NaN for text that is not of this kind."""
        if self.kind == "date":
            return parse_dates(texts, self.formats)
        numbers = np.array([self._number(text) for text in texts], dtype=float)
        waiting = np.flatnonzero(np.isnan(numbers))
        if self.kind in ("duration", "time") and len(waiting):  # short durations pass for times of day in training
            seconds = parse_durations([texts[place] for place in waiting])
            numbers[waiting] = seconds if self.kind == "duration" else seconds / _SECONDS_AN_HOUR
        return numbers

    def _number(self, text: str) -> float | None:
        if self.kind == "time":
            return to_hours(text)
        if self.kind == "boolean":
            return {"1": 1.0, "0": 0.0, "yes": 1.0, "no": 0.0, **TRUTH}.get(text.lower())
        if self.kind == "duration" and ":" in text:
            return None
        if text.endswith("%") and not self.percent:
            return None  # 85% could stand for 85 or for 0.85
        if self.origin and text.isdecimal():
            return int(text) - self.origin
        number = to_number(text, self.decimal)
        number = to_number(text) if number is None else number
        return None if number is None else number - self.origin

    def _code(self, text: str) -> float:
        code = self._codes.get(text)
        if code is None:
            code = self._loose_codes.get(loosely(text))
        if code is None:  # a code such as 00123 often arrives as the number 123
            code = self._codes_by_number.get(_number_key(text)) if self._codes_by_number else None
        if code is None and self.pools_rare and text and text not in self.missing:
            return len(self.levels)
        return math.nan if code is None else code

    @cached_property
    def _codes(self) -> dict[str, int]:
        codes = {level: code for code, level in enumerate(self.levels)}
        # Format 1 kept a level of bytes as Python prints it.
        return {level[2:-1]: code for level, code in codes.items() if level.startswith("b'")} | codes

    @cached_property
    def _loose_codes(self) -> dict[str, int]:
        """None at all for codes that differ by case alone."""
        codes = {loosely(level): code for code, level in enumerate(self.levels)}
        return codes if len(codes) == len(self.levels) else {}

    @cached_property
    def _codes_by_number(self) -> dict[float | None, int]:
        codes = {_number_key(level): code for code, level in reversed(list(enumerate(self.levels)))}
        codes.pop(None, None)
        return codes

    @cached_property
    def missing_numbers(self) -> list[float]:
        if self.origin:  # its marks are matched as text, before the origin is taken off
            return []
        return [number for mark in self.missing if (number := to_number(mark)) is not None]

    def features(self, numbers: np.ndarray) -> np.ndarray:
        """The matrix columns made from what `read` returned."""
        if self.kind == "text":
            return numbers
        if self.is_exposure and not (is_valid := np.isfinite(numbers) & (numbers >= 0)).all():
            wrong = numbers[np.argmin(is_valid)]
            raise TunerError(
                f"The exposure {self.name!r} must be 0 or more in every row, and one is "
                f"{'blank' if np.isnan(wrong) else wrong}. For a rate, give 1."
            )
        if self.kind == "date":
            return date_parts(numbers)[:, self.parts]
        if self.knots:
            return np.interp(numbers, self.knots, range(len(self.knots)))[:, None]
        if self.shift or self.scale != 1:
            numbers = (numbers - self.shift) * self.scale
        return numbers[:, None]


def _number_key(text: str) -> float | None:
    """A fraction is the same level in 32 bits as in 64."""
    number = to_number(text)
    if number is None or not abs(number) < EXACT_WHOLE_NUMBERS:
        return None
    return number if number.is_integer() or abs(number) > _LARGEST_FRACTION else float(np.float32(number))
