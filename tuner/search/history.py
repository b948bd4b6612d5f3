"""A study's finished trials, in order."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tuner.training.trial import Trial

Stages = dict[int, float]  # a trial's staged scores, by Optuna's step


@dataclass(frozen=True)
class History:
    trials: list[Trial] = field(default_factory=list)
    keep: Callable[[Trial, Stages], None] = lambda trial, stages: None  # stores a trial
    restore: Callable[[Trial], None] = lambda trial: None  # brings back an earlier run's predictions, if it can

    def add(self, trial: Trial, stages: Stages) -> None:
        trial.number = len(self.trials)
        self.trials.append(trial)
        self.keep(trial, stages)

    def adopt(self, members: list[Trial]) -> None:
        """A check of the champion becomes a trial of this study once it ships."""
        for trial in members:
            if trial.number < 0:
                trial.note = "a configuration of the reigning champion"
                self.add(trial, {})
