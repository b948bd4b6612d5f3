"""A trial in progress: its folds so far, and the record that they add up to."""

from dataclasses import dataclass, field

import numpy as np
import optuna

from tuner.backends.base import Params
from tuner.training.fitting import Fit
from tuner.training.problem import Problem
from tuner.training.trial import Trial, summarised

FOLD_STEP = 1_000_000  # an Optuna step is fold × this + round; a multiple of it closes a fold
# Each staged score is a row in Optuna's storage, so few are reported.
_REPORTED_STRIDE, _FIRST_FOLD_REPORTS = 12, 3


@dataclass(eq=False)
class Attempt:
    params: Params
    asked: optuna.Trial | None  # None for a check of the reigning champion that is no trial of this study
    protected_rounds: int | None = None  # a member of the champion: never pruned, and run this far
    fits: dict[int, Fit] = field(default_factory=dict)
    submitted: int = 0
    stages: dict[int, float] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return sum(fit.seconds for fit in self.fits.values())

    def report(self, step: int, loss: float) -> None:
        self.stages[step] = loss
        if self.asked is not None:
            self.asked.report(loss, step)

    def add(self, fold: int, fit: Fit) -> None:
        latest_first = range(len(fit.curve.rounds) - 1, -1, -_REPORTED_STRIDE)
        count = 1 if self.fits else _FIRST_FOLD_REPORTS
        for stage in sorted(latest_first[:count]):
            self.report(len(self.fits) * FOLD_STEP + fit.curve.rounds[stage], fit.curve.valid[stage])
        self.fits[fold] = fit

    def record(self, problem: Problem, state: str, note: str = "") -> Trial:
        trial = Trial(self.params, state, note=note, hides_rare_rows=True)
        if not self.fits:
            return trial
        folds, fits = problem.splits.folds, dict(sorted(self.fits.items()))
        trial.fold_losses = [problem.loss(folds[fold].valid, fit.valid) for fold, fit in fits.items()]
        trial.fold_rounds = [fit.rounds for fit in fits.values()]
        trial.fold_endings = [fit.ended for fit in fits.values()]
        trial.curve = summarised([fit.curve for fit in fits.values()], trial.rounds)
        trial.seconds = self.seconds
        trial.round_seconds = sum(fit.seconds - fit.setup_seconds for fit in fits.values()) / sum(
            fit.rounds_run for fit in fits.values()
        )
        trial.setup_seconds = max(fit.setup_seconds for fit in fits.values())
        if state == "complete":
            trial.valid = np.vstack([fit.valid for fit in fits.values()])
            trial.loss = problem.loss(problem.splits.validation_rows, trial.valid)
            trial.train_loss = float(np.mean([fit.train_loss for fit in fits.values()]))
            if len(problem.splits.holdout):
                trial.holdout = _mean_holdout(problem, list(fits.values()))
                trial.holdout_loss = _holdout_loss(problem, trial.valid, trial.holdout)
            else:
                trial.holdout = _stopped_by_other_folds(list(fits.values()))
            trial.member = fits[0].member
        return trial


def _mean_holdout(problem: Problem, fits: list[Fit]) -> np.ndarray:
    if problem.splits.is_time_ordered:  # earlier folds' models are stale
        return fits[0].holdout
    return np.mean([fit.holdout for fit in fits], axis=0)


def _holdout_loss(problem: Problem, valid: np.ndarray, holdout: np.ndarray) -> float:
    """At the threshold that the validation rows chose."""
    rows, scorer = problem.splits.holdout, problem.scorer
    predictions = scorer.predictions(holdout, problem.decision_weights(problem.splits.validation_rows, valid))
    return scorer.metric.as_loss(scorer.metric(problem.target[rows], predictions, problem.weights(rows)))


def _stopped_by_other_folds(fits: list[Fit]) -> np.ndarray:
    """Out-of-fold output that early stopping has not flattered."""
    total, parts = sum(fit.rounds for fit in fits), []
    for fit in fits:
        wanted = (total - fit.rounds) / max(len(fits) - 1, 1)
        nearest = min(fit.stages, key=lambda rounds: abs(rounds - wanted))
        parts.append(fit.stages[nearest])
    return np.vstack(parts)
