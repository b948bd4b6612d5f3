"""A user's own scikit-learn steps before the booster. Each fold fits a copy on its training rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from tuner.errors import TunerError
from tuner.runtime.frames import from_other_library


@dataclass(frozen=True)
class Transformed:
    train: Any  # an array or a sparse matrix
    watched: Any
    columns: list[str]
    categorical: list[int]
    as_given: Any  # the training rows, as the steps gave them


@dataclass(frozen=True)
class Preprocessing:
    steps: Pipeline  # unfitted
    table: Any
    labels: np.ndarray  # the target as it was given
    objects: dict[str, Any] = field(default_factory=dict)  # parameters' values that are no plain data, by label
    weight: np.ndarray | None = None  # for fitting, whether or not scores are weighted
    is_verbatim: bool = False  # the booster gets the user's parameters and none of ours

    def value_of(self, label: Any) -> Any:
        return self.objects.get(label, label) if isinstance(label, str) else label

    def apply(self, params: dict[str, Any], train: np.ndarray, watched: np.ndarray) -> Transformed:
        values = {name: self.value_of(label) for name, label in params.items()}
        steps = clone(self.steps).set_params(**clone(values, safe=False))
        trained = steps.fit_transform(_safe_indexing(self.table, train), self.labels[train])
        others = steps.transform(_safe_indexing(self.table, watched))
        if np.shape(trained)[0] != len(train):
            raise TunerError("A step of the pipeline adds or removes rows, which TunedSearchCV cannot follow.")
        if sparse.issparse(trained):
            trained, others = (sparse.csr_matrix(rows, dtype=float) for rows in (trained, others))
            return Transformed(trained, others, [], [], trained)
        as_given = trained
        trained, others = (pd.DataFrame(from_other_library(rows)) for rows in (trained, others))
        levels = {
            place: values.astype("category").cat.categories
            for place, (_, values) in enumerate(trained.items())
            if values.dtype.kind == "O" and not pd.api.types.is_numeric_dtype(_as_numbers(values))
        }
        columns = [str(name) for name in trained.columns]
        return Transformed(_as_array(trained, levels), _as_array(others, levels), columns, list(levels), as_given)


def _as_numbers(values: pd.Series) -> pd.Series:
    """A ColumnTransformer gives objects if it passes a column of truth values through."""
    if values.dtype != object:
        return values
    try:
        return values.astype(float)
    except ValueError, TypeError:
        return values


def _as_array(rows: pd.DataFrame, levels: dict[int, pd.Index]) -> np.ndarray:
    rows = rows.copy(deep=False)
    for place, known in levels.items():
        codes = known.get_indexer(rows.iloc[:, place])
        rows.isetitem(place, np.where(codes < 0, np.nan, codes))
    return rows.to_numpy(float, na_value=np.nan)
