"""Target and count encodings, cross-fitted so that no row's own target reaches its features.

A level or pair of very few rows is encoded as one never seen, since its own average would give their targets away.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from tuner.data.limits import MIN_LEVEL_ROWS
from tuner.runtime.features import Lookup, combination_keys
from tuner.training.rows import INNER_FOLDS, Rows

_PRIOR_ROWS = 4  # a level's average is pulled towards the overall one by this many rows
_MAX_CLASSES = 8
_MAX_PAIRED = 8


def target_encoding(rows: Rows, relevance: np.ndarray | None = None) -> tuple[Lookup, np.ndarray]:
    """The step, and its columns for `rows`. With `relevance`, repeated numbers and pairs of columns are encoded too."""
    singles, pairs = np.setdiff1d(rows.categorical, rows.blanked).astype(int).tolist(), []
    if relevance is not None:
        ranked = np.argsort(-relevance, kind="stable")[: 2 * _MAX_PAIRED].tolist()
        levels = {column: len(pd.unique(rows.matrix[:, column])) for column in ranked}
        discrete = [column for column in ranked if column in singles or levels[column] < len(rows.target) / 10]
        singles += [column for column in discrete if column not in singles and levels[column] > 5]
        pairs = list(combinations(discrete[: _MAX_PAIRED if rows.n_classes <= 2 else _MAX_PAIRED // 2], 2))
    chosen = np.array([*((column, -1) for column in singles), *pairs], int).reshape(-1, 2)
    codes, keys = pd.factorize(combination_keys(rows.matrix, chosen).ravel())

    responses, weights = rows.responses(), rows.weights
    responses = responses[:, np.sort(np.argsort(-responses.sum(axis=0), kind="stable")[:_MAX_CLASSES])]
    prior = np.average(responses, axis=0, weights=weights)
    cells = codes * INNER_FOLDS + np.repeat(rows.inner_folds(), len(chosen))

    def by_fold(values: np.ndarray) -> np.ndarray:
        return np.bincount(cells, np.repeat(values, len(chosen)), len(keys) * INNER_FOLDS).reshape(-1, INNER_FOLDS)

    def encoded(total: np.ndarray, weight: np.ndarray, mean: float) -> np.ndarray:
        return (total + _PRIOR_ROWS * mean) / (weight + _PRIOR_ROWS)

    counts = np.bincount(codes, minlength=len(keys))
    is_stored = counts >= MIN_LEVEL_ROWS
    other_rows = counts[codes] - 1  # a new row is not among those counted
    is_known = other_rows >= MIN_LEVEL_ROWS

    def all_and_others(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        whole = sums.sum(axis=1)
        return np.append(whole[is_stored], 0), (whole[:, None] - sums).ravel()[cells] * is_known

    sizes = all_and_others(by_fold(weights))
    table, columns = [np.log1p(np.append(counts[is_stored], 0))], [np.log1p(other_rows * is_known)]
    for response, mean in zip(responses.T, prior, strict=True):
        for made, total, size in zip((table, columns), all_and_others(by_fold(response * weights)), sizes, strict=True):
            average = encoded(total, size, mean)
            made.append(np.log((average + 1e-3) / (1.001 - average)) if rows.n_classes else average)
    step = Lookup(chosen, keys[is_stored], np.column_stack(table).astype(np.float32))
    return step, np.column_stack(columns).reshape(len(rows.target), len(chosen) * len(columns))
