"""Column types, decided once in training and replayed on every row to be scored."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .cells import (
    MISSING_MARKS,
    TRUTH,
    date_parts,
    loosely,
    matching_name,
    parse_dates,
    to_days,
    to_hours,
    to_number,
    to_text,
)
from .errors import TunerError, did_you_mean

Distinct = tuple[np.ndarray, list[str]]

LARGEST = 1e30  # stands in for infinity, which some libraries refuse
_FEW_ROWS, _FEW_COLUMNS = 2000, 10
_DESCRIPTIONS = {"number": "numbers", "boolean": "true or false", "date": "dates", "time": "times of day"}


def distinct_texts(values: pd.Series) -> Distinct:
    """Each row's place among the distinct values (-1 if missing), and those values as text."""
    if len(values) == 1:  # scoring one row should not pay for a hash table
        only = values.array[0]
        return (np.array([-1]), []) if pd.isna(only) is True else (np.array([0]), [to_text(only)])
    try:
        places, distinct = values.array.factorize()
    except TypeError:
        raise TunerError(f"Column {values.name!r} holds lists or nested records. Flatten it or drop it.") from None
    return places, [to_text(value) for value in distinct.tolist()]


def _with_decimal_comma(value: Any) -> Any:
    return str(value).replace(".", ",") if isinstance(value, float | np.floating) else value


@dataclass
class Column:
    name: str
    kind: str  # number, boolean, category, date or time
    levels: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # further marks that mean "missing"
    decimal: str = "."
    percent: bool = False
    formats: list[str] = field(default_factory=list)
    parts: list[int] = field(default_factory=lambda: [0])  # which of `date_parts` varied in training
    shift: float = 0.0  # taken off first where 32 bits could not tell the values apart
    # Whether unlisted text takes the code after the last level or, in other kinds, counts as missing. It is left out
    # of the repr, which fingerprints hash.
    pools_rare: bool = field(default=False, repr=False)

    def read(self, values: pd.Series, distinct: Callable[[pd.Series], Distinct] = distinct_texts) -> np.ndarray:
        """One float a row: the number, the level's code, days since 1970 or hours since midnight."""
        kind = values.dtype.kind
        if self.kind in ("number", "boolean") and kind in "biuf":
            numbers = (
                np.asarray(values.array, dtype=float)
                if isinstance(values.dtype, np.dtype)
                else values.to_numpy(float, na_value=np.nan)
            )
        elif self.kind == "number" and kind == "m":
            numbers = values.dt.total_seconds().to_numpy(float)
        elif self.kind == "date" and kind == "M":
            numbers = to_days(pd.to_datetime(values, utc=True).array)
        else:
            if self.decimal == "," and values.dtype == object:  # a real float's point marks no thousands
                values, distinct = values.map(_with_decimal_comma), distinct_texts
            places, texts = distinct(values)
            numbers = np.append(self._read_texts(texts), np.nan)[places]
        return self.unmarked(numbers)

    def unmarked(self, numbers: np.ndarray) -> np.ndarray:
        """Without the numbers that mean "missing"."""
        if self.kind == "number" and self.missing_numbers:
            return np.where(np.isin(numbers, self.missing_numbers), np.nan, numbers)
        return numbers

    def _read_texts(self, texts: list[str]) -> np.ndarray:
        if self.kind == "category":
            return np.array([self._code(text) for text in texts], dtype=float)
        present = np.array([text.lower() not in MISSING_MARKS and text not in self.missing for text in texts], bool)
        spelled = [text for text, is_present in zip(texts, present, strict=True) if is_present]
        numbers = np.full(len(texts), np.nan)
        numbers[present] = (
            parse_dates(spelled, self.formats) if self.kind == "date" else [self.number(t) for t in spelled]
        )
        if self.pools_rare:
            return numbers
        for unreadable in np.flatnonzero(present & np.isnan(numbers))[:1]:
            raise TunerError(
                f"Column {self.name!r} holds {_DESCRIPTIONS[self.kind]}, but one value is {texts[unreadable]!r}. "
                "Correct it, or leave it blank if it is missing."
            )
        return numbers

    def number(self, text: str) -> float | None:
        if self.kind == "time":
            return to_hours(text)
        if self.kind == "boolean":
            return {"1": 1.0, "0": 0.0, "yes": 1.0, "no": 0.0, **TRUTH}.get(text.lower())
        if text.endswith("%") and not self.percent:
            return None  # 85% could stand for 85 or for 0.85
        number = to_number(text, self.decimal)
        return to_number(text) if number is None else number

    def _code(self, text: str) -> float:
        code = self._codes.get(loosely(text))
        if code is None:  # a code such as 00123 often arrives as the number 123
            code = self._codes_by_number.get(to_number(text))
        if code is None and self.pools_rare and text and text not in self.missing:
            return len(self.levels)
        return math.nan if code is None else code

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {loosely(level): code for code, level in enumerate(self.levels)}

    @cached_property
    def _codes_by_number(self) -> dict[float | None, int]:
        numbers = {to_number(level): code for level, code in reversed(self._codes.items())}
        return {number: code for number, code in numbers.items() if number is not None and abs(number) < 2**53}

    @cached_property
    def missing_numbers(self) -> list[float]:
        return [number for mark in self.missing if (number := to_number(mark)) is not None]

    def features(self, numbers: np.ndarray) -> np.ndarray:
        """The matrix columns made from what `read` returned."""
        if self.kind == "date":
            return date_parts(numbers)[:, self.parts]
        return (numbers - self.shift)[:, None]


@dataclass
class Schema:
    columns: list[Column]
    table_names: list[str]  # the training table's inputs, used or not, for rows that come without names

    @cached_property
    def sources(self) -> np.ndarray:
        """For each matrix column, the place in `columns` that it was made from."""
        return np.repeat(np.arange(len(self.columns)), [len(column.parts) for column in self.columns])

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def categorical(self) -> list[int]:
        return [place for place, source in enumerate(self.sources) if self.columns[source].kind == "category"]

    def encode(self, rows: Any) -> np.ndarray:
        frame = self.as_frame(rows)
        return self.matrix(self._read(frame, self._places(frame)), len(frame))

    def _read(self, frame: pd.DataFrame, places: list[int]) -> Iterator[np.ndarray]:
        ready: dict[int, np.ndarray] = {}
        if len(frame) < _FEW_ROWS and len(places) > _FEW_COLUMNS:  # making a Series of each would take most of the time
            kinds = [dtype.kind for dtype in frame.dtypes]
            pairs = zip(self.columns, places, strict=True)
            numeric = [place for column, place in pairs if column.kind == "number" and kinds[place] in "iuf"]
            ready = dict(zip(numeric, frame.take(numeric, axis=1).to_numpy(float, na_value=np.nan).T, strict=True))
        for column, place in zip(self.columns, places, strict=True):
            yield column.unmarked(ready[place]) if place in ready else column.read(frame.iloc[:, place])

    def _places(self, frame: pd.DataFrame) -> list[int]:
        """Where each column is in the frame."""
        found: dict[str, list[int]] = {}
        for place, name in enumerate(frame.columns.tolist()):
            found.setdefault(to_text(name), []).append(place)
        for name in set(self.names) - set(found):
            if alike := matching_name(name, set(found) - set(self.table_names)):
                found[name] = found.pop(alike)
        if absent := [name for name in self.names if name not in found]:
            others = [name for name in found if name not in self.names]
            hint = f" {did_you_mean(absent[0], others)}" if others else ""
            hint = hint if hint.endswith("?") else " Add every column that the model was trained on."
            raise TunerError(f"The rows have no column {', '.join(map(repr, absent))}.{hint}")
        if twice := [name for name in self.names if len(found[name]) > 1]:
            raise TunerError(f"Two columns are named {twice[0]!r}. Rename or remove one.")
        return [found[name][0] for name in self.names]

    def matrix(self, read_columns: Any, n_rows: int) -> np.ndarray:
        matrix = np.empty((len(self.sources), n_rows), dtype=np.float32)
        start = 0
        with np.errstate(over="ignore"):
            for column, numbers in zip(self.columns, read_columns, strict=True):
                matrix[start : start + len(column.parts)] = column.features(numbers).T
                start += len(column.parts)
        return np.ascontiguousarray(np.clip(matrix, -LARGEST, LARGEST, out=matrix).T)

    def as_frame(self, rows: Any) -> pd.DataFrame:
        if isinstance(rows, pd.Series):
            rows = rows.to_dict()
        if isinstance(rows, Mapping):
            rows = [rows] if all(np.ndim(value) == 0 for value in rows.values()) else pd.DataFrame(rows)
        if hasattr(rows, "to_pandas"):
            rows = rows.to_pandas()
        if not isinstance(rows, pd.DataFrame):
            if isinstance(rows, str) or not hasattr(rows, "__len__"):
                raise TunerError("Give the rows as a DataFrame, an array, a list or a dict.")
            one_row = len(self.columns) > 1 and len(rows) and np.ndim(rows[0]) == 0 and not isinstance(rows[0], Mapping)
            rows = pd.DataFrame([list(rows)] if one_row else rows)
        if list(rows.columns) != list(range(rows.shape[1])) or set(self.names) <= set(map(str, rows.columns)):
            return rows
        for names in (self.names, self.table_names):
            if rows.shape[1] == len(names):
                return rows.set_axis(names, axis=1)
        raise TunerError(
            f"A row without names needs {len(self.names)} values, in the order {self.names}; got {rows.shape[1]}."
        )
