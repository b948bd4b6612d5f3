"""Automated hyperparameter tuning for gradient boosting."""

from importlib import import_module
from typing import Any

__all__ = ["TunedClassifier", "TunedRegressor", "TunedSearchCV", "TunerError", "TunerWarning", "load", "tune"]

_HOMES = {
    "tune": "api",
    "load": "api",
    "TunerError": "errors",
    "TunerWarning": "errors",
    "TunedClassifier": "estimator",
    "TunedRegressor": "estimator",
    "TunedSearchCV": "search_cv",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `tuner --help` and worker processes load only what they need.
    if name not in _HOMES:
        raise AttributeError(f"module 'tuner' has no attribute {name!r}")
    return getattr(import_module(f"tuner.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
