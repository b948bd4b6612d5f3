"""The user's own folds: a splitter, index pairs or masks, or a validation table."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.dataset import GIVEN, VALIDATION, Dataset
from tuner.errors import TunerError, one_line
from tuner.evaluation.splitting.parts import Pair


def given_folds(data: Dataset, cv: Any) -> list[Pair]:
    """None at all if the folds are ours to make."""
    rows = np.flatnonzero(data.origin == GIVEN)
    if (data.origin == VALIDATION).any():
        return [(rows, np.flatnonzero(data.origin == VALIDATION))]
    if cv is None or isinstance(cv, int):
        return []
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TunerError(f"cv must be a number of folds, a scikit-learn splitter or a list of index pairs; got {cv!r}.")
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
        raise TunerError(f"The splitter {type(cv).__name__} cannot split these rows ({one_line(error)}).") from None
    if not pairs:
        raise TunerError("cv gives no folds. If it is a generator that was used before, pass a list.")
    return pairs


def _named(data: Dataset, rows: np.ndarray, part: Any) -> np.ndarray:
    places, length = np.asarray(part), data.table_rows
    if places.dtype == bool:
        if places.shape != (length,):
            raise TunerError(f"A mask in cv has {places.size:,} values, and the table has {length:,} rows.")
        places = np.flatnonzero(places)
    if places.ndim != 1 or (places.size and places.dtype.kind not in "iu"):
        raise TunerError("Each fold in cv must be a pair of arrays of row positions, or of boolean masks.")
    if (outside := places[(places < 0) | (places >= length)]).size:
        raise TunerError(
            f"cv names row {outside[0]}, and the table's rows are 0 to {length - 1}. Give positions in this table, "
            "not labels of its index."
        )
    return rows[np.isin(data.positions[rows], places)]


def run_forward(pairs: list[Pair], time: np.ndarray) -> bool:
    return all(time[train].max() < time[valid].min() for train, valid in pairs if len(train) and len(valid))
