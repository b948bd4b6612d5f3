"""scikit-learn's scorers as metrics."""

import inspect
import math
from annotationlib import Format
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import Tags

from tuner.data.dataset import Dataset
from tuner.errors import TunerError, one_line
from tuner.metrics import CLASS_LOSSES, VALUE_LOSSES, Metric, Weights
from tuner.training.user_metrics import send_by_value, takes_negatives

# Ours are much quicker, and a metric is computed at every stage of every fit.
OUR_NAMES = {
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_squared_error": "mse",
    "neg_mean_absolute_error": "mae",
    "neg_mean_absolute_percentage_error": "mape",
    "neg_root_mean_squared_log_error": "rmsle",
    "neg_mean_poisson_deviance": "poisson_deviance",
    "neg_mean_gamma_deviance": "gamma_deviance",
    "neg_log_loss": "log_loss",
    "neg_brier_score": "brier",
    "matthews_corrcoef": "mcc",
}
_SCORER_ARGUMENTS = 3  # estimator, X, y
_PROBED_ROWS = 2000


def is_scorer(wanted: Any) -> bool:
    if isinstance(wanted, str):
        return wanted in get_scorer_names()
    parameters = inspect.signature(wanted, annotation_format=Format.STRING).parameters.values()
    needed = [each for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD and each.default is each.empty]
    return sum(each.name != "sample_weight" for each in needed) == _SCORER_ARGUMENTS


class _Answers(BaseEstimator):
    """Stands for a fitted model, whose predictions are known."""

    def __init__(self, predictions: np.ndarray, classes: np.ndarray | None) -> None:
        self.predictions, self.classes, self.classes_ = predictions, classes, classes
        self.reads = "values" if classes is None else "labels"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags

    def predict(self, X: Any) -> np.ndarray:
        return self.predictions.copy() if self.classes is None else self.classes[self.predictions.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        self.reads = "probabilities"
        return self.predictions.copy()

    def decision_function(self, X: Any) -> np.ndarray:
        logs = np.log(np.maximum(self.predict_proba(X), np.finfo(float).tiny))
        return logs if logs.shape[1] > 2 else logs[:, 1] - logs[:, 0]


def _score(scorer: Any, answers: _Answers, target: np.ndarray, weight: Weights) -> float:
    truth = target.copy() if answers.classes is None else answers.classes[target]
    options = {} if weight is None else {"sample_weight": weight.copy()}
    return float(scorer(answers, np.zeros((len(target), 0)), truth, **options))


def _metric_function(scorer: Any, classes: Any, target: np.ndarray, predictions: np.ndarray, weight: Weights) -> float:
    return _score(scorer, _Answers(predictions, classes), target, weight)


def scorer_metric(wanted: Any, data: Dataset) -> Metric:
    scorer, function = get_scorer(wanted), getattr(wanted, "_score_func", wanted)
    name = wanted if isinstance(wanted, str) else getattr(function, "__name__", "score").strip("<>")
    if getattr(wanted, "_sign", 1) < 0:
        name = f"neg_{name}"
    send_by_value(function)
    classes, sample = np.array(data.classes) if data.classes else None, data.target[:_PROBED_ROWS]
    if classes is not None:
        sample = np.append(sample, range(len(classes)))
    answers = _Answers(sample if classes is None else 0.9 * np.eye(len(classes))[sample] + 0.1 / len(classes), classes)
    try:
        _score(scorer, answers, sample, None if data.weight is None else np.ones(len(sample)))
    except Exception as error:
        raise TunerError(
            f"The scorer {name} cannot be used on this {data.task} task ({one_line(error)}). A scorer gets the "
            "model's predictions, but neither the model itself nor X."
        ) from None
    losses = CLASS_LOSSES if data.classes else VALUE_LOSSES
    metric = Metric(
        name, partial(_metric_function, scorer, classes), answers.reads, True, losses, (-math.inf, math.inf)
    )
    return metric if data.classes or takes_negatives(metric.function, sample) else replace(metric, floor=1e-9)
