"""95% intervals for a score and for a difference of scores, by a jackknife over blocks of whole groups."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from tuner.metrics import Metric
from tuner.training.problem import Problem

# The rows' own spread leaves out that another sample would also have trained another model.
_WIDENING = 1.15


@dataclass(frozen=True)
class Score:
    metric: str
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.metric} {self.value:.5g} (95% interval {self.low:.5g} to {self.high:.5g})"


class Jackknife:
    def __init__(self, problem: Problem, rows: np.ndarray, time: np.ndarray | None) -> None:
        self.target, self.weight = problem.target[rows], problem.weights(rows)
        groups = pd.factorize(problem.groups[rows])[0]
        self.units = int(groups.max()) + 1
        count = int(np.clip(1_000_000 // (len(rows) * problem.outputs), 12, 60))
        if time is None:
            blocks = groups % count
        else:  # neighbours in time err together
            blocks = np.searchsorted(np.quantile(time[rows], np.linspace(0, 1, 11)[1:-1]), time[rows])
        blocks = blocks if len(np.unique(blocks)) > 1 else np.arange(len(rows)) % count
        self._kept = [np.flatnonzero(blocks != block) for block in np.unique(blocks)] if len(rows) > 1 else []

    def scores(self, metric: Metric, predictions: np.ndarray) -> np.ndarray:
        """The score on all rows, then without each block in turn."""
        subsets = [np.arange(len(self.target)), *self._kept]
        return np.array(
            [
                metric(self.target[rows], predictions[rows], None if self.weight is None else self.weight[rows])
                for rows in subsets
            ]
        )

    def half_width(self, scores: np.ndarray) -> float:
        count = len(scores) - 1
        return (
            float(special.stdtrit(count - 1, 0.975) * math.sqrt(count - 1) * scores[1:].std())
            if count > 1
            else math.inf
        )

    def interval(self, metric: Metric, scores: np.ndarray, more_rows_gain: float = 0.0) -> Score:
        """`more_rows_gain` is the share of the remaining error that the final fit's extra rows may remove."""
        value, half, (lowest, highest) = float(scores[0]), _WIDENING * self.half_width(scores), metric.bounds
        # Errors are skewed: the nearer a score is to perfect, the more room there is on the worse side.
        shortfall = metric.shortfall(metric.as_loss(value))
        stretch = (
            math.exp(min(half / shortfall, 1.5))
            if shortfall and math.isfinite(highest if metric.maximise else lowest)
            else None
        )
        worse = max(half, shortfall * (stretch - 1)) if stretch else half
        if math.isfinite(highest - lowest):
            worse = max(worse, 3 / self.units)  # no error in n tries still allows a rate of 3 / n
        better = half + more_rows_gain * shortfall
        low, high = (value - worse, value + better) if metric.maximise else (value - better, value + worse)
        return Score(metric.name, value, max(low, lowest), min(high, highest))
