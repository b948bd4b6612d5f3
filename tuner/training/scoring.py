"""Scoring a model's raw output by the study's metric."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tuner.config import StudyConfig
from tuner.data.dataset import Dataset
from tuner.errors import TunerError
from tuner.metrics import GINI_OF_CLASSES, METRICS, Metric, Weights, listed_as, named_metric
from tuner.runtime.model import to_probabilities
from tuner.training.scorers import OUR_NAMES, is_scorer, scorer_metric
from tuner.training.user_metrics import imported, user_metric

_READS = {"regression": ("values",), "ranking": ("order",)}
_OF_NO_MEAN = ("pinball", "rmsle", "mape")


@dataclass(frozen=True)
class Scorer:
    metric: Metric
    n_classes: int
    quantile: float = 0.5
    tunes_threshold: bool = True  # or a label is always the most probable class

    @property
    def stopping(self) -> Scorer:
        """What stops fits and weights members. A metric of labels moves in steps, so log loss stands in for it."""
        return Scorer(METRICS["log_loss"], self.n_classes) if self.metric.reads == "labels" else self

    @property
    def tilts_classes(self) -> bool:
        """Stock parts can move a threshold between two classes, but not among more. A plain booster does without."""
        return self.metric.reads == "labels" and self.n_classes > 2 and self.tunes_threshold

    def predictions(self, raw: np.ndarray, decision_weights: list[float] | None = None) -> np.ndarray:
        if self.n_classes:
            return to_probabilities(raw) * (decision_weights or 1)
        return raw[:, 0] if self.metric.floor is None else np.maximum(raw[:, 0], self.metric.floor)

    def loss(self, target: np.ndarray, raw: np.ndarray, weight: Weights, context: np.ndarray | None = None) -> float:
        """The score turned so that lower is better, at the best decision threshold if the metric has one."""
        predictions = self.predictions(raw, self.best_decision_weights(target, raw, weight))
        return self.metric.as_loss(self.metric(target, predictions, weight, context))

    def probe(self, target: np.ndarray) -> float:
        """The loss of some fixed, poor guesses."""
        sample = target[:: len(target) // 1000 + 1]
        guesses = np.roll(sample, len(sample) // 3)
        if self.n_classes > 2:
            return self.loss(sample, np.eye(self.n_classes)[guesses] - 0.5, None)
        return self.loss(sample, guesses[:, None] - (0.5 if self.n_classes else 0), None)

    def best_decision_weights(self, target: np.ndarray, raw: np.ndarray, weight: Weights) -> list[float] | None:
        """Factors on the probabilities that give the best labels: with two classes, a threshold."""
        if self.metric.reads != "labels" or not self.tunes_threshold:
            return None
        probabilities = to_probabilities(raw)
        if self.n_classes == 2:
            thresholds = np.sort(
                np.append(np.linspace(0.05, 0.95, 19), np.quantile(probabilities[:, 1], np.linspace(0.03, 0.97, 16)))
            )
            options, plain = np.column_stack([thresholds, 1 - thresholds]), int(np.abs(thresholds - 0.5).argmin())
        else:
            shares = (np.bincount(target, weight, self.n_classes) + 1) / len(target)
            options, plain = shares ** -np.linspace(0, 1, 5)[:, None], 0
        losses = np.array([self.metric.as_loss(self.metric(target, probabilities * each, weight)) for each in options])
        # A gain worth less than two rows is no reason to leave the most probable class.
        losses[plain] -= 2 * abs(losses[plain]) / len(target)
        return options[losses.argmin()].tolist()


def make_scorer(config: StudyConfig, data: Dataset) -> Scorer:
    scorer = _scorer(config, data)
    return replace(scorer, tunes_threshold=False) if config.plain and scorer.tilts_classes else scorer


def _scorer(config: StudyConfig, data: Dataset) -> Scorer:
    wanted: Any = config.metric or usual_metric(data)
    n_classes = len(data.classes or ())
    if isinstance(wanted, str):
        wanted = imported(wanted) if ":" in wanted or "." in wanted else OUR_NAMES.get(wanted, wanted)
    if data.task == "ranking" and not (isinstance(wanted, str) and listed_as(wanted) == "ndcg"):
        raise TunerError("A ranking is scored by ndcg, over each group's first 10 places, or by ndcg@K for another K.")
    if not (isinstance(wanted, str) and wanted in METRICS) and is_scorer(wanted):
        return Scorer(scorer_metric(wanted, data), n_classes)
    if not isinstance(wanted, str):
        return Scorer(user_metric(wanted, data.target, data.weight, data.classes, data.positive), n_classes)
    metric = named_metric(wanted, data.positive, config.quantile, config.tweedie_power)
    if wanted == "gini" and data.task == "binary":
        metric = GINI_OF_CLASSES
    _check_suits(metric, data)
    return Scorer(metric, n_classes, config.quantile)


def usual_metric(data: Dataset) -> str:
    if data.schema.exposure:
        return "poisson_deviance"
    return {"regression": "rmse", "ranking": "ndcg"}.get(data.task, "log_loss")


def _check_suits(metric: Metric, data: Dataset) -> None:
    name, target, reads = metric.name, data.target_name, _READS.get(data.task, ("probabilities", "labels"))
    if metric.reads not in reads:
        suitable = ", ".join(other.name for other in METRICS.values() if other.reads in reads)
        raise TunerError(f"The metric {name} does not suit a {data.task} task. Choose from {suitable}.")
    if metric.floor is not None and data.target.min() < 0:
        raise TunerError(f"The metric {name} needs a target of 0 or more, and {target!r} has {data.target.min():g}.")
    if name == "mape" and not data.target.all():
        raise TunerError(f"The metric mape divides by the target, and {target!r} has zeros. Use mae or rmsle.")
    if name == "gamma_deviance" and not data.target.all():
        raise TunerError(f"The metric {name} needs a positive target, and {target!r} has zeros. Use tweedie_deviance.")
    if name in _OF_NO_MEAN and data.schema.exposure:
        raise TunerError(
            f"With `exposure` the model predicts a mean, and {name} needs another estimate. Use a deviance."
        )
