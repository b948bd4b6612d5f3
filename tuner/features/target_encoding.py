"""Target and count encodings, cross-fitted so that no row's own target reaches its features.

A level or pair of very few rows is encoded as one never seen, since its own average would give their targets away.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from tuner.data.limits import MIN_LEVEL_ROWS
from tuner.features.rows import INNER_FOLDS, Rows, periods
from tuner.runtime.features import Lookup, combination_keys

_PRIOR_ROWS = 4  # a level's average is pulled towards the overall one by this many rows
_MAX_CLASSES = 8
_MAX_PAIRED = 8
_ROWS_PER_VALUE = 10  # a numeric column with this many is taken as levels
_FEW_VALUES = 5  # which a tree tells apart unaided
_PERIODS = 30
_PAST_PRIOR_ROWS = 0.5
_HALF_LIFE = 0.15  # of the periods
_RECURRING_SHARE = 0.8  # of the latest rows must have a value seen before them


def target_encoding(rows: Rows, relevance: np.ndarray | None = None) -> tuple[Lookup, np.ndarray]:
    """The step, and its columns for `rows`. With `relevance`, repeated numbers and pairs of columns are encoded too."""
    chosen = _combinations(rows, relevance)
    codes, keys = pd.factorize(combination_keys(rows.matrix, chosen).ravel())
    encode = _from_other_folds if rows.time is None else _from_the_past
    by_key, by_row = encode(rows, rows.commonest_responses(_MAX_CLASSES), codes, len(keys))

    is_stored = np.bincount(codes, minlength=len(keys)) >= MIN_LEVEL_ROWS
    step = Lookup(chosen, keys[is_stored], by_key[np.append(is_stored, True)].astype(np.float32))
    return step, by_row.reshape(len(rows.target), len(chosen) * by_row.shape[1])


def encoded_columns(encoding: str, n_categories: int, outputs: int) -> int:
    """About how many columns an encoding adds."""
    if encoding == "native":
        return 0
    n_combinations = n_categories
    if encoding == "pairs":
        n_combinations += 30 if outputs == 1 else 10
    return n_combinations * (1 + min(outputs, _MAX_CLASSES))


def _combinations(rows: Rows, relevance: np.ndarray | None) -> np.ndarray:
    """A row for each column or pair to encode. A single column is padded with -1."""
    singles, pairs = [column for column in rows.categorical if column not in rows.blanked], []
    if relevance is not None:
        usable = [column for column in np.argsort(-relevance, kind="stable").tolist() if column not in rows.blanked]
        ranked = usable[: 2 * _MAX_PAIRED]
        levels = {column: len(pd.unique(rows.matrix[:, column])) for column in ranked}
        most_levels = len(rows.target) / _ROWS_PER_VALUE
        discrete = [c for c in ranked if c in singles or (levels[c] < most_levels and _recurs(rows, c))]
        singles += [column for column in discrete if column not in singles and levels[column] > _FEW_VALUES]
        n_paired = _MAX_PAIRED if rows.n_classes <= 2 else _MAX_PAIRED // 2
        pairs = list(combinations(discrete[:n_paired], 2))
    return np.array([*((column, -1) for column in singles), *pairs], int).reshape(-1, 2)


def _recurs(rows: Rows, column: int) -> bool:
    """False for a year, or a price index: each later value would be encoded as the average."""
    if rows.time is None:
        return True
    values, period = rows.matrix[:, column], rows.inner_folds()
    is_latest = period == period.max()
    is_seen = pd.Index(values[is_latest]).isin(values[~is_latest])
    return column not in rows.time_columns and is_seen.mean() >= _RECURRING_SHARE


def _from_other_folds(
    rows: Rows, responses: np.ndarray, codes: np.ndarray, n_keys: int
) -> tuple[np.ndarray, np.ndarray]:
    """A count and the averages: for each key and then for an unseen one, and for each entry of `codes`."""
    per_row, weights = len(codes) // len(responses), rows.weights
    cells = codes * INNER_FOLDS + np.repeat(rows.inner_folds(), per_row)
    counts = np.bincount(codes, minlength=n_keys)
    other_rows = counts[codes] - 1  # a new row is not among those counted
    is_known = other_rows >= MIN_LEVEL_ROWS

    def sums(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        by_fold = np.bincount(cells, np.repeat(values, per_row), n_keys * INNER_FOLDS).reshape(-1, INNER_FOLDS)
        whole = by_fold.sum(axis=1)
        return np.append(whole, 0), (whole[:, None] - by_fold).ravel()[cells] * is_known

    def encoded(total: np.ndarray, weight: np.ndarray, mean: float) -> np.ndarray:
        average = (total + _PRIOR_ROWS * mean) / (weight + _PRIOR_ROWS)
        return np.log((average + 1e-3) / (1.001 - average)) if rows.n_classes else average

    key_weights, row_weights = sums(weights)
    by_key, by_row = [np.log1p(np.append(counts, 0))], [np.log1p(other_rows * is_known)]
    for response, mean in zip(responses.T, np.average(responses, axis=0, weights=weights), strict=True):
        key_totals, row_totals = sums(response * weights)
        by_key.append(encoded(key_totals, key_weights, mean))
        by_row.append(encoded(row_totals, row_weights, mean))
    return np.column_stack(by_key), np.column_stack(by_row)


def _from_the_past(rows: Rows, responses: np.ndarray, codes: np.ndarray, n_keys: int) -> tuple[np.ndarray, np.ndarray]:
    """As above, from earlier periods alone, the recent ones counting most.

    What is averaged is a row's distance from its own period's mean, so that a trend does not age the encoding.
    """
    assert rows.time is not None
    period, codes = periods(rows.time, _PERIODS), codes.reshape(len(responses), -1)
    decay = 0.5 ** (1 / max(_HALF_LIFE * (period.max() + 1), 1))
    sums = np.zeros((n_keys + 1, 1 + responses.shape[1]))  # the weight, then the weighted distances
    by_row = np.zeros((*codes.shape, sums.shape[1]))

    def encoded(sums: np.ndarray) -> np.ndarray:
        weight = sums[..., :1]
        return np.concatenate([np.log1p(weight), sums[..., 1:] / (weight + _PAST_PRIOR_ROWS)], axis=-1)

    for number in np.unique(period):
        places = np.flatnonzero(period == number)
        by_row[places] = encoded(sums[codes[places]])
        weights = rows.weights[places]
        distances = responses[places] - np.average(responses[places], axis=0, weights=weights)
        sums *= decay
        for column, values in enumerate([weights, *(distances.T * weights)]):
            sums[:, column] += np.bincount(codes[places].ravel(), np.repeat(values, codes.shape[1]), len(sums))
    return encoded(sums), by_row.reshape(codes.size, sums.shape[1])
