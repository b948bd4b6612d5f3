"""Training rows, as the code that learns features sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tuner.runtime.features import Linear, widened

INNER_FOLDS = 5


@dataclass(frozen=True)
class Text:
    width: int  # its columns of codes in the matrix
    vocabulary: int
    common_words: int  # that a plain booster gets a column for


@dataclass(frozen=True)
class Rows:
    matrix: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None
    groups: np.ndarray  # a row's features are never learned from its own group's targets
    categorical: list[int]
    n_classes: int
    time: np.ndarray | None = None  # if given, nor are they learned from the targets of its own time or later
    time_columns: tuple[int, ...] = ()  # those that count time
    blanked: tuple[int, ...] = ()  # columns set to zero. No feature may read them, since new rows are not blanked
    texts: tuple[Text, ...] = ()  # whose codes are still the matrix's last columns

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.target)) if self.weight is None else self.weight

    @property
    def numeric(self) -> np.ndarray:
        return np.setdiff1d(np.arange(self.matrix.shape[1]), [*self.categorical, *self.blanked])

    def responses(self) -> np.ndarray:
        """The target as columns to average: the standardised value, or an indicator per class."""
        if self.n_classes:
            indicators = np.eye(self.n_classes)[self.target]
            return indicators[:, 1:] if self.n_classes == 2 else indicators
        return (self.target[:, None] - self.target.mean()) / (self.target.std() or 1)

    def commonest_responses(self, count: int) -> np.ndarray:
        """Of many classes, only the `count` commonest, in their order."""
        responses = self.responses()
        commonest = np.argsort(-responses.sum(axis=0), kind="stable")[:count]
        return responses[:, np.sort(commonest)]

    def inner_folds(self) -> np.ndarray:
        if self.time is not None:
            return periods(self.time, INNER_FOLDS)
        groups = pd.factorize(self.groups)[0]
        return np.random.default_rng(0).permutation(groups.max() + 1)[groups] % INNER_FOLDS

    def places(self, count: int) -> np.ndarray:
        return np.sort(np.random.default_rng(0).permutation(len(self.target))[:count])

    def sample(self, count: int) -> Rows:
        if len(self.target) <= count:
            return self
        chosen = self.places(count)
        weight = None if self.weight is None else self.weight[chosen]
        time = None if self.time is None else self.time[chosen]
        matrix, target, groups = self.matrix[chosen], self.target[chosen], self.groups[chosen]
        return replace(self, matrix=matrix, target=target, weight=weight, groups=groups, time=time)

    def without(self, columns: Sequence[int]) -> Rows:
        """Trees skip a constant column, so a model of these rows ignores what new rows hold there."""
        matrix = self.matrix.copy()
        matrix[:, columns] = 0
        return replace(self, matrix=matrix, blanked=tuple(sorted({*self.blanked, *columns})))

    def with_target(self, target: np.ndarray) -> Rows:
        return replace(self, target=target)

    def widened(self, columns: np.ndarray) -> Rows:
        return replace(self, matrix=widened(self.matrix, columns))


def periods(time: np.ndarray, count: int) -> np.ndarray:
    """Each row's place among up to `count` stretches of time, of about equal rows. No moment is cut in two."""
    ends = np.unique(np.quantile(time, np.arange(1, count) / count, method="lower"))
    return np.searchsorted(ends, time)


def standardising(matrix: np.ndarray, columns: np.ndarray) -> Linear:
    """Maps `columns` to mean 0 and spread 1. Values far outside the bulk are pulled in first."""
    sample = np.sort(matrix[:: len(matrix) // 20_000 + 1, columns].astype(float), axis=0)
    present, each = (~np.isnan(sample)).sum(axis=0), np.arange(len(columns))
    low, high = (
        np.nan_to_num(sample[np.rint(share * np.maximum(present - 1, 0)).astype(int), each]) for share in (0.02, 0.98)
    )
    low, high = low - (high - low) / 2, high + (high - low) / 2
    sample = np.clip(sample, low, high)
    centre = np.nansum(sample, axis=0) / np.maximum(present, 1)
    spread = np.nan_to_num(sample - centre).std(axis=0)
    inverse = np.divide(1, spread, out=np.zeros(len(columns)), where=high > low)
    return Linear(columns, low, high, centre, np.diag(inverse), np.zeros(len(columns)))
