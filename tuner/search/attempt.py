"""A trial in progress: its folds so far, and the record that they add up to."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import optuna

from tuner.backends.base import Params
from tuner.training.fitting import Fit
from tuner.training.problem import Problem
from tuner.training.trial import Trial, summarised

# Optuna's steps are the first fold's score at these shares of its rounds, and then the score after each fold.
_FIRST_FOLD_SHARES = (1 / 8, 1 / 4, 1 / 2)


@dataclass(eq=False)
class Attempt:
    params: Params
    asked: optuna.Trial | None  # None if it is no trial of this study: a check of the champion, or a plain twin
    protected_rounds: int | None = None  # a member of the champion: never pruned, and run this far
    is_refinement: bool = False  # the leader at a lower rate: never pruned, and given all workers
    fits: dict[int, Fit] = field(default_factory=dict)
    submitted: int = 0
    stages: dict[int, float] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return sum(fit.seconds for fit in self.fits.values())

    @property
    def valid(self) -> dict[int, np.ndarray]:
        return {fold: fit.valid for fold, fit in self.fits.items()}

    def report(self, score: float) -> None:
        step = len(self.stages) + 1
        self.stages[step] = score
        if self.asked is not None:
            self.asked.report(score, step)

    def add(self, fold: int, fit: Fit, as_score: Callable[[float], float]) -> None:
        for share in () if self.fits else _FIRST_FOLD_SHARES:
            self.report(as_score(float(np.interp(share * fit.rounds, fit.curve.rounds, fit.curve.valid))))
        self.fits[fold] = fit

    def record(self, problem: Problem, state: str, note: str = "") -> Trial:
        trial = Trial(self.params, state, note=note, hides_rare_rows=True)
        if not self.fits:
            return trial
        folds, fits = problem.splits.folds, dict(sorted(self.fits.items()))
        as_scikit_learn = problem.preprocessing is not None  # which scores one number of rounds, fold by fold
        if as_scikit_learn and "n_estimators" not in self.params:
            fits = _at_one_round(problem, fits)
        trial.fold_numbers, trial.fold_seconds = list(fits), [fit.seconds for fit in fits.values()]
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
            if as_scikit_learn:
                trial.loss = float(np.mean(trial.fold_losses))
            trial.train_loss = float(np.mean([fit.train_loss for fit in fits.values()]))
            if len(problem.splits.holdout):
                trial.holdout = _mean_holdout(problem, list(fits.values()))
                trial.holdout_loss = _holdout_loss(problem, trial.valid, trial.holdout)
            else:
                trial.holdout = _stopped_by_other_folds([self.fits[fold] for fold in fits])
            trial.member = fits[0].member
        return trial


def _at_one_round(problem: Problem, fits: dict[int, Fit]) -> dict[int, Fit]:
    """The best of the rounds at which every fold kept its output."""
    shared = sorted(set.intersection(*(set(fit.stages) for fit in fits.values())))
    folds = problem.splits.folds

    def loss_at(rounds: int) -> float:
        return sum(problem.stopping_loss(folds[fold].valid, fit.stages[rounds]) for fold, fit in fits.items())

    best = min(shared, key=loss_at)
    return {fold: replace(fit, rounds=best, valid=fit.stages[best]) for fold, fit in fits.items()}


def _mean_holdout(problem: Problem, fits: list[Fit]) -> np.ndarray:
    if problem.splits.is_time_ordered:  # earlier folds' models are stale
        return fits[0].holdout
    return np.mean([fit.holdout for fit in fits], axis=0)


def _holdout_loss(problem: Problem, valid: np.ndarray, holdout: np.ndarray) -> float:
    """At the threshold that the validation rows chose."""
    rows, scorer = problem.splits.holdout, problem.scorer
    predictions = scorer.predictions(holdout, problem.decision_weights(problem.splits.validation_rows, valid))
    return scorer.metric.as_loss(
        scorer.metric(problem.target[rows], predictions, problem.weights(rows), problem.context(rows))
    )


def _stopped_by_other_folds(fits: list[Fit]) -> np.ndarray:
    """Out-of-fold output that early stopping has not flattered."""
    total, parts = sum(fit.rounds for fit in fits), []
    for fit in fits:
        wanted = (total - fit.rounds) / max(len(fits) - 1, 1)
        nearest = min(fit.stages, key=lambda rounds: abs(rounds - wanted))
        parts.append(fit.stages[nearest])
    return np.vstack(parts)
