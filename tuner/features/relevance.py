"""Which columns bear on the target, by a few quick rounds of boosting."""

import lightgbm
import numpy as np

from tuner.features.rows import Rows

RELEVANCE_ROWS = 3000
_TREES = 30


def relevance_of(rows: Rows) -> np.ndarray:
    """Each column's share of the gain."""
    sample = rows.sample(RELEVANCE_ROWS)
    objective = {"objective": "multiclass", "num_class": rows.n_classes} if rows.n_classes > 2 else {"objective": "l2"}
    settings = objective | {
        "learning_rate": 0.2,
        "feature_fraction_bynode": 0.5,
        "max_bin": 31,
        "num_leaves": 24,
        "min_data_in_leaf": min(10, len(sample.target) // 10),
        "num_threads": 1,
        "force_col_wise": True,
        "verbose": -1,
    }
    target = sample.target if rows.n_classes else sample.responses()[:, 0]
    rounds = max(_TREES // max(rows.n_classes - 1, 1), 2)
    data = lightgbm.Dataset(sample.matrix, target, weight=sample.weight)
    booster = lightgbm.train(settings, data, rounds, keep_training_booster=True)
    gains = booster.feature_importance("gain") + 1e-9
    return gains / gains.sum()


def most_relevant(rows: Rows, relevance: np.ndarray, count: int) -> np.ndarray:
    """Numeric columns, without those of time, whose later values lie outside all that was learned."""
    columns = np.setdiff1d(rows.numeric, rows.time_columns).astype(int)
    return columns[np.argsort(-relevance[columns], kind="stable")[:count]]
