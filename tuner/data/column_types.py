"""Deciding what each column holds."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tuner.config import Reading
from tuner.data.findings import Finding
from tuner.data.limits import MIN_LEVEL_ROWS
from tuner.data.precision import fitted_to
from tuner.data.spelling import (
    FEW_LEVELS,
    date_formats,
    decimal_mark,
    is_day_first,
    looks_like_dates,
    looks_like_durations,
    looks_like_periods,
    looks_like_serials,
    looks_like_versions,
    shown_decimal,
    spread_sample,
    telling_parts,
)
from tuner.errors import TunerError
from tuner.runtime.cells import (
    EXACT_WHOLE_NUMBERS,
    MISSING_MARKS,
    TRUTH,
    loosely,
    matching_name,
    to_hours,
    to_number,
)
from tuner.runtime.column import Column, Distinct, distinct_texts
from tuner.runtime.dates import SERIAL, from_serials
from tuner.runtime.periods import PERIOD
from tuner.runtime.schema import Schema

_STRAY_SHARE = 0.05  # of a column's values may be unreadable before it counts as text
_MANY_LEVELS = 20  # past this, a level may well be one person's name or number
_MANY_RARE_TEXTS = 5  # and so may these, in any column
_SMALL_TABLE_ROWS = 100  # in which ordinary levels are rare too
_NATIVE_KINDS = {"b": "boolean", "i": "number", "u": "number", "f": "number", "m": "duration", "M": "date"}
_CASE_CLASHES = 3  # pairs such as aB3 and Ab3, with which a column's case is taken to matter
_TYPICAL_ROWS = 10_000
_LARGEST_FLOAT = np.finfo(float).max  # JSON has no infinity
_CODE = re.compile(r"0\d+|\d{16,}")


@dataclass
class Typed:
    column: Column
    numbers: np.ndarray  # as `column.read` gives them


@dataclass
class ColumnTyper:
    frame: pd.DataFrame
    reading: Reading
    separator: str = ","
    missing_values: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    _last_distinct: dict[object, Distinct] = field(default_factory=dict)

    def type_of(self, name: str, forced: str | None = None) -> Typed:
        """A text is a category here, so that the audit can tell its rows apart."""
        values = self.frame[name]
        kind = values.dtype.kind
        if kind == "c":
            raise TunerError(f"Column {name!r} holds complex numbers. Split it into two columns or drop it.")
        native = _NATIVE_KINDS.get(kind)
        if forced in ("category", "text") or (
            forced is None and (_is_categorical(values) or _holds_long_codes(values))
        ):
            column = self._category(name)
        elif forced is None and _holds_compact_dates(values):
            column = self._from_text(name, forced)
        elif native and (forced in (None, native) or (forced in ("number", "duration") and native != "date")):
            column = Column(name, "duration" if forced == "duration" else native, missing=self.missing_values)
        else:
            column = self._from_text(name, forced)
        numbers = column.read(values, self.distinct)
        if forced is None and column.kind == "number" and looks_like_serials(name, numbers):
            column = Column(name, "date", missing=column.missing, formats=[SERIAL])
            numbers = column.read(values, self.distinct)
        return finished(column, numbers)

    def pooled(self, typed: Typed, always: bool = False) -> Typed:
        """A column of many levels with its rare ones pooled, so that no model holds their names."""
        column = typed.column
        if column.kind != "category":
            stray_texts = len(column.missing) - len(self.missing_values)
            if stray_texts <= _MANY_RARE_TEXTS:
                return typed
            return Typed(replace(column, missing=self.missing_values, pools_rare=True), typed.numbers)
        counts = np.bincount(typed.numbers[~np.isnan(typed.numbers)].astype(int), minlength=len(column.levels))
        common = [level for level, count in zip(column.levels, counts, strict=True) if count >= MIN_LEVEL_ROWS]
        rare = len(column.levels) - len(common)
        has_many_rare = rare > _MANY_RARE_TEXTS and len(typed.numbers) >= _SMALL_TABLE_ROWS
        if not always and not (rare and (len(column.levels) > _MANY_LEVELS or has_many_rare)):
            return typed
        column = replace(column, levels=common, missing=self.missing_values, pools_rare=True)
        return Typed(column, column.read(self.frame[column.name], self.distinct))

    def respelled(self, schema: Schema) -> Schema:
        """A trained schema, reading numbers and dates as this table spells them."""
        columns = []
        for column in schema.columns:
            name = matching_name(column.name, self.frame.columns)
            if name and column.kind in ("number", "date") and self.frame[name].dtype.kind in "OU":
                texts = [text for text in self.counts(name) if not self.is_missing(text)]
                if column.kind == "number":
                    trained = "," if column.decimal == "," and self.separator != "," else None
                    column = replace(column, decimal=self._decimal(column.name, texts, trained))
                elif column.kind == "date" and PERIOD not in column.formats:
                    found = date_formats(column.name, texts, self.reading.day_first, is_day_first(column.formats))
                    column = replace(column, formats=list(dict.fromkeys([*found, *column.formats])))
            columns.append(column)
        return replace(schema, columns=columns)

    def distinct(self, values: pd.Series) -> Distinct:
        if values.name not in self._last_distinct:
            self._last_distinct = {values.name: distinct_texts(values)}
        return self._last_distinct[values.name]

    def counts(self, name: str) -> Counter[str]:
        places, texts = self.distinct(self.frame[name])
        counts: Counter[str] = Counter()
        for text, count in zip(texts, np.bincount(places + 1, minlength=len(texts) + 1)[1:].tolist(), strict=True):
            counts[text] += count
        return counts

    def is_missing(self, text: str) -> bool:
        return text.lower() in MISSING_MARKS or text in self.missing_values

    def _category(self, name: str, counts: Counter[str] | None = None) -> Column:
        # Commonest first: codes then mean something to a tree, and do not depend on spelling.
        spellings: dict[str, str] = {}
        totals: Counter[str] = Counter()
        counts = counts or self.counts(name)
        key = str if _is_case_sensitive(counts) else loosely
        for text, count in counts.most_common():
            if text and text not in self.missing_values:
                totals[spellings.setdefault(key(text), text)] += count
        return Column(name, "category", [text for text, _ in totals.most_common()])

    def _from_text(self, name: str, forced: str | None) -> Column:
        counts = self.counts(name)
        texts = [text for text in counts if not self.is_missing(text)]
        if not texts and (forced or len(counts) < 2):
            return Column(name, forced or "number", missing=self.missing_values)
        if forced is None and texts and set(texts) <= set(TRUTH):
            return Column(name, "boolean", missing=self.missing_values)
        column = self._best_reading(name, texts, forced)
        if column is None:
            return self._category(name, counts)
        unread = [texts[place] for place in np.flatnonzero(np.isnan(column.parsed(texts)))]
        strays = sum(counts[text] for text in unread)
        share = strays / sum(counts[text] for text in texts)
        is_scale = len(texts) <= FEW_LEVELS and strays > 1  # such as 0, 1, 2, 3+
        if forced is None and unread and (is_scale or (share > _STRAY_SHARE and strays > 1)):
            if share < (0.5 if column.kind == "date" else 0.2) and not is_scale:
                raise TunerError(
                    f"Column {name!r} holds mostly {column.kind}s, but {strays} values such as {unread[0]!r} are not. "
                    "Correct them, list them in `missing_values`, or set the column's type (--types "
                    f"'{name}=category')."
                )
            return self._category(name, counts)
        if share == 1:
            raise TunerError(
                f"Column {name!r} cannot be read as {column.kind}s: it holds values such as {unread[0]!r}."
            )
        if unread:
            message = (
                f"{strays} value(s) of {name!r}, such as {unread[0]!r}, are not {column.kind}s and count as missing."
            )
            self.findings.append(Finding("unreadable_values", [name], message))
        return replace(column, missing=[*self.missing_values, *unread])

    def _best_reading(self, name: str, texts: list[str], forced: str | None) -> Column | None:
        """The kind that most of the values fit, if any."""
        sample = spread_sample(texts)
        numbers = sum(to_number(text) is not None or to_number(text, ",") is not None for text in sample)
        is_numeric = numbers >= max(len(sample) / 2, 1)
        if forced in (None, "date") and not is_numeric and looks_like_periods(texts):
            return Column(name, "date", formats=[PERIOD])
        is_dated = looks_like_dates(texts) and (not is_numeric or all(map(_is_compact_date, sample)))
        if forced == "date" or (forced is None and is_dated):
            formats = date_formats(name, texts, self.reading.day_first)
            is_serial = not np.isnan(from_serials(np.array([to_number(text) for text in sample], float))).any()
            return Column(name, "date", formats=[SERIAL] if is_serial else formats)
        if forced == "duration" or (not is_numeric and looks_like_durations(texts)):
            return Column(name, "duration")
        if forced == "number" or (
            is_numeric and not any(map(_CODE.fullmatch, texts)) and not looks_like_versions(texts)
        ):
            is_percent = any(text.endswith("%") for text in sample)
            return Column(name, "number", decimal=self._decimal(name, texts), percent=is_percent)
        if sum(to_hours(text) is not None for text in sample) > len(sample) / 2:
            return Column(name, "time")
        return None

    def _decimal(self, name: str, texts: list[str], trained: str | None = None) -> str:
        return self.reading.decimal or decimal_mark(name, texts, self._table_decimal or trained, self.separator)

    @cached_property
    def _table_decimal(self) -> str | None:
        marks: Counter[str | None] = Counter()
        for _, values in self.frame.head(1000).items():
            if values.dtype.kind in "OU":
                marks[shown_decimal([text.strip() for text in values.tolist() if isinstance(text, str)])] += 1
            elif values.dtype.kind == "f" and np.nansum(np.modf(values.to_numpy(float, na_value=np.nan))[0] ** 2):
                marks["."] += 1
        return next((mark for mark, _ in marks.most_common() if mark), None)


def _is_categorical(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def _is_compact_date(text: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])", text))


def _holds_compact_dates(values: pd.Series) -> bool:
    if values.dtype.kind not in "iuf":
        return False
    if not 1.9e7 < np.fmax.reduce(np.asarray(values.array[:100], float), initial=0) < 2.1e7:
        return False
    return all(map(_is_compact_date, distinct_texts(values)[1]))


def _holds_long_codes(values: pd.Series) -> bool:
    """Whole numbers that even 64 bits cannot tell apart."""
    if values.dtype.kind not in "iu":
        return False
    distinct = values.head(_TYPICAL_ROWS).dropna()
    if distinct.empty or max(abs(int(distinct.min())), int(distinct.max())) < EXACT_WHOLE_NUMBERS:
        return False
    return distinct.astype(float).nunique() < 0.9 * distinct.nunique()


def _is_case_sensitive(texts: Iterable[str]) -> bool:
    """People vary between yes, Yes and YES. Only codes differ in other ways."""
    mixed = [text for text in texts if " " not in text and not (text.islower() or text.isupper())]
    spellings = Counter(text.lower() for text in mixed)
    return sum(spellings[text.lower()] > 1 for text in mixed if text[:1].islower()) >= _CASE_CLASHES


def finished(column: Column, numbers: np.ndarray) -> Typed:
    if column.kind == "date":
        column.parts = telling_parts(np.unique(numbers[np.isfinite(numbers)]))
    elif column.kind in ("number", "duration"):
        column = fitted_to(column, numbers)
    if column.kind != "category" and not np.isnan(numbers).any():
        sample = np.sort(numbers[:: len(numbers) // _TYPICAL_ROWS + 1])
        column.typical = float(np.clip(sample[len(sample) // 2], -_LARGEST_FLOAT, _LARGEST_FLOAT))
    return Typed(column, numbers)


def describe(column: Column) -> str:
    if column.is_exposure:
        return "exposure"
    if column.kind == "text":
        return f"text, {len(column.levels):,} words, the first {len(column.parts):,} of each row"
    if column.kind == "category":
        return f"category, {len(column.levels):,} levels" + ", with rare values pooled" * column.pools_rare
    if column.formats == [SERIAL]:
        return "date, as a spreadsheet's serial number"
    if column.formats:
        return f"date, {' or '.join(column.formats)}"
    return column.kind + (", decimal comma" if column.decimal == "," else "") + (", percent" if column.percent else "")
