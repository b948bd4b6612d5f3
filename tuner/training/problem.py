"""Everything that a worker needs to fit any trial. It is sent once."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tuner.data.dataset import Dataset
from tuner.data.splits import Splits
from tuner.metrics import Weights
from tuner.training.scoring import Scorer


@dataclass(frozen=True)
class Problem:
    matrix: np.ndarray
    target: np.ndarray
    weight: Weights
    groups: np.ndarray
    categorical: list[int]
    monotone: list[int]
    scorer: Scorer
    splits: Splits
    seed: int

    @classmethod
    def of(cls, data: Dataset, scorer: Scorer, splits: Splits, seed: int) -> "Problem":
        monotone = data.monotone if any(data.monotone) else []
        groups = pd.factorize(data.keys)[0]
        return cls(
            data.matrix, data.target, data.weight, groups, data.schema.categorical, monotone, scorer, splits, seed
        )

    @property
    def n_classes(self) -> int:
        return self.scorer.n_classes

    @property
    def outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    def weights(self, rows: np.ndarray) -> Weights:
        return None if self.weight is None else self.weight[rows]

    def loss(self, rows: np.ndarray, raw: np.ndarray) -> float:
        return self.scorer.loss(self.target[rows], raw, self.weights(rows))

    def guide_loss(self, rows: np.ndarray, raw: np.ndarray) -> float:
        return self.scorer.guide.loss(self.target[rows], raw, self.weights(rows))

    def validation_rows(self, search: int = 0) -> np.ndarray:
        return np.concatenate([fold.valid for fold in self.splits.searches[search]])
