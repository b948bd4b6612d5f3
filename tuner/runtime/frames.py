"""Rows in any of the forms that callers hold them in, as a DataFrame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .errors import TunerError


def is_sparse(rows: Any) -> bool:
    return hasattr(rows, "toarray")


def from_other_library(rows: Any) -> Any:
    """A polars or Arrow table, or a SciPy sparse matrix, as a DataFrame. Anything else is left as it is."""
    if is_sparse(rows):
        return pd.DataFrame(np.atleast_2d(rows.toarray()), copy=False)
    return rows.to_pandas() if hasattr(rows, "to_pandas") else rows


def to_frame(rows: Any, flat_is_row: bool) -> pd.DataFrame:
    rows = from_other_library(rows)
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, pd.Series):
        rows = rows.to_dict()
    if isinstance(rows, Mapping):
        if not all(np.ndim(value) == 0 for value in rows.values()):
            return pd.DataFrame({name: _unwrapped(values) for name, values in rows.items()})
        rows = [rows]
    if isinstance(rows, str) or not hasattr(rows, "__len__"):
        raise TunerError("Give the rows as a DataFrame, an array, a list or a dict.")
    if len(rows) and isinstance(rows[0], Mapping):
        return pd.DataFrame([{name: _unwrapped(value) for name, value in row.items()} for row in rows])
    is_one_row = flat_is_row and len(rows) and np.ndim(rows[0]) == 0 and not isinstance(rows[0], np.void)
    return pd.DataFrame([list(rows)] if is_one_row else rows)


def _unwrapped(value: Any) -> Any:
    """MLflow's server makes an array of each field, and beside a null they stay arrays within their column."""
    if not isinstance(value, np.ndarray):
        return value
    if value.ndim == 0:
        return value.item()
    return [_unwrapped(each) for each in value] if value.dtype == object else value
