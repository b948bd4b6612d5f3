"""Draws from the whole space: at random, or by TPE from a bounded memory of trials."""

import optuna
from optuna.distributions import FloatDistribution

from tuner.backends.base import Params
from tuner.search.space import Space
from tuner.training.trial import OPTUNA_STATES, Trial

_REMEMBERED = 120  # TPE sees about this many best and latest trials, so that its cost does not climb
_RANDOM_TRIALS = 5


class Draws:
    """TPE models only trials that have every dimension, so it sees each as its nearest point in the space."""

    def __init__(self, space: Space, is_random: bool, seed: int, history: list[Trial]) -> None:
        self.space, self.history = space, history
        self.sampler: optuna.samplers.BaseSampler = optuna.samplers.RandomSampler(seed)
        if not is_random:
            self.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS, constant_liar=False)
        self._paces: dict[Trial, float] = {}
        self._forget()

    def draw(self) -> Params:
        dimensions, trial = self.space.dimensions, optuna.trial.create_trial(state=optuna.trial.TrialState.RUNNING)
        varied = {name: dimension for name, dimension in dimensions.items() if not dimension.single()}
        memory = self._reopened()
        drawn = self.sampler.sample_relative(memory, trial, varied)
        for name, dimension in varied.items():
            if name not in drawn:
                drawn[name] = self.sampler.sample_independent(memory, trial, name, dimension)
            if isinstance(dimension, FloatDistribution) and dimension.step is None:
                drawn[name] = float(f"{drawn[name]:.3g}")  # more digits would only clutter what is pasted
        return self.space.locate(drawn)

    def remember(self, trial: Trial, pace: float | None = None) -> None:
        if self._size > _REMEMBERED:
            self._forget()
        if pace is not None:
            self._paces[trial] = pace
        if trial.state != "failed":
            self._size += 1
            self._memory.add_trial(self._frozen(trial))

    def release(self) -> None:
        self.history, self._paces = [], {}

    def _reopened(self) -> optuna.Study:
        """A study caches its trials from one `ask` to the next, and this one is never asked."""
        return optuna.load_study(study_name="memory", storage=self._storage, sampler=self.sampler)

    def _forget(self) -> None:
        self._storage = optuna.storages.InMemoryStorage()
        self._memory, self._size = optuna.create_study(storage=self._storage, study_name="memory"), 0
        best = sorted((trial for trial in self.history if trial.state == "complete"), key=lambda trial: trial.loss)
        for trial in dict.fromkeys([*best[: _REMEMBERED // 4], *self.history[-_REMEMBERED // 2 :]]):
            self.remember(trial)

    def _frozen(self, trial: Trial) -> optuna.trial.FrozenTrial:
        return optuna.trial.create_trial(
            state=OPTUNA_STATES[trial.state],
            value=trial.loss if trial.state == "complete" else None,
            params=self.space.locate({"pace": self._paces.get(trial, 1.0)} | trial.params),
            distributions=self.space.dimensions,
            # TPE ranks pruned trials by how far they got, and then by their score.
            intermediate_values={len(trial.fold_losses): trial.fold_losses[0]} if trial.fold_losses else {},
        )
