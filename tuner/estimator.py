"""scikit-learn estimators that tune as they fit."""

import uuid
from inspect import Parameter, Signature
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from tuner.api import tune
from tuner.config import StudyConfig
from tuner.data.in_memory import frame_of
from tuner.runtime.cells import to_text
from tuner.runtime.frames import from_other_library, is_sparse
from tuner.signatures import SETTINGS, documented, parameter_of

_TARGET, _WEIGHT, _GROUP = "(target)", "(weight)", "(group)"
_DEFAULT_SEED = StudyConfig.model_fields["seed"].default
_POSITIONAL = ("time_budget", "trials", "metric", "backends", "seed", "n_jobs", "cv", "name")
_OF_FILES_OR_FIT = ("query", "sheet", "header", "encoding", "task", "validation", "test")
_KEYWORDS = [name for name in SETTINGS if name not in (*_POSITIONAL, *_OF_FILES_OR_FIT)]

_DOCSTRING = """A scikit-learn {kind} that tunes gradient boosting as it fits.

Each fit is a study of its own, named `name` and a random suffix. A setting left at None has its default.

Parameters
----------
{positional}
settings : dict, optional
    Study settings by name. The other arguments override them.
progress : bool, default False
    Whether to print progress to stderr.
{keywords}

Attributes
----------
best_params_ : dict
    The hyperparameters of the best plain booster.
best_score_ : float
    The champion's holdout score, in the metric's own direction.
feature_importances_ : ndarray of shape (n_features,)
    Each column's share of the split gain.
result_ : Result
    What `tuner.tune` returns.

Examples
--------
>>> from sklearn.datasets import {loader}
>>> from tuner import Tuned{name}
>>> X, y = {loader}(return_X_y=True)
>>> Tuned{name}(trials=3, max_members=1).fit(X, y).predict(X[:5]).shape
(5,)
"""


def _docstring(kind: str, loader: str) -> str:
    sections = {"positional": documented(_POSITIONAL), "keywords": documented(_KEYWORDS)}
    return _DOCSTRING.format(kind=kind, name=kind.title(), loader=loader, **sections)


def _optional(name: str) -> Parameter:
    """scikit-learn allows no list or dict as a default, and None leaves the setting to `settings`."""
    parameter = parameter_of(name)
    return parameter if name == "seed" else parameter.replace(default=None, annotation=parameter.annotation | None)


_EITHER_WAY = Parameter.POSITIONAL_OR_KEYWORD
_SIGNATURE = Signature(
    [
        Parameter("self", _EITHER_WAY),
        *(_optional(name).replace(kind=_EITHER_WAY) for name in _POSITIONAL),
        Parameter("settings", _EITHER_WAY, default=None, annotation=dict[str, Any] | None),
        Parameter("progress", _EITHER_WAY, default=False, annotation=bool),
        *map(_optional, _KEYWORDS),
    ],
    return_annotation=None,
)


class _Tuned(BaseEstimator):
    def __init__(self, *arguments: Any, **named: Any) -> None:
        given = _SIGNATURE.bind(self, *arguments, **named)
        given.apply_defaults()
        for name, value in list(given.arguments.items())[1:]:
            setattr(self, name, value)

    vars(__init__)["__signature__"] = _SIGNATURE  # which is also where scikit-learn reads the parameters

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.non_deterministic = self.trials is None or self.time_budget is not None
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune on the rows. Those with one value of `groups` stay in one fold."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        frame = self._frame(X, reset=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        extras = {_WEIGHT: sample_weight, _GROUP: groups}
        extras = {name: column_or_1d(values) for name, values in extras.items() if values is not None}
        check_consistent_length(frame, y, *extras.values())
        own = {key: value for key, value in self.get_params(deep=False).items() if value is not None}
        settings = own.pop("settings", {})
        if self.seed == _DEFAULT_SEED:
            own.pop("seed")
        stated = {"progress": own.pop("progress"), "called_with": "estimator"} | settings | own
        stated |= {key: column for key, column in (("weight", _WEIGHT), ("group", _GROUP)) if column in extras}
        stated |= {"name": f"{stated.get('name') or type(self).__name__}-{uuid.uuid4().hex[:8]}", "task": self._task(y)}
        self.result_ = result = tune(frame.assign(**{_TARGET: y}, **extras), _TARGET, **stated)
        self.model_, self.best_params_, self.best_score_ = result.model, result.best_params, result.score.value
        self.feature_importances_ = (
            result.model.importances().reindex(map(to_text, frame.columns), fill_value=0).to_numpy()
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        frame = self._frame(X)
        return self.model_.predict(frame)

    def _task(self, y: np.ndarray) -> str:
        return "regression"

    def _frame(self, X: Any, reset: bool = False) -> pd.DataFrame:
        if not reset:
            check_is_fitted(self)
        if is_sparse(X):
            X = frame_of(X).to_numpy()
        X = from_other_library(X)
        if not isinstance(X, pd.DataFrame):
            X = check_array(
                X,
                dtype="numeric" if _is_numeric(X) else None,
                ensure_all_finite=False,
                ensure_min_samples=2 if reset else 1,
            )
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(self.n_features_in_)])
        return pd.DataFrame(X).set_axis(list(names), axis=1)


def _is_numeric(X: Any) -> bool:
    values = np.asarray(X)
    return values.dtype.kind not in "OUS" or not any(isinstance(value, str) for value in values.flat)


class TunedRegressor(RegressorMixin, _Tuned):
    __doc__ = _docstring("regressor", "load_diabetes")

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        frame = self._frame(X)
        return self.model_.predict_interval(frame, coverage)


class TunedClassifier(ClassifierMixin, _Tuned):
    __doc__ = _docstring("classifier", "load_wine")

    def _task(self, y: np.ndarray) -> str:
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        return "binary" if len(self.classes_) == 2 else "multiclass"

    def predict(self, X: Any) -> np.ndarray:
        labels = super().predict(X)
        return self.classes_[self._places(labels)]

    def predict_proba(self, X: Any) -> np.ndarray:
        frame = self._frame(X)
        # A class whose rows all have no weight is unknown to the model.
        probabilities = np.zeros((len(frame), len(self.classes_)))
        probabilities[:, self._places(self.model_.classes_)] = self.model_.predict_proba(frame)
        return probabilities

    def _places(self, labels: np.ndarray) -> np.ndarray:
        places = {to_text(label): place for place, label in enumerate(self.classes_)}
        codes, distinct = pd.factorize(labels)
        return np.array([places[to_text(label)] for label in distinct], int)[codes]
