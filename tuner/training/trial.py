"""The record of one configuration's fits."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from optuna.trial import TrialState

from tuner.backends import BACKENDS
from tuner.backends.base import Params
from tuner.backends.natives import is_plain
from tuner.features.recipes import RECIPE_CHOICES
from tuner.losses import LOSSES
from tuner.runtime.member import Member
from tuner.training.stopping import Curve

CHOICES: dict[str, tuple[Any, ...]] = {  # the parameters that are not numbers
    "extra_trees": (False, True),
    "plain": (False, True),
    **RECIPE_CHOICES,
    "backend": tuple(BACKENDS),
    "loss": tuple(LOSSES),
}
OPTUNA_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
OUT_OF_TIME = "the time ran out"
_EARLY_POINTS, _EVEN_POINTS = 20, 12  # of a stored curve: spaced by ratio, and by difference


def label_of(value: Any) -> Any:
    """Optuna's choices are single values, so a list or a table stands there as JSON."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def value_of(label: Any) -> Any:
    if isinstance(label, str) and label.startswith(("[", "{")):
        with suppress(ValueError):
            return json.loads(label)
    return label


@dataclass(eq=False)
class Trial:
    params: Params  # with n_estimators only if it was fixed
    state: str = "running"  # then complete, pruned or failed
    number: int = -1
    note: str = ""  # why it was pruned or failed
    run: int = 0  # the tuning run that it belongs to
    finished_at: float = 0.0  # seconds into that run
    seconds: float = 0.0
    # Lower is better, whatever the metric. Only a complete trial has them.
    loss: float = math.nan
    train_loss: float = math.nan
    holdout_loss: float = math.nan
    # One entry a fold.
    fold_numbers: list[int] = field(default_factory=list)  # format 1 did not keep these, nor the seconds
    fold_seconds: list[float] = field(default_factory=list)
    fold_losses: list[float] = field(default_factory=list)
    fold_rounds: list[int] = field(default_factory=list)
    fold_endings: list[str] = field(default_factory=list)
    curve: dict[str, list[float]] = field(default_factory=dict)  # over the folds; see `summarised`
    round_seconds: float = 0.0
    setup_seconds: float = 0.0  # the longest, since a fold that a worker has kept needs none
    model_bytes: int = 0
    predict_ms: float = math.nan  # for 1,000 rows, where it was measured
    # False in format 1, whose kernel centres were rows and whose encodings pooled nothing.
    hides_rare_rows: bool = False
    # Held in memory only while the trial may still join the champion.
    valid: np.ndarray | None = None  # raw output for the validation rows, each fold at its best round
    # For the holdout. Without one, for the validation rows again, each fold at the round that the others chose.
    holdout: np.ndarray | None = None
    member: Member | None = None  # the first fold's

    @property
    def rounds(self) -> int:
        return round(float(np.mean(self.fold_rounds))) if self.fold_rounds else 0

    @property
    def is_plain(self) -> bool:
        return is_plain(self.params)

    @property
    def was_cut_by_time(self) -> bool:
        return bool({"time", "deadline"} & set(self.fold_endings))

    @property
    def has_converged(self) -> bool:
        """On at least half of its folds."""
        return self.fold_endings.count("converged") >= len(self.fold_endings) / 2

    @property
    def ending(self) -> str:
        """What ended most of its folds: `fixed` rounds, `early` stopping, the `cap` on rounds, or `time`."""
        if "n_estimators" in self.params:
            return "fixed"
        if self.has_converged:
            return "early"
        return "time" if self.was_cut_by_time else "cap"

    def stopping_loss_at(self, rounds: float) -> float:
        return float(np.interp(rounds, self.curve["rounds"], self.curve["valid"]))

    @property
    def counts(self) -> bool:
        """Whether its configuration had a fair try, and need not be tried again."""
        return self.state != "failed" and self.note != OUT_OF_TIME


def best_by_backend(trials: list[Trial]) -> dict[str, Trial]:
    """Best first."""
    leaders: dict[str, Trial] = {}
    for trial in sorted((trial for trial in trials if trial.state == "complete"), key=lambda trial: trial.loss):
        leaders.setdefault(trial.params["backend"], trial)
    return leaders


def summarised(curves: list[Curve], best_round: int) -> dict[str, list[float]]:
    """The folds' mean training and validation loss, and the range of the latter, at a few rounds."""
    last = max(curve.rounds[-1] for curve in curves)
    early, even = np.geomspace(1, last, _EARLY_POINTS), np.linspace(1, last, _EVEN_POINTS)
    rounds = np.unique(np.concatenate([early, even, [max(best_round, 1)]]).round())
    train = np.array([np.interp(rounds, curve.rounds, curve.train) for curve in curves])
    valid = np.array([np.interp(rounds, curve.rounds, curve.valid) for curve in curves])
    columns = {
        "rounds": rounds,
        "train": train.mean(0),
        "valid": valid.mean(0),
        "low": valid.min(0),
        "high": valid.max(0),
    }
    return {name: values.tolist() for name, values in columns.items()}
