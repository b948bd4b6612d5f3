"""What each hyperparameter does alone: a trial is fitted again with one of them changed at a time.

The search's own trials cannot say, since they are few and differ in everything at once.
"""

import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np

from tuner.backends.base import Params
from tuner.evaluation.uncertainty import Jackknife
from tuner.execution.pool import result_or_none
from tuner.losses import LOSSES
from tuner.search.parameters import NUMBERS
from tuner.search.setup import Setup
from tuner.training.fitting import Fit, Job, fit
from tuner.training.trial import Trial

_TRIED = {
    "max_depth": (3, 6, 12),
    "subsample": (0.5, 0.75, 1.0),
    "min_samples_leaf": (1, 20, 100),
    "max_features": (0.4, 0.7, 1.0),
}
_ALTERNATIVES = 2  # to the trial's own value
_FEWEST_LEAVES = 4  # that the largest leaf size must leave room for
_QUICK_RATES = (0.05, 0.1, 0.2, 0.3)  # the lowest that the time allows stands in for the trial's
_RATE_STEP = 2.5
_MOST_FOLDS, _ENOUGH_ROWS = 5, 2000  # to validate on
_USUAL_FIT, _LONGEST_FIT, _SPARE_ROUNDS = 2, 3, 50  # times the rounds that the trial would keep at that rate


def with_loss(setup: Setup, params: Params, loss: str) -> Params:
    shapes = {each.extra: NUMBERS[each.extra].default for each in LOSSES.values() if each.extra}
    return setup.space.resolve(shapes | params | {"loss": loss})


def _first_folds(futures: list[Future[Fit]]) -> list[Fit]:
    """Up to the first that did not end in time."""
    results, fits = [result_or_none(future) for future in futures], []
    for result in results:
        if result is None or result.ended == "deadline":
            break
        fits.append(result)
    return fits


class Ablation:
    """Sends its fits to the workers at once, if about `worker_seconds` pay for them."""

    def __init__(self, setup: Setup, trial: Trial, worker_seconds: float, deadline: float = math.inf) -> None:
        self.setup, self.problem, self.trial = setup, setup.problem, trial
        self._changes = self._alternatives()
        self._rate, n_folds = self._plan(worker_seconds)
        self._jobs: dict[tuple[str, Any], list[Future[Fit]]] = {}
        base = {key: value for key, value in trial.params.items() if key != "n_estimators"}
        base["learning_rate"] = self._rate
        variants = {("learning_rate", rate): base | {"learning_rate": rate} for rate in self._rates()}
        for name, value in self._changes:
            variants[name, value] = with_loss(setup, base, value) if name == "loss" else base | {name: value}
        for fold in range(n_folds):  # so that running out of time costs a fold, and no hyperparameter
            for key, params in variants.items():
                most_rounds = round(_LONGEST_FIT * self._expected_rounds(params["learning_rate"])) + _SPARE_ROUNDS
                stopping = setup.stopping(params, deadline=deadline)
                job = Job(params, replace(stopping, max_rounds=min(most_rounds, stopping.max_rounds)), fold, False)
                self._jobs.setdefault(key, []).append(setup.pool.submit(fit, job))

    def _alternatives(self) -> list[tuple[str, Any]]:
        params, changes = self.trial.params, list[tuple[str, Any]]()
        for name, tried in _TRIED.items():
            if name in params:
                most = self.problem.splits.trial_rows / _FEWEST_LEAVES if name == "min_samples_leaf" else math.inf
                others = [value for value in tried if value != params[name] and value <= most]
                others.sort(key=lambda value: -abs(math.log(value / params[name])))
                changes += [(name, value) for value in others[:_ALTERNATIVES]]
        losses = self.setup.space.losses_of(params["backend"], plain=self.trial.is_plain)
        return changes + [("loss", loss) for loss in losses if loss != params["loss"]][:_ALTERNATIVES]

    def _plan(self, worker_seconds: float) -> tuple[float, int]:
        """The learning rate and the number of folds. Enough validation rows come before a low rate."""
        trial, folds, own = self.trial, self.problem.splits.folds, self.trial.params["learning_rate"]
        most = min(len(folds), _MOST_FOLDS)
        wanted = min(math.ceil(_ENOUGH_ROWS / len(folds[0].valid)), most)
        for rate in [own, *(rate for rate in _QUICK_RATES if rate > own)]:
            one_fit = _USUAL_FIT * self._expected_rounds(rate) * trial.round_seconds + trial.setup_seconds
            n_folds = int(min(worker_seconds / ((len(self._changes) + 2) * one_fit or 1), most))
            if n_folds >= wanted:
                break
        return rate, n_folds

    def _expected_rounds(self, rate: float) -> float:
        return self.trial.rounds * self.trial.params["learning_rate"] / rate

    def _rates(self) -> list[float]:
        """The first is that of the other fits, which are compared with it."""
        higher = [self._rate * _RATE_STEP**step for step in (1, 2)]
        if self._rate > self.trial.params["learning_rate"]:  # the trial itself then shows a lower one
            higher = higher[:1]
        rates = [self._rate, *(float(f"{rate:.2g}") for rate in higher if rate <= 1)]
        return rates if len(rates) > 1 else [self._rate, float(f"{self._rate / _RATE_STEP:.2g}")]

    @property
    def futures(self) -> list[Future[Fit]]:
        return [future for futures in self._jobs.values() for future in futures]

    def collect(self) -> dict[str, Any]:
        """Of the fits that are done. Each change is a share of the reference's validation error."""
        done = {key: fits for key, futures in self._jobs.items() if (fits := _first_folds(futures))}
        if ("learning_rate", self._rate) not in done:
            return {}
        n_folds = min(map(len, done.values()))
        done = {key: fits[:n_folds] for key, fits in done.items()}
        trial, outputs = self.trial, {key: np.vstack([each.valid for each in fits]) for key, fits in done.items()}
        rounds = {key: round(float(np.mean([each.rounds for each in fits]))) for key, fits in done.items()}
        reference, own = outputs["learning_rate", self._rate], ("learning_rate", trial.params["learning_rate"])
        if trial.valid is not None and trial.ending == "early":
            outputs.setdefault(own, trial.valid[: len(reference)])
            rounds[own] = trial.rounds
        compared, effects = self._comparer(reference, n_folds), dict[str, list[dict[str, Any]]]()
        for (name, value), output in outputs.items():
            if name not in effects and name != "learning_rate":
                effects[name] = [{"value": trial.params[name], "change": 0.0, "noise": 0.0}]
            effects.setdefault(name, []).append({"value": value, "rounds": rounds[name, value]} | compared(output))
        return {"trial": trial.number, "learning_rate": self._rate, "folds": n_folds, "effects": effects}

    def _comparer(self, reference: np.ndarray, n_folds: int) -> Callable[[np.ndarray], dict[str, float]]:
        rows = np.concatenate([fold.valid for fold in self.problem.splits.folds[:n_folds]])
        jackknife, scorer = Jackknife(self.problem, rows, by_time=False), self.problem.scorer.stopping
        theirs = scorer.metric.as_loss(jackknife.scores(scorer.metric, scorer.predictions(reference)))
        error = scorer.metric.shortfall(theirs[0]) or 1

        def compared(output: np.ndarray) -> dict[str, float]:
            rise = scorer.metric.as_loss(jackknife.scores(scorer.metric, scorer.predictions(output))) - theirs
            return {"change": rise[0] / error, "noise": jackknife.half_width(rise) / error}

        return compared
