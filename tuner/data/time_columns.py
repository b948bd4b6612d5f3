"""Columns that say when a row happened, and whether later rows are harder to predict than random ones."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tuner.data.column_types import Typed
from tuner.data.drift import drift_share
from tuner.data.entities import forms_panel
from tuner.data.identifiers import could_be_codes
from tuner.data.quick_model import QuickModel, is_worse, random_sample
from tuner.data.spelling import words_of

# A year of birth or of building describes a thing. New rows will not all have later ones.
_ATTRIBUTE = re.compile(
    r"birth|born|\bdob\b|buil[td]|constr|renov|remod|\bblt\b|model|manufact|vintage|founded|establish|expir|graduat"
)
_CALENDAR_WORDS = {"year", "yr", "fy", "date", "datetime", "timestamp", "period", "wave"}
_CYCLES = {"quarter": 4, "qtr": 4, "month": 12, "mnth": 12, "mo": 12, "week": 53, "day": 31}  # with their lengths
_VAGUE_WORDS = {"time", "t", "step", "season", "ts"}
_FILLERS = {"id", "no", "nr", "num", "number", "index", "idx", "of", "fiscal", "calendar", "sale", "sold", "block"}
_CALENDAR_RANGES = [(1800, 2200), (180_001, 220_012), (3e8, 4e9), (3e11, 4e12)]  # years, YYYYMM, Unix s and ms
_FEWEST_MOMENTS = 4
_MOST_BLANK = 0.1
_FEWEST_ROWS = 60
_CHECKED_COLUMNS = 4
_WINDOWS = [(0.8, 1.0), (0.6, 0.8)]  # as shares of the rows, in time order
_RANDOM_FOLDS = 3  # which train on about as many rows as precede those windows
_HARDER = 1.2  # times the squared error; the quick model's own noise reaches nearly as far


@dataclass(frozen=True)
class Timeline:
    name: str
    moments: np.ndarray  # one a row; a row without one counts as the earliest
    cycle: str | None = None  # the column that gives a year's month, quarter or week


def timelines(inputs: list[Typed]) -> list[Timeline]:
    """Those that names and values suggest: dates first, and a year together with its month or quarter."""
    found = []
    for typed in sorted(inputs, key=lambda typed: typed.column.kind != "date"):
        if not _tells_time(typed, inputs) or np.mean(~np.isfinite(typed.numbers)) > _MOST_BLANK:
            continue
        cycle, moments = _cycle_within(typed, inputs), typed.numbers
        if cycle:
            moments = moments + np.nan_to_num(cycle.numbers) / (_CYCLES[_own_words(cycle)[0]] + 1)
        is_known = np.isfinite(moments)
        if len(pd.unique(moments[is_known])) >= _FEWEST_MOMENTS:
            moments = np.where(is_known, moments, moments[is_known].min())
            found.append(Timeline(typed.column.name, moments, cycle.column.name if cycle else None))
    return found[:_CHECKED_COLUMNS]


def hardest(candidates: list[Timeline], model: QuickModel, rows: np.ndarray, keys: np.ndarray) -> Timeline | None:
    """The one along which rows are most clearly harder to predict from the past alone. `model` is of `rows`."""
    if len(rows) < _FEWEST_ROWS:
        return None
    keys = keys[rows]
    times = [name for timeline in candidates for name in (timeline.name, timeline.cycle) if name]
    random_errors = model.errors_out_of_fold(keys % _RANDOM_FOLDS)
    timeless_errors = model.errors_out_of_fold(keys % _RANDOM_FOLDS, without=times)
    inputs = model.matrix[:, ~model.is_category & ~np.isin(model.names, times)]
    costs = []
    for timeline in candidates:
        moments = timeline.moments[rows]
        drift = drift_share(timeless_errors, inputs, moments, keys)
        costs.append(max(drift, _excess_error_ahead(model, moments, random_errors)))
    if not max(costs):
        return None
    # A date and its own year tell the same story, and the finer one comes first.
    return next(timeline for timeline, cost in zip(candidates, costs, strict=True) if cost >= max(costs) / 2)


def _excess_error_ahead(model: QuickModel, moments: np.ndarray, random_errors: np.ndarray) -> float:
    """The share of the squared error that comes of training on the past alone, or 0 if that may be chance."""
    errors = np.full(len(moments), np.nan)
    for window in _WINDOWS:
        origin, end = np.quantile(moments, window, method="lower")
        origin = min(origin, moments[moments < end].max(initial=-np.inf))
        is_ahead = (moments > origin) & (moments <= end) & np.isfinite(origin)
        errors[is_ahead] = model.errors(moments <= origin)[is_ahead]
    is_scored = ~np.isnan(errors)
    if not is_scored.any() or not is_worse(errors[is_scored], random_errors[is_scored], _HARDER):
        return 0.0
    return float(1 - np.mean(random_errors[is_scored] ** 2) / np.mean(errors[is_scored] ** 2))


def _own_words(typed: Typed) -> list[str]:
    return [word for word in words_of(typed.column.name) if word not in _FILLERS]


def _tells_time(typed: Typed, inputs: list[Typed]) -> bool:
    words, kind = _own_words(typed), typed.column.kind
    if kind not in ("date", "number") or _ATTRIBUTE.search(" ".join(words)):
        return False
    if kind == "date":
        return True
    word = words[0] if len(words) == 1 else None
    if word in _CALENDAR_WORDS:
        return True
    sample = typed.numbers[random_sample(len(typed.numbers))] if word or could_be_codes(typed) else np.zeros(0)
    sample = sample[np.isfinite(sample)]
    if not len(sample):
        return False
    is_calendar = any(low <= sample.min() and sample.max() <= high for low, high in _CALENDAR_RANGES)
    if is_calendar and set(words) & {*_CALENDAR_WORDS, *_CYCLES, *_VAGUE_WORDS, "yearmonth", "yyyymm"}:
        return True
    if word in _CYCLES and sample.max() > _CYCLES[word] + 1:
        return True
    return (is_calendar or word in _CYCLES or word in _VAGUE_WORDS) and _arranges_the_table(typed, inputs)


def _arranges_the_table(typed: Typed, inputs: list[Typed]) -> bool:
    """Whether the rows are sorted by it, or are one for each entity at each of its values."""
    steps = np.diff(typed.numbers)
    if not (steps > 0).any() or not (steps < 0).any():
        return True
    others = [other for other in inputs if other is not typed and could_be_codes(other)]
    return any(forms_panel(other.numbers, typed.numbers) for other in others)


def _cycle_within(year: Typed, inputs: list[Typed]) -> Typed | None:
    if year.column.kind == "number" and _own_words(year)[-1:] in (["year"], ["yr"], ["fy"]):
        for typed in inputs:
            words = _own_words(typed)
            if typed.column.kind == "number" and len(words) == 1 and words[0] in _CYCLES and words[0] != "day":
                places = np.nan_to_num(typed.numbers)
                if places.min() >= 0 and places.max() <= _CYCLES[words[0]]:
                    return typed
    return None
