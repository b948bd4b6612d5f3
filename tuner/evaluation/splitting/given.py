"""The user's own folds: a splitter, index pairs or masks, or a validation table."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.column_types import Typed
from tuner.data.dataset import GIVEN, VALIDATION, Dataset
from tuner.data.time_columns import timelines
from tuner.errors import TunerError, one_line
from tuner.evaluation.splitting.parts import Pair, apart


def given_folds(data: Dataset, cv: Any) -> list[Pair]:
    """None at all if the folds are ours to make."""
    rows = np.flatnonzero(data.origin == GIVEN)
    if (data.origin == VALIDATION).any():
        valid = np.flatnonzero(data.origin == VALIDATION)
        if data.group_column and not len(apart(data, rows, valid)):
            raise TunerError(
                f"Every value of {data.group_column!r} is also in `validation`, so no row is left to train on. If "
                "they are other groups there, number them apart."
            )
        return [(rows, valid)]
    if cv is None or isinstance(cv, int):
        return []
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TunerError(f"cv must be a number of folds, a scikit-learn splitter or a list of index pairs; got {cv!r}.")
    if isinstance(cv, tuple | list) and len(cv) == 2 and all(getattr(part, "ndim", None) == 1 for part in cv):
        raise TunerError("cv is one (train, validation) pair. Put it in a list: cv=[(train, validation)].")
    try:
        if isinstance(cv, Iterable) or hasattr(cv, "test_fold"):  # these name rows of the table as it was given
            listed = cv if isinstance(cv, Iterable) else cv.split()
            pairs = [(_named(data, rows, train), _named(data, rows, valid)) for train, valid in listed]
        else:
            groups = pd.factorize(data.keys[rows])[0] if data.group_column else None
            listed = cv.split(data.matrix[rows], data.target[rows], groups)
            pairs = [(rows[train], rows[valid]) for train, valid in listed]
    except TunerError:
        raise
    except (ValueError, IndexError, TypeError) as error:
        remedy = " Name the column of groups in `group`." if "groups" in str(error) and not data.group_column else ""
        name = type(cv).__name__
        raise TunerError(f"The splitter {name} cannot split these rows ({one_line(error)}).{remedy}") from None
    if not pairs:
        raise TunerError("cv gives no folds. If it is a generator that was used before, pass a list.")
    if not any(len(valid) and len(np.setdiff1d(train, valid)) for train, valid in pairs):
        raise TunerError("No fold in cv has both validation rows and other rows to train on.")
    return pairs


def with_time_of_given_folds(data: Dataset, cv: Any) -> Dataset:
    """If the user's folds run forward along a date or period, that is the study's time column."""
    if data.time_column or isinstance(cv, int | None):
        return data
    pairs, places = given_folds(data, cv), data.schema.first_places
    inputs = [
        Typed(column, data.matrix[:, place].astype(float) + column.shift)
        for column, place in zip(data.schema.columns, places, strict=True)
    ]
    for timeline in timelines(inputs):
        if run_forward(pairs, timeline.moments):
            return replace(data, time=timeline.moments, time_column=timeline.name, time_cycle=timeline.cycle)
    return data


def _named(data: Dataset, rows: np.ndarray, part: Any) -> np.ndarray:
    places, length = np.asarray(part), data.table_rows
    if places.dtype == bool:
        if places.shape != (length,):
            raise TunerError(f"A mask in cv has {places.size:,} values, and the table has {length:,} rows.")
        places = np.flatnonzero(places)
    if places.ndim != 1 or (places.size and places.dtype.kind not in "iu"):
        raise TunerError("Each fold in cv must be a pair of arrays of row positions, or of boolean masks.")
    if len(places) == length > 2 and np.isin(places, (0, 1)).all():
        raise TunerError("A fold in cv holds only 0 and 1. If it is a mask, make it boolean with .astype(bool).")
    if (outside := places[(places < 0) | (places >= length)]).size:
        raise TunerError(
            f"cv names row {outside[0]}, and the table's rows are 0 to {length - 1}. Give positions in this table, "
            "not labels of its index."
        )
    return rows[np.isin(data.positions[rows], places)]


def run_forward(pairs: list[Pair], time: np.ndarray) -> bool:
    return all(time[train].max() < time[valid].min() for train, valid in pairs if len(train) and len(valid))
