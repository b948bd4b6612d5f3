"""Choosing and calibrating a weighted ensemble, on out-of-fold predictions."""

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
_JUDGED_RANKED_ROWS = 30_000  # each loss sorts them


@dataclass(frozen=True)
class Ensemble:
    trials: list[Trial]  # heaviest first
    weights: list[float]

    def valid(self) -> np.ndarray:
        return self.combine([trial.valid for trial in self.trials])

    def holdout(self) -> np.ndarray:
        return self.combine([trial.holdout for trial in self.trials])

    def combine(self, parts: list[Any]) -> np.ndarray:
        return np.tensordot(self.weights, np.array(parts, dtype=float), 1)


def choose_ensemble(
    problem: Problem,
    rows: np.ndarray,
    trials: Sequence[Trial],
    fits: Callable[[list[Trial]], bool],
    steps: int = 12,
    places: np.ndarray | None = None,
) -> Ensemble:
    """Start from `trials[0]` and greedily add equal shares, of any trial with which the members still `fits`.

    `places` says where `rows` are among the validation rows, if they are not all of them.
    """
    places = np.arange(len(rows)) if places is None else places
    judged: Any = slice(None, None, len(rows) * problem.outputs // _JUDGED_CELLS + 1)
    if problem.is_ranking:
        judged = problem.some_of(rows, _JUDGED_RANKED_ROWS)
    rows, outputs = rows[judged], [np.asarray(trial.valid)[places[judged]] for trial in trials]
    picks, total = [0], outputs[0].astype(float)
    losses = [problem.stopping_loss(rows, total)]
    for count in range(2, steps + 1):
        allowed = [i for i in range(len(trials)) if i in picks or fits([trials[j] for j in {*picks, i}])]
        loss, pick = min((problem.stopping_loss(rows, (total + outputs[i]) / count), i) for i in allowed)
        picks.append(pick)
        losses.append(loss)
        total += outputs[pick]
    price = _MEMBER_PRICE * problem.scorer.stopping.metric.shortfall(losses[0])
    length = min(range(1, len(picks) + 1), key=lambda length: losses[length - 1] + price * len(set(picks[:length])))
    shares = Counter(picks[:length])
    return Ensemble(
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
