"""Everything that a worker needs to fit any trial. It is sent once."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tuner.data.dataset import Dataset
from tuner.features.rows import Text
from tuner.features.words import texts_of
from tuner.metrics import Weights
from tuner.runtime.cells import to_number
from tuner.runtime.column import Column
from tuner.training.preprocessing import Preprocessing
from tuner.training.scoring import Scorer
from tuner.training.splits import Splits, sampled_places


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
    texts: tuple[Text, ...] = ()
    exposure: np.ndarray | None = None  # also the matrix's last column, which no booster reads

    @classmethod
    def of(cls, data: Dataset, scorer: Scorer, splits: Splits, seed: int) -> Problem:
        time, weight = data.time, data.weight
        if time is None and splits.is_time_ordered:  # the user's folds follow the order of the rows
            time = np.arange(len(data.target))
        if splits.thinning > 1:
            weight = np.ones(len(data.target)) if weight is None else weight.astype(float)
            weight[splits.drawn] *= splits.thinning
        columns = [data.schema.columns[source] for source in data.schema.sources]
        texts, direct = texts_of(data.schema, len(data.target)), data.schema.direct_width
        words = [
            column.name for column, text in zip(data.schema.texts, texts, strict=True) for _ in range(text.common_words)
        ]
        categories = {place: columns[place] for place in data.schema.categorical}
        return cls(
            matrix=data.matrix,
            target=data.target,
            weight=weight,
            groups=data.groups,
            time=time,
            time_columns=[] if time is None else data.places(data.time_column)[:1],  # a date's other parts recur
            categorical=data.schema.categorical,
            monotone=data.monotone[:direct] + [0] * len(words) if any(data.monotone[:direct]) else [],
            scorer=scorer,
            splits=splits,
            seed=seed,
            columns=[column.name for column in columns[:direct]] + words,
            classes=data.classes or [],
            level_ranks={place: _level_ranks(column) for place, column in categories.items()},
            pools={place: len(column.levels) for place, column in categories.items() if column.pools_rare},
            mean_weight=data.mean_weight,
            texts=texts,
            exposure=data.exposure,
        )

    @property
    def n_classes(self) -> int:
        return self.scorer.n_classes

    @property
    def outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    def weights(self, rows: np.ndarray) -> Weights:
        return None if self.weight is None else self.weight[rows]

    @property
    def is_ranking(self) -> bool:
        return self.scorer.metric.reads == "order"

    def context(self, rows: np.ndarray) -> np.ndarray | None:
        """What a metric may need beside the target. A query that two folds validate counts as two."""
        if self.is_ranking:
            return np.cumsum((np.diff(self.groups[rows], prepend=-1) != 0) | (np.diff(rows, prepend=-1) <= 0))
        return None if self.exposure is None else self.exposure[rows]

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        matrix = self.matrix if len(rows) == len(self.target) and (np.diff(rows) > 0).all() else self.matrix[rows]
        return np.asarray(matrix) if self.exposure is None else np.ascontiguousarray(matrix[:, :-1])

    def to_learn(self, rows: np.ndarray) -> tuple[np.ndarray, Weights]:
        """The target and the weights. With an exposure, these are the rate and the exposure."""
        target, weight = self.target[rows], self.weights(rows)
        if self.exposure is None:
            return target, weight
        return target / self.exposure[rows], self.exposure[rows] * (1 if weight is None else weight)

    def totals(self, rows: np.ndarray, learned: np.ndarray) -> np.ndarray:
        """The raw output that a model of `to_learn` stands for."""
        return learned if self.exposure is None else learned * self.exposure[rows, None]

    def some_of(self, rows: np.ndarray, count: int) -> np.ndarray:
        """The places of about `count` of the rows, in order."""
        return sampled_places(len(rows), count, self.context(rows) if self.is_ranking else None)

    def loss(self, rows: np.ndarray, raw: np.ndarray, scorer: Scorer | None = None) -> float:
        scorer = scorer or self.scorer
        context = self.context(rows) if scorer.metric.takes_context else None
        return scorer.loss(self.target[rows], raw, self.weights(rows), context)

    def stopping_loss(self, rows: np.ndarray, raw: np.ndarray) -> float:
        return self.loss(rows, raw, self.scorer.stopping)

    def decision_weights(self, rows: np.ndarray, raw: np.ndarray) -> list[float] | None:
        return self.scorer.best_decision_weights(self.target[rows], raw, self.weights(rows))


def _level_ranks(column: Column) -> np.ndarray:
    """Each code's place in sorted order, with the pool of rare levels last."""
    numbers = [to_number(level) for level in column.levels]
    ranks = np.argsort(np.argsort(np.array(column.levels if None in numbers else numbers)))
    return np.append(ranks, len(ranks)) if column.pools_rare else ranks
