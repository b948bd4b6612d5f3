"""95% intervals for a score and for a difference of scores, by a jackknife over blocks of whole groups."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from tuner.features.rows import periods
from tuner.metrics import Metric
from tuner.training.problem import Problem

_SCORED_CELLS, _FEWEST_BLOCKS, _MOST_BLOCKS = 1_000_000, 12, 60
_TIME_BLOCKS, _FEWEST_TIME_BLOCKS = 10, 5
_LARGEST_STRETCH = 1.5  # as a logarithm
_UNSEEN_ERRORS = 3  # no error in n tries still allows a rate of 3 / n
_LARGEST_QUANTILE = 3.0  # of Student's t, which for one or two windows or folds would leave no interval worth reading


@dataclass(frozen=True)
class Score:
    metric: str
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.metric} {self.value:.5g} (95% interval {self.low:.5g} to {self.high:.5g})"


def student(count: int, level: float = 0.975) -> float:
    """The quantile of t for an estimate from `count` independent units."""
    return float(special.stdtrit(count - 1, level)) if count > 1 else math.inf


def drift_between(shortfalls: list[float]) -> float:
    """From the errors of successive windows: the logarithm of the factor by which the next one's may differ."""
    steps = np.diff(np.log(np.maximum(shortfalls, np.finfo(float).tiny)))
    if not len(steps):
        return 0.0
    return min(min(student(len(steps) + 1), _LARGEST_QUANTILE) * math.sqrt(np.mean(steps**2)), _LARGEST_STRETCH)


class Jackknife:
    def __init__(self, problem: Problem, rows: np.ndarray, by_time: bool) -> None:
        self.target, self.weight, self.context = problem.target[rows], problem.weights(rows), problem.context(rows)
        groups = pd.factorize(problem.groups[rows])[0]
        self.units = int(groups.max()) + 1
        count = int(np.clip(_SCORED_CELLS // (len(rows) * problem.outputs), _FEWEST_BLOCKS, _MOST_BLOCKS))
        blocks = groups % count if self.units > 1 else np.arange(len(rows)) % count
        if by_time and problem.time is not None:  # neighbours in time err together
            stretches = periods(problem.time[rows], _TIME_BLOCKS)
            if len(np.unique(stretches)) >= _FEWEST_TIME_BLOCKS:
                blocks = stretches
        self._without_blocks, self._without_folds = _leaving_out(blocks), []
        if problem.splits.method == "given":  # the user's folds may keep groups together that no column names
            folds = np.zeros(len(problem.target), int)
            for number, fold in enumerate(problem.splits.folds):
                folds[fold.valid] = number
            self._without_folds = _leaving_out(folds[rows])
            if self.units > 1:
                self._without_blocks = _leaving_out(groups * count // self.units)

    def scores(self, metric: Metric, predictions: np.ndarray) -> np.ndarray:
        """The score on all rows, then without each block in turn, then without each of the user's folds."""
        subsets = [np.arange(len(self.target)), *self._without_blocks, *self._without_folds]
        return np.array([self._score(metric, predictions, rows) for rows in subsets])

    def _score(self, metric: Metric, predictions: np.ndarray, rows: np.ndarray) -> float:
        weight, context = (None if each is None else each[rows] for each in (self.weight, self.context))
        return metric(self.target[rows], predictions[rows], weight, context)

    def half_width(self, scores: np.ndarray) -> float:
        by_block, by_fold = np.split(scores[1:], [len(self._without_blocks)])
        if not len(by_block):
            return math.inf
        half = student(len(by_block)) * _standard_error(by_block)
        if len(by_fold):
            half = max(half, min(student(len(by_fold)), _LARGEST_QUANTILE) * _standard_error(by_fold))
        return half

    def interval(
        self, metric: Metric, scores: np.ndarray, more_rows_gain: float = 0.0, is_bias: bool = False, drift: float = 0.0
    ) -> Score:
        """`more_rows_gain` is the share of the remaining error that the refit's extra rows may remove.

        It is a bias if one model scored each row. An average of fold models has already had most of that gain.
        """
        value, half, (lowest, highest) = float(scores[0]), self.half_width(scores), metric.bounds
        shortfall = metric.shortfall(metric.as_loss(value))
        worse = better = half
        if math.isfinite(highest if metric.maximise else lowest):
            worse = _away_from_a_bound(half, shortfall)
        if math.isfinite(highest - lowest):
            worse = max(worse, _UNSEEN_ERRORS / self.units - shortfall)
            better = _away_from_a_bound(half, highest - lowest - shortfall)
        gain = more_rows_gain * shortfall
        better = better + gain if is_bias else math.hypot(better, gain)
        worse = math.hypot(worse, shortfall * math.expm1(drift))
        better = math.hypot(better, shortfall * math.expm1(-drift))
        low, high = (value - worse, value + better) if metric.maximise else (value - better, value + worse)
        return Score(metric.name, value, max(low, lowest), min(high, highest))


def _leaving_out(blocks: np.ndarray) -> list[np.ndarray]:
    names = np.unique(blocks)
    return [np.flatnonzero(blocks != name) for name in names] if len(names) > 1 else []


def _standard_error(left_out_scores: np.ndarray) -> float:
    return math.sqrt(len(left_out_scores) - 1) * float(left_out_scores.std())


def _away_from_a_bound(half: float, distance: float) -> float:
    """Scores are skewed: the nearer one is to a bound, the more room there is on the other side."""
    if distance <= 0:
        return half
    return max(half, distance * math.expm1(min(half / distance, _LARGEST_STRETCH)))
