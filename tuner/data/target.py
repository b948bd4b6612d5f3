"""The column to predict: which task it sets, and its labels."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from tuner.config import StudyConfig
from tuner.data.column_types import ColumnTyper, Typed
from tuner.data.limits import MAX_CLASSES
from tuner.data.spelling import looks_like_durations, words_of
from tuner.errors import TunerError, did_you_mean
from tuner.metrics import METRICS, listed_as
from tuner.runtime.cells import TRUTH, to_text
from tuner.runtime.column import Column

_CLASSES = "classes"
_NO_LABEL = {"nan", "?", "n/a", "#n/a", "null", "<na>", "na", "\\n"}
_LABEL_WORDS = {"none", "nil"}  # which mean "missing" among amounts
_LONG_NUMBER = re.compile(r"-?[1-9]\d{15,17}|[1-8]\d{18}")  # as fits 64 bits
_CLASS_WORDS = {"class", "label", "type", "category", "species", "cluster", "segment", "digit"}
_AMOUNT_WORDS = {
    "grade",
    "score",
    "mark",
    "count",
    "rating",
    "price",
    "point",
    "number",
    "amount",
    "response",
    "profit",
    "unit",
}


@dataclass(frozen=True)
class Target:
    task: str
    values: np.ndarray  # numbers, or places in `classes`; NaN where missing
    column: Column
    read: np.ndarray  # as the column gives them
    classes: list[Any] | None = None
    are_bytes: bool = False  # as given; `classes` has them as text

    def place_of(self, label: Any) -> int:
        """The positive class: `label` or, by default, the last."""
        texts = [to_text(known) for known in self.classes or []]
        if label is None:
            return len(texts) - 1
        if self.task != "binary":
            raise TunerError(f"positive_class applies to two classes, and this task is {self.task}. Remove it.")
        if to_text(label) not in texts:
            raise TunerError(f"positive_class {label!r} is not a label. {did_you_mean(str(label), texts)}")
        return texts.index(to_text(label))


def read_target(typer: ColumnTyper, name: str, config: StudyConfig, typed_source: bool) -> Target:
    values, stated_task = typer.frame[name], _stated_task(config)
    wants_numbers = stated_task in ("regression", "ranking")
    wants_classes = stated_task == _CLASSES
    typed = _typed(typer, name, config.types.get(name), stated_task, typed_source)
    kind, numbers = typed.column.kind, typed.numbers.copy()
    if kind == "date":
        raise TunerError(f"The target {name!r} holds dates. Predict a number instead, such as the days until then.")
    if kind == "category":
        levels = typed.column.levels
        is_code_list = all(re.fullmatch(r"(?!YES)[A-Z]{2,5}", level) for level in levels)  # where NA is a place
        unlabelled = [code for code, level in enumerate(levels) if level.lower() in _NO_LABEL and not is_code_list]
        numbers[np.isin(numbers, unlabelled)] = np.nan
    else:
        _check_read(typer, typed)
    distinct, firsts, counts = np.unique(numbers, return_index=True, return_counts=True)
    distinct, firsts, counts = (array[~np.isnan(distinct)] for array in (distinct, firsts, counts))
    if len(distinct) < 2:
        held = f"the one value {to_text(values.iloc[firsts[0]])!r}" if len(distinct) else "no values"
        raise TunerError(
            f"The target {name!r} holds {held}, so there is nothing to predict: one class or a constant. "
            "Choose a target that varies."
        )
    has_classes = kind in ("category", "boolean") or (kind != "duration" and _are_classes(name, distinct, counts))
    if wants_numbers or not (wants_classes or has_classes):
        return Target(stated_task or "regression", numbers, typed.column, numbers)
    _check_classes(name, config.task, len(distinct), int(counts.sum()))
    if kind == "category":
        firsts = _commonest_spellings(values, numbers)
    if typed_source or kind == "category":
        labels = [_plain(label if typed_source else to_text(label)) for label in values.iloc[firsts]]
    else:
        as_label: Any = bool if kind == "boolean" else float if (distinct % 1).any() else int
        labels = [as_label(number) for number in distinct]
    if all(isinstance(label, str) and _LONG_NUMBER.fullmatch(label) for label in labels) and not typed_source:
        labels = [int(label) for label in labels]
    if len({isinstance(label, str) for label in labels}) > 1:
        labels = [to_text(label) for label in labels]
    places = np.argsort(np.argsort(np.array(labels, dtype=object)))
    codes = np.append(places, np.nan)[np.searchsorted(distinct, numbers)]
    task, are_bytes = "binary" if len(labels) == 2 else "multiclass", isinstance(values.iloc[firsts[0]], bytes)
    return Target(task, codes, typed.column, numbers, sorted(labels), are_bytes)


def _stated_task(config: StudyConfig) -> str | None:
    """Regression, ranking or classes, as far as the settings tell."""
    metric = listed_as(config.metric) if isinstance(config.metric, str) else None
    task: str | None = None
    if config.task:
        task = config.task if config.task in ("regression", "ranking") else _CLASSES
    elif metric in METRICS and metric != "gini":  # which suits amounts and two classes alike
        task = {"values": "regression", "order": "ranking"}.get(METRICS[metric].reads, _CLASSES)
    if config.exposure and task not in (None, "regression"):
        raise TunerError("`exposure` applies to a regression of counts or amounts. Remove it, or change the task.")
    return "regression" if config.exposure else task


def _typed(typer: ColumnTyper, name: str, stated_type: str | None, task: str | None, typed_source: bool) -> Typed:
    if task in ("regression", "ranking"):
        typed = typer.type_of(name, stated_type or (None if _holds_other_amounts(typer, name) else "number"))
        if typed.column.kind == "category":
            raise TunerError(f"The target {name!r} must hold numbers for a {task}, but its type is category.")
        return typed
    typed = typer.type_of(name, stated_type)
    if (
        stated_type is None
        and typed.column.kind == "number"
        and _has_labels_in_words(typer, typed, task == _CLASSES, typed_source)
    ):
        return typer.type_of(name, "category")
    return typed


def _holds_other_amounts(typer: ColumnTyper, name: str) -> bool:
    """Whether it holds amounts that are not spelled as numbers: durations, or true and false."""
    if typer.frame[name].dtype.kind not in "OU":
        return False
    texts = [text for text in typer.counts(name) if not typer.is_missing(text)]
    return bool(texts) and (set(texts) <= set(TRUTH) or looks_like_durations(texts))


def _has_labels_in_words(typer: ColumnTyper, typed: Typed, wants_classes: bool, typed_source: bool) -> bool:
    """Whether, read as numbers, two labels would become one, or a label such as None would be lost."""
    name, numbers = typed.column.name, typed.numbers
    if typer.frame[name].dtype.kind not in "OU":
        return False
    distinct, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if not (wants_classes or len(distinct) == 1 or (len(distinct) and _are_classes(name, distinct, counts))):
        return False
    texts = typer.counts(name)
    spellings = [text for text in texts if not typer.is_missing(text)]
    has_twins = typed_source and len(spellings) - len(_unread(typer, typed)) > len(distinct)
    return has_twins or any(text.lower() in _LABEL_WORDS and text not in typer.missing_values for text in texts)


def _unread(typer: ColumnTyper, typed: Typed) -> list[str]:
    return typed.column.missing[len(typer.missing_values) :]


def _check_read(typer: ColumnTyper, typed: Typed) -> None:
    """Rows that are lost for their spelling are rarely random ones."""
    name, wrong = typed.column.name, _unread(typer, typed) or typed.numbers[np.isinf(typed.numbers)].tolist()
    if wrong:
        raise TunerError(
            f"The target {name!r} holds {typed.column.kind}s, but one value is {wrong[0]!r}. Correct it or, if such "
            "rows have no target, list it in `missing_values`."
        )


def _commonest_spellings(values: pd.Series, codes: np.ndarray) -> np.ndarray:
    """For each code in order, a row that spells it as most do."""
    _, rows, counts = np.unique(values.array.factorize()[0], return_index=True, return_counts=True)
    rows = rows[np.argsort(-counts, kind="stable")]
    rows = rows[~np.isnan(codes[rows])]
    return rows[np.unique(codes[rows], return_index=True)[1]]


def _plain(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) and not isinstance(label, pd.Timestamp) else label
    if isinstance(label, Decimal):
        return int(label) if label == int(label) else float(label)
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    return label if isinstance(label, bool | int | float) else str(label)


def _are_classes(name: str, distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whether numbers are class codes: two values, or a few consecutive whole ones that are each common."""
    if len(distinct) == 2:
        return True
    words = {form for word in words_of(name) for form in (word, word.removesuffix("s"))}
    if (distinct % 1).any() or words & _AMOUNT_WORDS:
        return False
    if words & _CLASS_WORDS:
        return counts.mean() >= 5
    is_tally = (
        len(distinct) > 3 and distinct[0] == 0 and (np.diff(counts[1:]) < 0).all() and counts[0] > 10 * counts[-1]
    )
    return (
        np.ptp(distinct) < min(10, len(distinct) + 1)
        and counts.mean() >= (25 if len(distinct) == 3 else 50)
        and not is_tally
    )


def _check_classes(name: str, task: str | None, n_classes: int, n_rows: int) -> None:
    if task == "binary" and n_classes > 2:
        raise TunerError(f"The task is binary, but the target {name!r} has {n_classes} classes. Use task multiclass.")
    if n_classes > MAX_CLASSES or (n_classes > 20 and n_classes > n_rows / 2):
        raise TunerError(
            f"The target {name!r} has {n_classes:,} different labels in {n_rows:,} rows; the limit is {MAX_CLASSES} "
            "classes, with two rows each on average. Merge rare labels or, if they are amounts, set task regression."
        )
