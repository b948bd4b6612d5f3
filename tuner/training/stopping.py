"""When a fit stops: the one rule for early stopping, pruning within a fold, and time."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

_STAGE_GROWTH = 1.06  # scores are taken at every round at first, then ever more rarely
_KEPT_STAGE_GROWTH = 1.25  # the loss barely moves between rounds this close
_FEWEST_ROUNDS = 20  # before which no fit is hopeless
_BOOSTING_SHARE = 1 / 3  # of a fit's seconds, however slow its features were to learn
_PATIENCE_PROGRESS, _PATIENCE_SHARE = 2, 0.35  # in learning rate × rounds, or of the rounds so far
_LEAST_PATIENCE, _MOST_PATIENCE = 8, 100
_MATURE_PROGRESS = 4  # learning rate × rounds, before which a curve's bend says little


@dataclass(frozen=True)
class Stopping:
    max_rounds: int
    early: bool = True  # False to keep exactly `max_rounds`
    patience: int | None = None
    tolerance: float = 0.0
    prune_above: float = math.inf  # give up if the loss cannot get below this
    horizon: float = 0.0  # learning rate × rounds that the leader needed
    seconds: float = math.inf  # settle for the best round so far after this long
    deadline: float = math.inf  # and at this time of day


@dataclass
class Curve:
    rounds: list[int] = field(default_factory=list)
    train: list[float] = field(default_factory=list)
    valid: list[float] = field(default_factory=list)


def outlook(curve: Curve, learning_rate: float, rule: Stopping) -> float:
    """An optimistic guess at the lowest loss that the fit could still reach, so that slow learners survive."""
    now, best = curve.rounds[-1], min(curve.valid)
    if now < _FEWEST_ROUNDS:
        return -math.inf
    recent_gain = min(curve.valid[: bisect.bisect_right(curve.rounds, now // 2)]) - best
    at_this_pace, progress = recent_gain * (rule.max_rounds - now) / (now / 2), learning_rate * now
    if progress < _MATURE_PROGRESS:
        return best - at_this_pace
    # From here on, each doubling of the rounds gains less than the last.
    return best - min(at_this_pace, recent_gain * max(2, math.log2(1 + rule.horizon / progress)))


class Watcher:
    """A backend's `after_round`. `judge` maps the watched rows' margins to training and validation loss."""

    def __init__(
        self,
        rule: Stopping,
        learning_rate: float,
        judge: Callable[[np.ndarray], tuple[float, float]] | None,
        started: float,
        time_of_day: Callable[[], float],
        keeps_stages: bool = False,
    ) -> None:
        self.time_of_day, self.keeps_stages = time_of_day, keeps_stages
        self.stages: dict[int, np.ndarray] = {}  # the margins at some rounds, the last among them
        self.rule, self.learning_rate, self.judge = rule, learning_rate, judge
        self.stop_at = started + rule.seconds
        self.curve = Curve()
        self.rounds = self.best_round = 0
        self.best_margins = np.zeros(0)
        self.ended = ""  # converged, cap, time, deadline or hopeless
        self.first_round_at = self.last_round_at = started
        self._best_loss = self._loss_at_last_gain = math.inf
        self._next_stage = self._last_gain = 0

    def __call__(self, margins: Callable[[], np.ndarray]) -> bool:
        self.rounds += 1
        self.last_round_at = now = self.time_of_day()
        if self.rounds == 1:
            self.first_round_at = now
            self.stop_at = min(max(self.stop_at, now + _BOOSTING_SHARE * self.rule.seconds), self.rule.deadline)
        if self.rounds >= self.rule.max_rounds:
            self.ended = "cap"
        elif now > self.stop_at:
            self.ended = "deadline" if now > self.rule.deadline else "time"
        if self.judge is None:
            self.best_round = self.rounds
        elif self.ended or self.rounds >= self._next_stage:
            self._next_stage = math.floor(self.rounds * _STAGE_GROWTH) + 1
            self._score(self.judge, margins())
        return bool(self.ended)

    def _score(self, judge: Callable[[np.ndarray], tuple[float, float]], margins: np.ndarray) -> None:
        train, valid = judge(margins)
        if not math.isfinite(valid):
            if not self.best_round:
                raise FloatingPointError(f"the validation score is {valid} after the first round")
            self.ended = "converged"
            return
        self.curve.rounds.append(self.rounds)
        self.curve.train.append(train)
        self.curve.valid.append(valid)
        if valid < self._best_loss or not self.rule.early:
            self._best_loss, self.best_round, self.best_margins = valid, self.rounds, margins.copy()
        if valid + self.rule.tolerance * abs(valid) < self._loss_at_last_gain:
            self._loss_at_last_gain, self._last_gain = valid, self.rounds
        if self.rule.early and self.rounds - self._last_gain >= self._patience():
            self.ended = "converged"
        elif not self.ended and outlook(self.curve, self.learning_rate, self.rule) > self.rule.prune_above:
            self.ended = "hopeless"
        if self.keeps_stages and (self.ended or self.rounds >= _KEPT_STAGE_GROWTH * max(self.stages, default=0)):
            self.stages[self.rounds] = margins.astype(np.float32)

    def _patience(self) -> float:
        by_rate = min(_PATIENCE_PROGRESS / self.learning_rate, _MOST_PATIENCE)
        return self.rule.patience or max(_LEAST_PATIENCE, by_rate, _PATIENCE_SHARE * self._last_gain)
