"""How the user's own table holds each column, so that code without this package can read it as we did."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tuner.runtime.cells import to_text
from tuner.runtime.column import Column
from tuner.runtime.periods import PERIOD

_SAMPLED_ROWS = 20_000
PANDAS_MISSING = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>"}
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_MOST_MARKS = 5  # texts that stand for a missing number; more might be private notes


@dataclass(frozen=True)
class Held:
    heading: Any  # the column's label or, where labels are not all text, its position among the inputs
    dtype: str  # number, nullable (or truth values), category, text, object, datetime or timedelta
    # Pairs of a spelling and what it is read as: another spelling, or None for missing.
    respellings: list[list[Any]] = field(default_factory=list)
    levels_are_numbers: bool = False
    is_decorated: bool = False  # numbers with currency signs, thousands marks or the like
    has_iso_dates: bool = False  # beside those in the column's format
    has_strays: bool = False  # further text that counts as missing


@dataclass(frozen=True)
class Source:
    columns: dict[str, Held]  # the inputs in use, and the target
    target: Column
    weight: Any  # the heading of the column of weights, if there is one
    has_other_columns: bool
    reader: str = "read_csv"  # pandas' function for the file, and its options
    options: dict[str, Any] = field(default_factory=dict)
    group: Any = None  # the heading of the stated column of groups

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Source:
        parts: dict[str, Any] = {"columns": {name: Held(**held) for name, held in stored["columns"].items()}}
        parts["target"] = Column(**stored["target"])
        return cls(**stored | parts)

    @classmethod
    def guessed(cls, columns: list[Column], target: Column, weight: str | None) -> Source:
        """For a study that did not keep one: as tolerant as text needs."""
        held = {each.name: Held(each.name, "text", has_strays=True) for each in [*columns, target]}
        return cls(held, target, weight, has_other_columns=True)


def held_as(heading: Any, values: pd.Series, column: Column, numbers: np.ndarray, is_typed: bool) -> Held:
    """`numbers` are what the values were read as. A source that is not typed leaves that to its reader."""
    dtype = _dtype(values)
    if column.kind == "category":
        is_numeric = pd.api.types.is_numeric_dtype(values.dtype.categories if dtype == "category" else values)
        return Held(heading, dtype, _other_spellings(values, numbers, is_numeric, column), is_numeric)
    if column.kind == "text" or dtype not in ("text", "object", "category"):
        return Held(heading, dtype)
    unread = [each for each in values[np.isnan(numbers)].dropna().unique().tolist() if isinstance(each, str)]
    respellings: list[list[Any]] = [[text, None] for text in unread if len(unread) <= _MOST_MARKS]
    if PERIOD in column.formats:
        days = dict(zip(values.tolist(), numbers.astype("datetime64[D]").astype(str).tolist(), strict=True))
        respellings += [[str(text), day] for text, day in days.items() if day != "NaT"]
    sample, is_decorated = np.flatnonzero(~np.isnan(numbers))[:: len(numbers) // _SAMPLED_ROWS + 1], False
    if column.kind in ("number", "boolean"):
        as_they_are = pd.to_numeric(values.iloc[sample].astype(object), errors="coerce").astype(float)
        is_decorated = not np.allclose(as_they_are, numbers[sample] + float(column.origin), rtol=1e-6, atol=0)
    if not is_typed and column.kind == "number" and not is_decorated and set(unread) <= PANDAS_MISSING:
        return Held(heading, "number")
    is_iso = column.kind == "date" and values.iloc[sample].astype(str).str.match(_ISO_DATE).any()
    has_iso_dates = bool(is_iso and column.formats and not column.formats[0].startswith(("%Y-", PERIOD)))
    return Held(heading, dtype, respellings, False, is_decorated, has_iso_dates, len(unread) > _MOST_MARKS)


def _dtype(values: pd.Series) -> str:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    if dtype.kind in "biuf" and not isinstance(dtype, pd.ArrowDtype):  # which LightGBM refuses
        return "number" if isinstance(dtype, np.dtype) and dtype.kind != "b" else "nullable"
    if dtype.kind in "Mm":
        return "datetime" if dtype.kind == "M" else "timedelta"
    return "text" if dtype == "str" and isinstance(dtype, pd.StringDtype) else "object"


def _other_spellings(values: pd.Series, codes: np.ndarray, is_numeric: bool, column: Column) -> list[list[Any]]:
    """Each level's commonest spelling stands for its others. Pooled levels stay unnamed."""
    places, distinct = values.array.factorize()
    present = places >= 0
    counts, code_of = np.bincount(places[present], minlength=len(distinct)), np.full(len(distinct), np.nan)
    code_of[places[present]] = codes[present]
    spellings, pairs = distinct.tolist(), []
    usual: dict[float, Any] = {}
    for place in np.argsort(-counts, kind="stable").tolist():
        code, spelling = code_of[place], spellings[place] if is_numeric else str(spellings[place])
        if np.isnan(code):
            pairs.append([spelling, None])
        elif code < len(column.levels) and usual.setdefault(code, spelling) != spelling:
            pairs.append([spelling, usual[code]])
    return pairs


def headings_of(names: list[str], given: list[Any], left_out: set[str]) -> dict[str, Any]:
    """By our name. scikit-learn takes labels that are not text for positions, in a table without `left_out`."""
    if all(isinstance(each, str) for each in given):
        spelled = {to_text(each): each for each in given}
        return {name: spelled.get(name, name) for name in names}
    inputs = [name for name in names if name not in left_out]
    return {name: name for name in left_out} | {name: place for place, name in enumerate(inputs)}
