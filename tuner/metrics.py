"""The metrics. They are computed at every stage of every fit, so they skip scikit-learn's input checks."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tuner.errors import TunerError, did_you_mean

Array = np.ndarray
Weights = np.ndarray | None
_EPSILON = np.finfo(float).eps
_MEAN_LOSSES = ("squared", "huber", "poisson", "tweedie", "gamma")
_MEDIAN_LOSSES = ("huber", "absolute", "squared", "quantile", "gamma")
CLASS_LOSSES = ("log_loss", "exponential")
RANKING_LOSSES = ("lambdarank", "xendcg", "pairwise")
USUAL_CUTOFF = 10  # the places of each group that plain `ndcg` counts
VALUE_LOSSES = (*_MEAN_LOSSES, "absolute", "quantile")


@dataclass(frozen=True)
class Metric:
    name: str
    function: Callable[..., float]  # of targets (class codes), predictions and weights
    reads: str = "values"  # values, probabilities, labels or order
    maximise: bool = False
    losses: tuple[str, ...] = _MEAN_LOSSES  # the training losses that could win on it
    bounds: tuple[float, float] = (0, math.inf)
    options: tuple[str, ...] = ()  # what else the function takes: positive, quantile, power, cutoff
    floor: float | None = None  # the lowest prediction that it accepts
    takes_context: bool = False  # a fourth argument: each row's query in a ranking, and otherwise its exposure

    def __call__(
        self, target: Array, predictions: Array, weight: Weights = None, context: Array | None = None
    ) -> float:
        if self.takes_context:
            return float(self.function(target, predictions, weight, context))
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


def _gamma_deviance(y: Array, p: Array, w: Weights) -> float:
    return 2 * _mean(np.log(p / y) + y / p - 1, w)


def _tweedie_deviance(y: Array, p: Array, w: Weights, power: float) -> float:
    lower, upper = 1 - power, 2 - power
    of_target: Array = np.power(y, upper) / (lower * upper)
    of_both: Array = y * np.power(p, lower) / lower
    of_prediction: Array = np.power(p, upper) / upper
    return 2 * _mean(of_target - of_both + of_prediction, w)


def _gini(y: Array, p: Array, w: Weights, exposure: Array | None) -> float:
    """Of the Lorenz curve of rows ordered by predicted rate, as a share of that of the best order."""
    weight, exposure = (np.ones(len(y)) if each is None else each for each in (w, exposure))
    amounts, sizes = weight * y, weight * exposure

    def concentration(rates: Array) -> float:
        ties = np.unique(rates.astype(np.float32), return_inverse=True)[1]  # dividing must not break a tie
        amount, size = np.bincount(ties, amounts), np.bincount(ties, sizes)
        return amount @ (np.cumsum(size) - size / 2 - size.sum() / 2)

    best = concentration(y / exposure)
    return concentration(p / exposure) / best if best else 0.0


def run_lengths(queries: Array) -> Array:
    """The number of rows of each query. A query's rows lie together."""
    return np.diff(np.flatnonzero(np.diff(queries)), prepend=-1, append=len(queries) - 1)


def _ndcg(y: Array, p: Array, w: Weights, queries: Array | None, cutoff: int) -> float:
    """As in scikit-learn, the gain is the relevance and ties share places. Only queries with a relevant row count."""
    sizes = np.array([len(y)]) if queries is None else run_lengths(queries)
    query = np.repeat(np.arange(len(sizes)), sizes)
    places = np.arange(len(y)) - (np.cumsum(sizes) - sizes)[query]
    discounts: Array = np.where(places < cutoff, 1 / np.log2(places + 2), 0)
    # One sort orders all queries, since a row's key lies between its query's number and the next.
    highest, spread = float(p.max()), float(np.ptp(p)) or 1.0
    keys: Array = query + (highest - p.astype(float)) / (2 * spread)
    order = np.argsort(keys)
    ties = np.cumsum(np.diff(keys[order], prepend=keys.min()) > 0)
    gains: Array = (np.bincount(ties, y[order]) / np.bincount(ties))[ties]
    offsets: Array = query * (float(y.max()) + 1)
    best_gains: Array = offsets - np.sort(offsets - y)
    reached: Array = np.bincount(query, gains * discounts)
    ideal: Array = np.bincount(query, best_gains * discounts)
    return _mean_ratio(reached, ideal)


def _mean_ratio(parts: Array, wholes: Array) -> float:
    """Of those whose whole is not 0."""
    places = np.flatnonzero(wholes)
    ratios: Array = parts.take(places) / wholes.take(places)
    return float(ratios.mean()) if len(ratios) else 0.0


def _log_loss(y: Array, p: Array, w: Weights) -> float:
    of_true_class: Array = p[np.arange(len(y)), y]
    logs: Array = np.log(np.maximum(of_true_class, _EPSILON))
    return -_mean(logs, w)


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
    return _mean_ratio(right, true)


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
        Metric("gamma_deviance", _gamma_deviance, losses=("gamma", "tweedie"), floor=1e-9),
        Metric(
            "tweedie_deviance",
            _tweedie_deviance,
            losses=("tweedie", "poisson", "gamma"),
            options=("power",),
            floor=1e-9,
        ),
        Metric("gini", _gini, maximise=True, bounds=(-1, 1), takes_context=True),
        Metric("ndcg", _ndcg, "order", True, RANKING_LOSSES, (0, 1), ("cutoff",), takes_context=True),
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


GINI_OF_CLASSES = _class_score(
    "gini", lambda y, p, w: 2 * _ranking(_roc_area, y, p, w) - 1, "probabilities", bounds=(-1, 1)
)


def listed_as(name: str) -> str:
    """The key in METRICS, which for `ndcg@5` is `ndcg`."""
    return "ndcg" if re.fullmatch(r"ndcg@[1-9]\d*", name) else name


def cutoff_of(name: str) -> int:
    return int(name.partition("@")[2] or USUAL_CUTOFF)


def named_metric(name: str, positive: int = 1, quantile: float = 0.5, power: float = 1.5) -> Metric:
    if listed_as(name) not in METRICS:
        raise TunerError(f"There is no metric {name!r}. {did_you_mean(name, METRICS)}")
    metric = METRICS[listed_as(name)]
    options = {"positive": positive, "quantile": quantile, "power": power, "cutoff": cutoff_of(name)}
    return replace(
        metric, name=name, function=partial(metric.function, **{key: options[key] for key in metric.options})
    )
