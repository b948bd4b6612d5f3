"""Everything that a worker needs to fit any trial. It is sent once."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tuner.data.dataset import Dataset
from tuner.metrics import Weights
from tuner.runtime.cells import to_number
from tuner.runtime.column import Column
from tuner.training.preprocessing import Preprocessing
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
    preprocessing: Preprocessing | None = None  # the user's own, which then makes the features from their table
    # What a plain fit needs to repeat the library's on the user's own frame.
    columns: list[str] = field(default_factory=list)
    classes: list[Any] = field(default_factory=list)
    level_ranks: dict[int, np.ndarray] = field(default_factory=dict)
    pools: dict[int, int] = field(default_factory=dict)
    mean_weight: float = 1.0

    @classmethod
    def of(cls, data: Dataset, scorer: Scorer, splits: Splits, seed: int) -> Problem:
        time, weight = data.time, data.weight
        if time is None and splits.is_time_ordered:  # the user's folds follow the order of the rows
            time = np.arange(len(data.target))
        if splits.thinning > 1:
            weight = np.ones(len(data.target)) if weight is None else weight.astype(float)
            weight[splits.drawn] *= splits.thinning
        columns = [data.schema.columns[source] for source in data.schema.sources]
        categories = {place: columns[place] for place in data.schema.categorical}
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
            columns=[column.name for column in columns],
            classes=data.classes or [],
            level_ranks={place: _level_ranks(column) for place, column in categories.items()},
            pools={place: len(column.levels) for place, column in categories.items() if column.pools_rare},
            mean_weight=data.mean_weight,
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


def _level_ranks(column: Column) -> np.ndarray:
    """Each code's place in sorted order, with the pool of rare levels last."""
    numbers = [to_number(level) for level in column.levels]
    ranks = np.argsort(np.argsort(np.array(column.levels if None in numbers else numbers)))
    return np.append(ranks, len(ranks)) if column.pools_rare else ranks
