"""The target as a booster sees it, and the margins that it starts from."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from tuner.features.rows import Rows, standardising
from tuner.losses import LOSSES
from tuner.runtime.features import Linear
from tuner.runtime.member import Output

_LEAST_SPREAD, _MOST_SPREAD = 0.05, 1e12
_MOST_OFFSET = 1000  # in standard deviations


def scaled_target(target: np.ndarray, loss: str, logarithm: bool) -> tuple[np.ndarray, Output]:
    """Scaled to about one, so that thresholds, penalties and 32-bit labels behave alike in any unit."""
    if LOSSES[loss].estimates in ("probability", "order"):
        return target, Output()
    if LOSSES[loss].log_link:
        mean = float(target.mean()) or 1.0
        return target / mean, Output("exp", shift=float(np.log(mean)))
    values = np.log1p(target) if logarithm else target
    shift, scale = float(np.median(values)), float(values.std()) or 1.0
    return (values - shift) / scale, Output("expm1" if logarithm else "identity", scale, shift)


def unscaled_target(target: np.ndarray, loss: str, logarithm: bool) -> tuple[np.ndarray, Output]:
    if LOSSES[loss].log_link:
        return target, Output("exp")
    return (np.log1p(target), Output("expm1")) if logarithm else (target, Output())


def curvature_of(target: np.ndarray, loss: str, tweedie_power: float) -> float:
    """Under a log link, that of the loss grows with a power of the target's mean."""
    power = {"poisson": 1, "tweedie": tweedie_power}.get(loss)
    return 1.0 if power is None else (float(target.mean()) or 1.0) ** (2 - power)


def suits_any_library(target: np.ndarray) -> bool:
    """Whether boosters learn it as well unscaled: they keep 32-bit labels, and ignore gains below a fixed size."""
    spread = target.std()
    return bool(_LEAST_SPREAD < spread < _MOST_SPREAD and abs(target.mean()) < _MOST_OFFSET * spread)


def fixed_start(margins: Any) -> Linear:
    intercept, nothing = np.atleast_1d(margins).astype(float), np.zeros(0)
    return Linear(np.zeros(0, int), nothing, nothing, nothing, np.zeros((0, len(intercept))), intercept)


def constant_start(target: np.ndarray, weight: np.ndarray | None, n_classes: int, loss: str, quantile: float) -> Linear:
    """The constant that is best under the loss."""
    if n_classes:
        logs = np.log(np.maximum(np.bincount(target, weight, n_classes), 0.5) / len(target))
        value = logs if n_classes > 2 else logs[1] - logs[0]
    elif LOSSES[loss].estimates == "order":
        value = 0.0
    elif LOSSES[loss].estimates == "mean":
        mean = np.average(target, weights=weight)
        value = np.log(max(mean, 1e-9)) if LOSSES[loss].log_link else mean
    else:
        value = np.quantile(target, quantile, weights=weight, method="inverted_cdf")
    return fixed_start(value)


def linear_start(rows: Rows) -> Linear:
    """Ridge or logistic regression on the numeric and encoded columns."""
    if not len(rows.numeric):
        return constant_start(rows.target, rows.weight, rows.n_classes, "squared", 0.5)
    scaler = standardising(rows.matrix, rows.numeric)
    sample = rows.sample(30_000)
    design, weight = scaler.apply(sample.matrix), sample.weights
    if not rows.n_classes:
        intercept = np.average(sample.target, weights=weight, keepdims=True)
        means = np.average(design, axis=0, weights=weight)
        design -= means
        gram = design.T @ (design * weight[:, None]) + np.eye(design.shape[1]) * (0.1 + design.shape[1] / 10)
        coefficients = np.linalg.solve(gram, design.T @ (weight * (sample.target - intercept)))[:, None]
        intercept = intercept - means @ coefficients
    else:
        # One average row of every class, so that a class missing from these rows still gets a margin.
        design = np.vstack([design, np.zeros((rows.n_classes, design.shape[1]))]).astype(np.float32)
        target, weight = np.append(sample.target, np.arange(rows.n_classes)), np.append(weight, [0.5] * rows.n_classes)
        penalty = max(design.shape[1], 10) / 3
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(alpha=penalty, max_iter=40, tol=1e-3).fit(design, target, weight)
        coefficients, intercept = model.coef_.T.astype(float), model.intercept_.astype(float)
    return Linear(scaler.columns, scaler.low, scaler.high, scaler.centre, scaler.coefficients @ coefficients, intercept)
