"""Choosing and calibrating a weighted blend, on out-of-fold predictions."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from tuner.metrics import METRICS
from tuner.training.problem import Problem
from tuner.training.scoring import Scorer
from tuner.training.trial import Trial

_MEMBER_PRICE = 0.0003  # the share of the loss that a member must save, since each slows prediction
_JUDGED_CELLS = 100_000
_LEVELS = np.array([0, 0.0025, 0.005, 0.01, *np.linspace(0.025, 0.975, 39), 0.99, 0.995, 0.9975, 1])


@dataclass(frozen=True)
class Blend:
    trials: list[Trial]  # heaviest first
    weights: list[float]

    def valid(self) -> np.ndarray:
        return self._sum([trial.valid for trial in self.trials])

    def untouched(self) -> np.ndarray:
        return self._sum([trial.untouched for trial in self.trials])

    def _sum(self, parts: list[Any]) -> np.ndarray:
        return np.tensordot(self.weights, np.array(parts, dtype=float), 1)


def choose_blend(
    problem: Problem, rows: np.ndarray, trials: Sequence[Trial], fits: Callable[[list[Trial]], bool], steps: int = 12
) -> Blend:
    """Start from `trials[0]` and greedily add equal shares, of any trial with which the members still `fits`."""
    stride = len(rows) * problem.outputs // _JUDGED_CELLS + 1
    rows, outputs = rows[::stride], [np.asarray(trial.valid)[::stride] for trial in trials]
    picks, total = [0], outputs[0].astype(float)
    losses = [problem.guide_loss(rows, total)]
    for count in range(2, steps + 1):
        allowed = [i for i in range(len(trials)) if i in picks or fits([trials[j] for j in {*picks, i}])]
        loss, pick = min((problem.guide_loss(rows, (total + outputs[i]) / count), i) for i in allowed)
        picks.append(pick)
        losses.append(loss)
        total += outputs[pick]
    price = _MEMBER_PRICE * problem.scorer.guide.metric.shortfall(losses[0])
    length = min(range(1, len(picks) + 1), key=lambda length: losses[length - 1] + price * len(set(picks[:length])))
    shares = Counter(picks[:length])
    return Blend(
        [trials[i] for i, _ in shares.most_common()], [count / shares.total() for _, count in shares.most_common()]
    )


def sharpness(problem: Problem, rows: np.ndarray, raw: np.ndarray) -> float:
    """The factor on log-odds that calibrates them, pulled towards 1 where rows are few."""
    if not problem.n_classes:
        return 1.0
    scorer, target, weight = Scorer(METRICS["log_loss"], problem.n_classes), problem.target[rows], problem.weights(rows)
    distinct = len(np.unique(rows))

    def penalised(factor: float) -> float:
        return scorer.loss(target, raw * factor, weight) + 20 * (factor - 1) ** 2 / distinct

    return float(minimize_scalar(penalised, bounds=(0.6, 1.6), options={"xatol": 0.005}).x)


def error_quantiles(target: np.ndarray, predictions: np.ndarray) -> dict[str, Any]:
    """Split-conformal errors for `Model.intervals`, by size of prediction where there are rows enough."""
    bands = int(np.clip(len(target) // 400, 1, 6))
    edges = np.unique(np.quantile(predictions, np.linspace(0, 1, bands + 1)[1:-1]))
    band_of, errors = np.searchsorted(edges, predictions), target - predictions
    groups = [errors[band_of == band] for band in range(len(edges) + 1)]
    quantiles = [np.quantile(group if len(group) >= 100 else errors, _LEVELS, method="weibull") for group in groups]
    return {"edges": edges.tolist(), "levels": _LEVELS.tolist(), "errors": [row.tolist() for row in quantiles]}
