"""The metrics. They are computed at every stage of every fit, so they skip scikit-learn's input checks."""

import inspect
import math
import os
import pkgutil
import sys
import sysconfig
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cloudpickle
import numpy as np

from tuner.errors import TunerError, did_you_mean, one_line

Array = np.ndarray
Weights = np.ndarray | None
_EPSILON = np.finfo(float).eps
_MEAN_LOSSES = ("squared", "huber", "poisson", "tweedie", "gamma")
_MEDIAN_LOSSES = ("huber", "absolute", "squared", "quantile", "gamma")
CLASS_LOSSES = ("log_loss", "exponential")
VALUE_LOSSES = (*_MEAN_LOSSES, "absolute", "quantile")


@dataclass(frozen=True)
class Metric:
    name: str
    function: Callable[..., float]  # of targets (class codes), predictions and weights
    reads: str = "values"  # values, probabilities or labels
    maximise: bool = False
    losses: tuple[str, ...] = _MEAN_LOSSES  # the training losses that could win on it
    bounds: tuple[float, float] = (0, math.inf)
    options: tuple[str, ...] = ()  # what else the function takes: positive, quantile
    floor: float | None = None  # the lowest prediction that it accepts

    def __call__(self, target: Array, predictions: Array, weight: Weights = None) -> float:
        return float(self.function(target, predictions, weight))

    def as_loss(self, score: Any) -> Any:
        """A score turned so that lower is better. Applied twice, it gives the score back."""
        return -score if self.maximise else score

    def shortfall(self, loss: float) -> float:
        """How far a loss is from perfect: the scale on which two losses are near or far."""
        return abs(loss + self.bounds[1]) if self.maximise and math.isfinite(self.bounds[1]) else abs(loss)


def _mean(values: Array, weight: Weights) -> float:
    return values.mean() if weight is None else values @ weight / weight.sum()


def _mse(y: Array, p: Array, w: Weights) -> float:
    return _mean((y - p) ** 2, w)


def _r2(y: Array, p: Array, w: Weights) -> float:
    spread, error = _mean((y - _mean(y, w)) ** 2, w), _mse(y, p, w)
    return 1 - error / spread if spread else float(error == 0)


def _pinball(y: Array, p: Array, w: Weights, quantile: float) -> float:
    return _mean(np.maximum(quantile * (y - p), (quantile - 1) * (y - p)), w)


def _poisson_deviance(y: Array, p: Array, w: Weights) -> float:
    return 2 * _mean(y * np.log(np.where(y > 0, y, 1) / p) - y + p, w)


def _log_loss(y: Array, p: Array, w: Weights) -> float:
    return -_mean(np.log(np.maximum(p[np.arange(len(y)), y], _EPSILON)), w)


def _brier(y: Array, p: Array, w: Weights) -> float:
    squares = _mean((p**2).sum(axis=1) - 2 * p[np.arange(len(y)), y] + 1, w)
    return squares / 2 if p.shape[1] == 2 else squares


def ranked_counts(is_positive: Array, scores: Array, weight: Weights) -> tuple[Array, Array]:
    """The weight of true and of false positives at each distinct threshold, highest first, from zero."""
    order = np.argsort(-scores)
    weights = np.ones(len(order)) if weight is None else weight[order]
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    hits = is_positive[order]
    return np.append(0, np.cumsum(weights * hits)[ends]), np.append(0, np.cumsum(weights * ~hits)[ends])


def _ranking(area: Callable[[Array, Array], float], y: Array, p: Array, w: Weights, positive: int = 1) -> float:
    classes = [positive] if p.shape[1] == 2 else range(p.shape[1])
    counts = (ranked_counts(y == label, p[:, label], w) for label in classes)
    areas = [area(true, false) for true, false in counts if true[-1] and false[-1]]
    return float(np.mean(areas)) if areas else 0.5  # rows of one class say nothing about ranking


def _roc_area(true: Array, false: Array) -> float:
    return float(np.trapezoid(true / true[-1], false / false[-1]))


def _precision_area(true: Array, false: Array) -> float:
    return np.diff(true) @ (true[1:] / np.maximum(true + false, _EPSILON)[1:]) / true[-1]


def confusion(y: Array, labels: Array, weight: Weights, size: int) -> Array:
    return np.bincount(y * size + labels, weight, size * size).reshape(size, size).astype(float)


def _counts(y: Array, p: Array, w: Weights) -> tuple[Array, Array, Array]:
    """Per class, the weight that is predicted rightly, truly there, and predicted. The label is the largest `p`."""
    table = confusion(y, p.argmax(axis=1), w, p.shape[1])
    return table.diagonal(), table.sum(axis=1), table.sum(axis=0)


def _balanced_accuracy(y: Array, p: Array, w: Weights) -> float:
    right, true, _ = _counts(y, p, w)
    return float(np.mean(right[true > 0] / true[true > 0]))


def _f1(y: Array, p: Array, w: Weights, positive: int) -> float:
    right, true, said = _counts(y, p, w)
    scores = 2 * right / np.maximum(true + said, _EPSILON)
    return scores[positive] if len(scores) == 2 else scores[true + said > 0].mean()


def _mcc(y: Array, p: Array, w: Weights) -> float:
    right, true, said = _counts(y, p, w)
    total = true.sum()
    spread = (total**2 - said @ said) * (total**2 - true @ true)
    return (right.sum() * total - true @ said) / math.sqrt(spread) if spread > 0 else 0.0


_class_score = partial(Metric, maximise=True, losses=CLASS_LOSSES, bounds=(0, 1))

METRICS = {
    metric.name: metric
    for metric in (
        Metric("rmse", lambda y, p, w: math.sqrt(_mse(y, p, w))),
        Metric("mse", _mse),
        Metric("mae", lambda y, p, w: _mean(np.abs(y - p), w), losses=_MEDIAN_LOSSES),
        Metric("r2", _r2, maximise=True, bounds=(-math.inf, 1)),
        Metric(
            "mape", lambda y, p, w: _mean(np.abs(y - p) / np.maximum(np.abs(y), _EPSILON), w), losses=_MEDIAN_LOSSES
        ),
        Metric(
            "rmsle", lambda y, p, w: math.sqrt(_mse(np.log1p(y), np.log1p(p), w)), losses=("squared", "huber"), floor=0
        ),
        Metric("pinball", _pinball, losses=("quantile",), options=("quantile",)),
        Metric("poisson_deviance", _poisson_deviance, losses=("poisson", "tweedie", "gamma"), floor=1e-9),
        Metric("log_loss", _log_loss, "probabilities", losses=CLASS_LOSSES),
        Metric("brier", _brier, "probabilities", losses=CLASS_LOSSES),
        _class_score("roc_auc", partial(_ranking, _roc_area), "probabilities"),
        _class_score("average_precision", partial(_ranking, _precision_area), "probabilities", options=("positive",)),
        _class_score("accuracy", lambda y, p, w: _mean(y == p.argmax(axis=1), w), "labels"),
        _class_score("balanced_accuracy", _balanced_accuracy, "labels"),
        _class_score("f1", _f1, "labels", options=("positive",)),
        _class_score("mcc", _mcc, "labels", bounds=(-1, 1)),
    )
}


def named_metric(name: str, positive: int = 1, quantile: float = 0.5) -> Metric:
    if name not in METRICS:
        raise TunerError(f"There is no metric {name!r}. {did_you_mean(name, METRICS)}")
    metric, options = METRICS[name], {"positive": positive, "quantile": quantile}
    return replace(metric, function=partial(metric.function, **{key: options[key] for key in metric.options}))


def user_metric(function: Any, target: Array, weight: Weights, classes: list[Any] | None, positive: int) -> Metric:
    """Wrap `function(y_true, y_pred)`. What it reads, and which way is better, are found by trying it."""
    name = getattr(function, "__name__", "custom").strip("<>")
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    takes_weights = any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters)
    if weight is not None and not takes_weights:
        raise TunerError(f"The rows are weighted, so the metric {name} must take a `sample_weight` argument.")
    labels = np.array(classes or [])
    send_by_value(function)

    def call(reads: str, y: Array, p: Array, w: Weights) -> float:
        if reads == "labels":
            y, p = labels[y], labels[p.argmax(axis=1)]
        elif len(labels) == 2:
            y, p = (y == positive).astype(int), p[:, positive]
        if w is not None and not takes_weights:  # they count the rows that a row of a thinned class stands for
            y, p, w = np.repeat(y, w.astype(int), axis=0), np.repeat(p, w.astype(int), axis=0), None
        y, p = y.copy(), p.copy()  # it may write to them
        return function(y, p) if w is None else function(y, p, sample_weight=w.copy())

    sample = target[:: max(1, len(target) // 2000)]
    shuffled = np.random.default_rng(0).permutation(sample)
    good, bad = (v if classes is None else 0.9 * np.eye(len(labels))[v] + 0.1 / len(labels) for v in (sample, shuffled))
    reason = "it scores right and wrong predictions alike"
    for reads in ("values",) if classes is None else ("probabilities", "labels"):
        try:
            right, wrong = (
                float(call(reads, sample, guess, None if weight is None else np.ones(len(sample))))
                for guess in (good, bad)
            )
        except Exception as error:
            reason = one_line(error)
            continue
        if right < wrong or right > wrong:
            losses = CLASS_LOSSES if classes else VALUE_LOSSES
            floor = None if classes or takes_negatives(partial(call, reads), sample) else 1e-9
            return Metric(name, partial(call, reads), reads, right > wrong, losses, (-math.inf, math.inf), floor=floor)
    raise TunerError(f"The metric {name} cannot be used: {reason}. It must take (y_true, y_pred) and return a number.")


def send_by_value(code: Any) -> None:
    """Workers may not be able to import the user's own file."""
    module = inspect.getmodule(code)
    path = getattr(module, "__file__", None)
    if module and path and "site-packages" not in path and not path.startswith(sysconfig.get_path("stdlib")):
        cloudpickle.register_pickle_by_value(module)


def takes_negatives(function: Callable[..., float], target: Array) -> bool:
    try:
        with np.errstate(all="ignore"):
            return math.isfinite(function(target, np.full(len(target), -2.0), None))
    except Exception:
        return target.min() < 0


def imported(path: str) -> Any:
    sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise TunerError(f"Cannot import the metric {path!r} ({error}). Write it as module:function.") from None
    finally:
        sys.path.pop()
