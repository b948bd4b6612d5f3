"""Which rows train, which validate, and which are held out for the score. `evaluation` decides that."""

import math
from dataclasses import dataclass, field

import numpy as np


def no_rows() -> np.ndarray:
    return np.array([], int)


def sampled_places(length: int, count: int, queries: np.ndarray | None = None, seed: int = 0) -> np.ndarray:
    """`count` places at random, in order. With each row's query, about as many, of whole queries."""
    rng = np.random.default_rng(seed)
    if queries is None:
        return np.sort(rng.permutation(length)[:count])
    distinct = np.unique(queries)
    return np.flatnonzero(np.isin(queries, rng.permutation(distinct)[: math.ceil(len(distinct) * count / length)]))


@dataclass(frozen=True)
class Fold:
    """Row numbers. A fit learns from `train`, is stopped and ranked by `valid`, and only predicts `holdout`."""

    train: np.ndarray
    valid: np.ndarray = field(default_factory=no_rows)
    holdout: np.ndarray = field(default_factory=no_rows)


@dataclass(frozen=True)
class Splits:
    protocol: str  # its name in `evaluation.protocols`
    method: str  # stratified, grouped, time-ordered or given
    folds: list[Fold]  # all have the same holdout; the newest comes first if they are in time order
    refit: np.ndarray  # the rows of the model that ships
    is_sampled: bool = False  # trials train on a sample
    thinning: int = 1  # the study uses one in this many plain rows of the commonest class, each with that weight
    drawn: np.ndarray = field(default_factory=no_rows)  # those rows

    @property
    def holdout(self) -> np.ndarray:
        return self.folds[0].holdout

    @property
    def validation_rows(self) -> np.ndarray:
        """Fold after fold, so a row may come more than once."""
        return np.concatenate([fold.valid for fold in self.folds])

    @property
    def trial_rows(self) -> int:
        return int(np.mean([len(fold.train) for fold in self.folds]))

    @property
    def is_time_ordered(self) -> bool:
        return self.method == "time-ordered"
