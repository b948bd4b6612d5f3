"""From the encoded matrix back to values as the user's table has them."""

from typing import Any

import numpy as np
import pandas as pd

from tuner.data.dataset import Dataset
from tuner.runtime.column import Column

_EXAMPLE_ROWS = 500
_EXAMPLE_WORDS = 3


def decoded(column: Column, encoded: Any) -> Any:
    """The numbers behind a column's first place in the matrix. A date's are days since 1970."""
    if column.knots:
        return np.interp(encoded, range(len(column.knots)), column.knots) + column.origin
    return np.asarray(encoded, float) / column.scale + column.shift + column.origin


def as_date(days: float) -> str:
    return str(np.datetime64(int(days), "D"))


def example_row(data: Dataset) -> dict[str, Any]:
    """Each column's median or commonest value, so that the example is no training row."""
    schema, firsts = data.schema, data.schema.first_places
    sample = np.sort(data.matrix[:: len(data.target) // _EXAMPLE_ROWS + 1, firsts], axis=0)  # blanks sort last
    return {
        column.name: _typical(column, values[~np.isnan(values)])
        for column, values in zip(schema.columns, sample.T, strict=True)
    }


def _typical(column: Column, ordered: np.ndarray) -> Any:
    if column.kind == "text":
        return " ".join(column.levels[:_EXAMPLE_WORDS])
    if column.kind == "category":
        named = ordered[ordered < len(column.levels)].astype(int)
        return column.levels[np.bincount(named).argmax()] if len(named) else None
    if not len(ordered):
        return None
    median = float(decoded(column, ordered[len(ordered) // 2]))
    if column.kind == "date":
        return as_date(median)
    if column.kind == "time":
        return (pd.Timestamp(0) + pd.Timedelta(hours=median)).strftime("%H:%M")
    if column.kind == "boolean":
        return bool(median)
    return int(median) if median.is_integer() else float(f"{median:.6g}")
