"""Everything that a worker needs to fit any trial. It is sent once."""

from dataclasses import dataclass

import numpy as np

from tuner.data.dataset import Dataset
from tuner.metrics import Weights
from tuner.training.scoring import Scorer
from tuner.training.splits import Splits


@dataclass(frozen=True)
class Problem:
    matrix: np.ndarray
    target: np.ndarray
    weight: Weights
    groups: np.ndarray
    time: np.ndarray | None  # if the past predicts the future
    time_columns: list[int]
    categorical: list[int]
    monotone: list[int]
    scorer: Scorer
    splits: Splits
    seed: int
    hidden: tuple[int, ...] = ()  # matrix columns that no model may read

    @classmethod
    def of(cls, data: Dataset, scorer: Scorer, splits: Splits, seed: int) -> Problem:
        time, weight = data.time, data.weight
        if time is None and splits.is_time_ordered:  # the user's folds follow the order of the rows
            time = np.arange(len(data.target))
        if splits.thinning > 1:
            weight = np.ones(len(data.target)) if weight is None else weight.astype(float)
            weight[splits.drawn] *= splits.thinning
        return cls(
            matrix=data.matrix,
            target=data.target,
            weight=weight,
            groups=data.groups,
            time=time,
            time_columns=[] if time is None else data.places(data.time_column)[:1],  # a date's other parts recur
            categorical=data.schema.categorical,
            monotone=data.monotone if any(data.monotone) else [],
            scorer=scorer,
            splits=splits,
            seed=seed,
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

    def stopping_loss(self, rows: np.ndarray, raw: np.ndarray) -> float:
        return self.scorer.stopping.loss(self.target[rows], raw, self.weights(rows))

    def decision_weights(self, rows: np.ndarray, raw: np.ndarray) -> list[float] | None:
        return self.scorer.best_decision_weights(self.target[rows], raw, self.weights(rows))
