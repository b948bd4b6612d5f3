"""A trial in progress: its folds so far, and the record that they add up to."""

from dataclasses import dataclass, field

import numpy as np
import optuna

from tuner.backends.base import Params
from tuner.training.fitting import Fit
from tuner.training.problem import Problem
from tuner.training.trial import Trial, summarised

FOLD_STEP = 1_000_000  # an Optuna step is fold × this + round; a multiple of it closes a fold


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
        for rounds, loss in list(zip(fit.curve.rounds, fit.curve.valid, strict=True))[::-12][: 1 if self.fits else 3][
            ::-1
        ]:
            self.report(len(self.fits) * FOLD_STEP + rounds, loss)
        self.fits[fold] = fit

    def record(self, problem: Problem, state: str, note: str = "") -> Trial:
        trial = Trial(self.params, state, note=note, hides_rare_rows=True)
        if not self.fits:
            return trial
        folds, fits = problem.splits.searches[0], dict(sorted(self.fits.items()))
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
            trial.valid, trial.untouched = pooled(problem, list(fits.values()))
            trial.loss = problem.loss(problem.validation_rows(), trial.valid)
            trial.train_loss = float(np.mean([fit.train_loss for fit in fits.values()]))
            if len(trial.untouched):
                trial.untouched_loss = problem.loss(folds[0].untouched, trial.untouched)
            trial.member = fits[0].member
        return trial


def pooled(problem: Problem, fits: list[Fit]) -> tuple[np.ndarray, np.ndarray]:
    """Out-of-fold output, and the fold models' mean output for the untouched rows."""
    current = fits[:1] if problem.splits.method == "time-ordered" else fits  # earlier folds' models are stale
    return np.vstack([fit.valid for fit in fits]), np.mean([fit.untouched for fit in current], axis=0)
