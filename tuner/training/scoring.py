"""Scoring a model's raw output by the study's metric."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tuner.config import StudyConfig
from tuner.data.dataset import Dataset
from tuner.errors import TunerError
from tuner.metrics import METRICS, Metric, Weights, imported, named_metric, user_metric
from tuner.runtime.model import to_probabilities
from tuner.training.scorers import OUR_NAMES, is_scorer, scorer_metric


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

    def loss(self, target: np.ndarray, raw: np.ndarray, weight: Weights) -> float:
        """The score turned so that lower is better, at the best decision threshold if the metric has one."""
        return self.metric.as_loss(
            self.metric(target, self.predictions(raw, self.best_decision_weights(target, raw, weight)), weight)
        )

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
    wanted: Any = config.metric or ("log_loss" if data.classes else "rmse")
    if isinstance(wanted, str):
        wanted = imported(wanted) if ":" in wanted or "." in wanted else OUR_NAMES.get(wanted, wanted)
    if not (isinstance(wanted, str) and wanted in METRICS) and is_scorer(wanted):
        return Scorer(scorer_metric(wanted, data), len(data.classes or ()))
    if not isinstance(wanted, str):
        return Scorer(
            user_metric(wanted, data.target, data.weight, data.classes, data.positive), len(data.classes or ())
        )
    metric = named_metric(wanted, data.positive, config.quantile)
    if (metric.reads == "values") != (data.task == "regression"):
        suitable = [name for name, other in METRICS.items() if (other.reads == "values") == (data.task == "regression")]
        raise TunerError(f"The metric {wanted} does not suit a {data.task} task. Choose from {', '.join(suitable)}.")
    if metric.floor is not None and data.target.min() < 0:
        raise TunerError(
            f"The metric {wanted} needs a target of 0 or more, and {data.target_name!r} has {data.target.min():g}."
        )
    if wanted == "mape" and not data.target.all():
        raise TunerError(
            f"The metric mape divides by the target, and {data.target_name!r} has zeros. Use mae or rmsle."
        )
    return Scorer(metric, len(data.classes or ()), config.quantile)
