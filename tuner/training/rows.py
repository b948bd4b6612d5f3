"""Training rows, as the code that learns features sees them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tuner.runtime.features import Linear, widened

INNER_FOLDS = 5


@dataclass(frozen=True)
class Rows:
    matrix: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None
    groups: np.ndarray  # a row's features are never learned from its own group's targets
    categorical: list[int]
    n_classes: int
    blanked: tuple[int, ...] = ()  # columns that screening set to zero

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.target)) if self.weight is None else self.weight

    @property
    def numeric(self) -> np.ndarray:
        return np.setdiff1d(np.arange(self.matrix.shape[1]), [*self.categorical, *self.blanked])

    def responses(self) -> np.ndarray:
        """The target as columns to average: the standardised value, or an indicator per class."""
        if self.n_classes:
            return np.eye(self.n_classes)[self.target][:, self.n_classes == 2 :]
        return (self.target[:, None] - self.target.mean()) / (self.target.std() or 1)

    def inner_folds(self) -> np.ndarray:
        groups = pd.factorize(self.groups)[0]
        return np.random.default_rng(0).permutation(groups.max() + 1)[groups] % INNER_FOLDS

    def places(self, count: int) -> np.ndarray:
        return np.sort(np.random.default_rng(0).permutation(len(self.target))[:count])

    def sample(self, count: int) -> "Rows":
        if len(self.target) <= count:
            return self
        chosen = self.places(count)
        weight = None if self.weight is None else self.weight[chosen]
        return replace(
            self, matrix=self.matrix[chosen], target=self.target[chosen], weight=weight, groups=self.groups[chosen]
        )

    def with_target(self, target: np.ndarray) -> "Rows":
        return replace(self, target=target)

    def widened(self, columns: np.ndarray) -> "Rows":
        return replace(self, matrix=widened(self.matrix, columns))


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
