"""Split-conformal errors for `Model.intervals`, from rows that the protocol predicted as new ones will be."""

import math
from typing import Any

import numpy as np
from scipy import special

from tuner.evaluation.protocols.base import Protocol, Scored
from tuner.evaluation.uncertainty import student
from tuner.training.ensemble import Ensemble

_LEVELS = np.array([0, 0.0025, 0.005, 0.01, *np.linspace(0.025, 0.975, 39), 0.99, 0.995, 0.9975, 1])
_BAND_ROWS, _MOST_BANDS, _FEWEST_BAND_ROWS = 400, 6, 100
_BAND_GROUPS = 40  # a band of few groups would learn their quirks
_UPPER_LEVEL = 0.95  # of the usual 90% interval
_FEWEST_UNITS = 3
_WINDOW_UNITS = 8  # what a few overlapping windows of time are worth, as independent units


def prediction_intervals(protocol: Protocol, ensemble: Ensemble, scored: Scored) -> dict[str, Any] | None:
    problem = protocol.problem
    if problem.n_classes or problem.is_ranking:
        return None
    validated = problem.splits.validation_rows, problem.scorer.predictions(ensemble.valid())
    rows, predictions = (scored.rows, scored.predictions) if protocol.calibrates_on_scored else validated
    errors, n_groups = problem.target[rows] - predictions, len(np.unique(problem.groups[rows]))
    n_bands = int(np.clip(min(len(rows) // _BAND_ROWS, n_groups // _BAND_GROUPS), 1, _MOST_BANDS))
    edges = np.unique(np.quantile(predictions, np.arange(1, n_bands) / n_bands))
    if not problem.splits.is_time_ordered:
        quantiles = _quantiles(errors, predictions, edges) * _small_sample_factor(n_groups)
    else:
        # A period's rows err to one side together, and the next period's may err to the other, or as earlier ones did.
        earlier_errors = problem.target[validated[0]] - validated[1]
        recent = _quantiles(np.append(errors, -errors), np.tile(predictions, 2), edges)
        earlier = _quantiles(np.append(earlier_errors, -earlier_errors), np.tile(validated[1], 2), edges)
        wider = np.where(np.abs(recent) > np.abs(earlier), recent, (recent + earlier) / 2)
        quantiles = wider * _small_sample_factor(min(n_groups, _WINDOW_UNITS))
    return {"edges": edges.tolist(), "levels": _LEVELS.tolist(), "errors": quantiles.tolist()}


def intervals_from(errors: np.ndarray) -> dict[str, Any]:
    """The same for every size of prediction."""
    quantiles = np.quantile(errors, _LEVELS, method="weibull") * _small_sample_factor(len(errors))
    return {"edges": [], "levels": _LEVELS.tolist(), "errors": [quantiles.tolist()]}


def widened(intervals: dict[str, Any], factor: float) -> dict[str, Any]:
    return intervals | {"errors": (factor * np.array(intervals["errors"])).tolist()}


def _quantiles(errors: np.ndarray, predictions: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Bands × levels. The k-th of n errors stands at k / (n + 1), where a new error falls below it."""
    band_of = np.searchsorted(edges, predictions)
    bands = [errors[band_of == band] for band in range(len(edges) + 1)]
    bands = [band if len(band) >= _FEWEST_BAND_ROWS else errors for band in bands]
    return np.array([np.quantile(band, _LEVELS, method="weibull") for band in bands])


def _small_sample_factor(units: int) -> float:
    """How much wider a normal interval must be if its spread is known from so few independent units."""
    units = max(units, _FEWEST_UNITS)
    return student(units, _UPPER_LEVEL) * math.sqrt(1 + 1 / units) / float(special.ndtri(_UPPER_LEVEL))
