"""From the search's contenders to the members that ship, and how each was really fitted."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace

import numpy as np

from tuner.backends.base import Params
from tuner.errors import TunerError
from tuner.execution.pool import result_or_none
from tuner.runtime.member import Member
from tuner.schedule.policy import POLICY
from tuner.schedule.refits import RefitWindow
from tuner.search.engine import Searched
from tuner.search.setup import Setup
from tuner.training.ensemble import Ensemble, choose_ensemble, sharpness
from tuner.training.fitting import Fit, Job, fit
from tuner.training.splits import Fold
from tuner.training.stopping import Stopping
from tuner.training.trial import Trial

_NEGLIGIBLE_LOSS = 0.01  # the share by which a fit that was cut short may trail its trial, and still stand for it
_USEFUL_PROGRESS = 0.7  # of its rounds, with which a refit is better than one fold's model


@dataclass(frozen=True)
class Fitted:
    member: Member
    params: Params  # with the rounds that it has
    rows: np.ndarray  # that trained it
    is_refitted: bool = True  # or it is its trial's model of the first fold
    is_cut_short: bool = False


@dataclass(frozen=True)
class Refitted:
    ensemble: Ensemble
    best: Trial  # of the members
    single: Trial  # the best plain booster or, if there is none, `best`
    fits: dict[Trial, Fitted]  # of the members and the single model
    calibration: float  # a factor on the ensemble's log-odds
    backtests: dict[str, dict[Trial, np.ndarray]]  # raw output for each one's holdout, of the members that got there
    is_coarse: bool  # for want of time, the refits had a higher learning rate than their trials
    candidates: list[Trial]  # from which the members were chosen
    ensemble_seconds: float  # that their refits were allowed

    @property
    def members(self) -> dict[Trial, Fitted]:
        return {trial: self.fits[trial] for trial in self.ensemble.trials}

    @property
    def is_weakened(self) -> bool:
        """Whether the model is poorer than its folds say."""
        return self.is_coarse or any(each.is_cut_short or not each.is_refitted for each in self.members.values())

    def combined(self, raw: dict[Trial, np.ndarray]) -> np.ndarray:
        return self.calibration * self.ensemble.combine([raw[trial] for trial in self.ensemble.trials])


def refit(
    setup: Setup, searched: Searched, rivals: list[Ensemble], meanwhile: Callable[[Trial], None] = lambda single: None
) -> Refitted:
    """One of `rivals` ships in place of the search's own ensemble if it is better on the folds.

    `meanwhile` may queue jobs behind the refits, for workers that would stand idle.
    """
    problem, clock, terms = setup.problem, setup.clock, setup.terms
    window = RefitWindow.at(clock.now(), setup.budget, setup.probe_seconds, clock.interrupted.is_set())
    ensemble, best, single = _choose(setup, searched, rivals, window.ensemble_seconds)
    refits = setup.refits.beside(single)
    refinement = refits.refinement(ensemble.trials, window, may_be_coarse=terms.coarse_rows is not None)
    is_coarse = any(refits.usable(trial, refinement) < POLICY.coarse_below for trial in ensemble.trials)
    rows = terms.coarse_rows if is_coarse and terms.coarse_rows is not None else problem.splits.refit

    def submit(params: Params, fold: Fold) -> Future[Fit]:
        stopping = Stopping(params["n_estimators"], early=False, deadline=clock.time_of_day_at(window.deadline))
        job = Job(params, stopping, fold, not len(fold.holdout), refits.threads(ensemble.trials))
        return setup.pool.submit(fit, job)

    params = {trial: refits.params(trial, refinement) for trial in refits.in_order(ensemble.trials, refinement)}
    pending = {trial: submit(params[trial], Fold(rows)) for trial in params}
    tests = {}
    for name, fold in terms.backtests.items():
        for trial in params if name == terms.main_backtest else ensemble.trials:
            tested = refits.params(trial, min(refinement, 1), len(fold.train))
            tests[name, trial] = submit(tested, fold), tested["n_estimators"]
    meanwhile(single)
    calibration = 1.0
    if len(ensemble.trials) > 1:
        calibration = sharpness(problem, problem.splits.validation_rows, ensemble.valid())
    clock.wait_for([*pending.values(), *(future for future, _ in tests.values())], window.gives_up)

    fits = {trial: _fitted(setup, trial, params[trial], rows, result_or_none(pending[trial])) for trial in params}
    if not setup.limits.are_kept_by([fits[trial].member for trial in ensemble.trials if fits[trial].is_refitted]):
        fits |= {trial: _first_fold(setup, trial) for trial in ensemble.trials}
    backtests: dict[str, dict[Trial, np.ndarray]] = {name: {} for name in terms.backtests}
    for (name, trial), (future, rounds) in tests.items():
        if (result := result_or_none(future)) and _is_as_good(setup, trial, result.rounds / rounds):
            backtests[name][trial] = result.holdout
    candidates = list(dict.fromkeys([*ensemble.trials, *searched.contenders]))
    return Refitted(
        ensemble, best, single, fits, calibration, backtests, is_coarse, candidates, window.ensemble_seconds
    )


def _choose(setup: Setup, searched: Searched, rivals: list[Ensemble], seconds: float) -> tuple[Ensemble, Trial, Trial]:
    """The ensemble, its best member and the single model."""
    problem, rows = setup.problem, setup.problem.splits.validation_rows
    plain = next(iter(searched.plain.values()), None)
    own = choose_ensemble(problem, rows, searched.contenders, lambda trials: setup.can_ship(trials, seconds, plain))
    allowed = [own, *(rival for rival in rivals if setup.can_ship(rival.trials, seconds, plain))]
    ensemble = min(allowed, key=lambda ensemble: problem.loss(rows, ensemble.valid()))
    best = min(ensemble.trials, key=lambda trial: trial.loss)
    options = [*(trial for trial in ensemble.trials if trial.is_plain), *searched.plain.values()]
    return ensemble, best, min(options, key=lambda trial: trial.loss, default=best)


def _fitted(setup: Setup, trial: Trial, params: Params, rows: np.ndarray, result: Fit | None) -> Fitted:
    """The refit, unless it fell so short that the score would not hold for it."""
    if result is None or result.member is None:
        return _first_fold(setup, trial)
    progress, holdout = result.rounds / params["n_estimators"], setup.problem.splits.holdout
    fitted = Fitted(result.member, params | {"n_estimators": result.rounds}, rows)
    if _is_as_good(setup, trial, progress):
        return fitted
    is_scored_itself = len(holdout) and holdout[0] not in rows
    if is_scored_itself and (progress >= _USEFUL_PROGRESS or trial.member is None):
        return replace(fitted, is_cut_short=True)
    return _first_fold(setup, trial)


def _is_as_good(setup: Setup, trial: Trial, progress: float) -> bool:
    """Whether, by the trial's validation curve, a fit with this share of its rounds has all but its loss."""
    whole, reached = trial.stopping_loss_at(trial.rounds), trial.stopping_loss_at(progress * trial.rounds)
    return reached - whole <= _NEGLIGIBLE_LOSS * setup.problem.scorer.stopping.metric.shortfall(whole)


def _first_fold(setup: Setup, trial: Trial) -> Fitted:
    if trial.member is None:
        raise TunerError("The time ran out in the final fit. Run the study again with a larger time_budget.")
    params = trial.params | {"n_estimators": trial.fold_rounds[0]}
    return Fitted(trial.member, params, setup.problem.splits.folds[0].train, is_refitted=False)
